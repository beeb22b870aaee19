/*
 * One pass, without recursion. Each value carries a mask of the paths that lead to it or through
 * it; most have none, and are only checked. Bytes from 0x80 up are taken as they come.
 */
#include "format/json.h"

#include "format/ascii.h"
#include "format/byte_masks.h"

/* An array or object that is still open. */
struct json_level {
    const uint8_t *start;
    uint64_t paths;
    size_t elements;
};

struct json_parser {
    const uint8_t *at, *end;
    const char *expected; /* after a failure */
    const struct json_path *paths;
    struct field *fields;
    size_t depth;
};

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

static bool expected(struct json_parser *parser, const char *what)
{
    parser->expected = what;
    return false;
}

/* The next byte that is not white space, or 0 at the end. */
static ALWAYS_INLINE uint8_t peek(struct json_parser *parser)
{
    for (; parser->at < parser->end; parser->at++) {
        uint8_t byte = *parser->at;
        if (LIKELY(byte > ' ') || !(is_blank(byte) || byte == '\r'))
            return byte;
    }
    return 0;
}

/* The code unit of a \uXXXX at `at`, or -1. */
static int32_t read_unit(const uint8_t *at, const uint8_t *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        uint8_t digit = to_upper(at[i]);
        if (!is_digit(digit) && (digit < 'A' || digit > 'F'))
            return -1;
        unit = unit * 16 + (is_digit(digit) ? digit - '0' : digit - 'A' + 10);
    }
    return unit;
}

static size_t write_utf8(uint32_t code, uint8_t *out)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = 0x80 | (code & 0x3f);
    out[0] = leads[size] | code;
    return size;
}

/*
 * Decodes the escape at *at into at most 4 bytes, and moves past it. Returns how many, or 0 if it
 * is not one. Half a surrogate pair is written as if it were a character, so it stays distinct.
 */
static size_t decode_escape(const uint8_t **at, const uint8_t *end, uint8_t *out)
{
    int32_t code = read_unit(*at, end);
    if (code < 0) {
        const char *letter =
            end - *at < 2 ? NULL : memchr(escape_letters, (*at)[1], sizeof escape_letters - 1);
        if (!letter)
            return 0;
        *out = escaped_bytes[letter - escape_letters];
        *at += 2;
        return 1;
    }
    *at += 6;
    int32_t low = (code & 0xfc00) == 0xd800 ? read_unit(*at, end) : -1;
    if ((low & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        *at += 6;
    }
    return write_utf8(code, out);
}

size_t json_unescape(struct bytes inside, uint8_t *out)
{
    size_t size = 0;
    for (const uint8_t *at = inside.data, *end = at + inside.size; at < end;) {
        size_t decoded = *at == '\\' ? decode_escape(&at, end, out + size) : 0;
        if (!decoded)
            out[size++] = *at++;
        size += decoded;
    }
    return size;
}

size_t json_quote(struct bytes value, uint8_t *out)
{
    static const char hex[] = "0123456789abcdef";
    uint8_t *at = out;
    *at++ = '"';
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            *at++ = byte;
            continue;
        }
        const char *known = memchr(escaped_bytes, byte, sizeof escaped_bytes - 1);
        *at++ = '\\';
        if (known)
            *at++ = escape_letters[known - escaped_bytes];
        else
            at = mempcpy(at, (char[]){'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, 5);
    }
    *at++ = '"';
    return at - out;
}

static ALWAYS_INLINE bool read_string(struct json_parser *parser, bool *escaped)
{
    const uint8_t *at = parser->at + 1;
    while (at < parser->end) {
        unsigned special = match16(at, '"') | match16(at, '\\') | match16_below(at, ' ');
        at += __builtin_ctz(special | 1 << 16);
        if (!special || at >= parser->end)
            continue;
        if (LIKELY(*at == '"')) {
            parser->at = at + 1;
            return true;
        }
        uint8_t decoded[4];
        const uint8_t *after = parser->at = at;
        if (*at != '\\')
            return expected(parser, "an escape in place of a control character");
        if (!decode_escape(&after, parser->end, decoded))
            return expected(parser, "a valid escape");
        *escaped = true;
        at = after;
    }
    parser->at = parser->end;
    return expected(parser, "a closing quote");
}

static bool take_byte(struct json_parser *parser, uint8_t byte)
{
    bool found = parser->at < parser->end && *parser->at == byte;
    parser->at += found;
    return found;
}

static bool read_digits(struct json_parser *parser)
{
    return take_digits(&parser->at, parser->end).size || expected(parser, "a digit");
}

static bool read_number(struct json_parser *parser)
{
    take_byte(parser, '-');
    if (!take_byte(parser, '0') && !read_digits(parser))
        return false;
    if (take_byte(parser, '.') && !read_digits(parser))
        return false;
    if (!take_byte(parser, 'e') && !take_byte(parser, 'E'))
        return true;
    if (!take_byte(parser, '+'))
        take_byte(parser, '-');
    return read_digits(parser);
}

static ALWAYS_INLINE bool read_word(struct json_parser *parser, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(parser->end - parser->at) < size || memcmp(parser->at, word, size) != 0)
        return expected(parser, "a value");
    parser->at += size;
    return true;
}

/* JSON has no such numbers, but Python writes them. */
static bool read_nonfinite(struct json_parser *parser)
{
    bool negative = take_byte(parser, '-');
    return read_word(parser, !negative && *parser->at == 'N' ? "NaN" : "Infinity");
}

static bool read_scalar(struct json_parser *parser, uint8_t first, struct field *value)
{
    switch (first) {
    case '"':
        value->type = FIELD_STRING;
        return read_string(parser, &value->escaped);
    case 't':
        value->type = FIELD_TRUE;
        return read_word(parser, "true");
    case 'f':
        value->type = FIELD_FALSE;
        return read_word(parser, "false");
    case 'n':
        value->type = FIELD_NULL;
        return read_word(parser, "null");
    default:
        value->type = FIELD_NUMBER;
        return is_digit(first) || (first == '-' && parser->at[1] != 'I') ? read_number(parser)
                                                                         : read_nonfinite(parser);
    }
}

static bool escaped_name_is(struct bytes inside, struct bytes name)
{
    size_t matched = 0;
    for (const uint8_t *at = inside.data, *end = at + inside.size; at < end;) {
        uint8_t decoded[4] = {*at};
        size_t size = 1;
        if (*at == '\\')
            size = decode_escape(&at, end, decoded);
        else
            at++;
        if (size > name.size - matched || memcmp(decoded, name.data + matched, size) != 0)
            return false;
        matched += size;
    }
    return matched == name.size;
}

/* Reads up to the frame's next value, and finds the paths that lead there. */
static bool enter_member(struct json_parser *parser, struct json_level *frame, uint64_t *paths)
{
    bool in_object = *frame->start == '{', escaped = false;
    struct bytes name = {parser->at, 0};
    if (in_object) {
        if (peek(parser) != '"')
            return expected(parser, "a name in double quotes");
        name.data = parser->at + 1;
        if (!read_string(parser, &escaped))
            return false;
        name.size = parser->at - 1 - name.data;
        if (peek(parser) != ':')
            return expected(parser, "':'");
        parser->at++;
    }
    *paths = 0;
    for (uint64_t rest = frame->paths; rest; rest &= rest - 1) {
        unsigned path = __builtin_ctzll(rest);
        if (parser->paths[path].count < parser->depth)
            continue;
        const struct json_step *step = &parser->paths[path].steps[parser->depth - 1];
        if (!in_object ? step->index == frame->elements
            : escaped  ? escaped_name_is(name, step->name)
                       : bytes_equal(name, step->name)) {
            *paths |= (uint64_t)1 << path;
            parser->fields[path] = (struct field){.raw.data = parser->end};
        }
    }
    frame->elements++;
    return true;
}

/* `value` ends where the parser is. */
static ALWAYS_INLINE void deliver(struct json_parser *parser, uint64_t paths, struct field value)
{
    value.raw.size = parser->at - value.raw.data;
    for (; paths; paths &= paths - 1)
        if (parser->paths[__builtin_ctzll(paths)].count == parser->depth)
            parser->fields[__builtin_ctzll(paths)] = value;
}

/* After a value: closes the frames that end here, and passes the comma if one stays open. */
static bool leave_value(struct json_parser *parser, const struct json_level *frames)
{
    while (parser->depth) {
        const struct json_level *frame = &frames[parser->depth - 1];
        bool in_object = *frame->start == '{';
        uint8_t next = peek(parser);
        if (next != ',' && next != (in_object ? '}' : ']'))
            return expected(parser, in_object ? "',' or '}'" : "',' or ']'");
        parser->at++;
        if (next == ',')
            return true;
        parser->depth--;
        deliver(parser, frame->paths,
                (struct field){.raw.data = frame->start,
                               .type = in_object ? FIELD_OBJECT : FIELD_ARRAY});
    }
    peek(parser);
    return parser->at == parser->end || expected(parser, "the end of the line");
}

/* Fails without `expected` when the text is nested too deep. */
static bool parse(struct json_parser *parser, uint64_t paths)
{
    struct json_level frames[JSON_DEPTH_MAX];
    for (;;) {
        uint8_t first = peek(parser);
        bool complete = true;
        if (first == '{' || first == '[') {
            if (parser->depth == JSON_DEPTH_MAX)
                return false;
            frames[parser->depth++] = (struct json_level){parser->at++, paths, 0};
            complete = peek(parser) == (first == '{' ? '}' : ']');
        } else {
            struct field value = {.raw.data = parser->at};
            if (!read_scalar(parser, first, &value))
                return false;
            deliver(parser, paths, value);
        }
        if (complete && !leave_value(parser, frames))
            return false;
        if (!parser->depth)
            return true;
        if (!enter_member(parser, &frames[parser->depth - 1], &paths))
            return false;
    }
}

faro_status json_find(struct bytes text, const struct json_path *paths, size_t count,
                      struct field *fields)
{
    struct json_parser parser = {text.data, text.data + text.size, NULL, paths, fields, 0};
    for (size_t i = 0; i < count; i++)
        fields[i] = (struct field){.raw.data = parser.end};
    if (LIKELY(parse(&parser, low_bits(count))))
        return FARO_OK;
    if (!parser.expected)
        return fail(FARO_E_LIMIT, "JSON is nested more than %d deep, which is the limit",
                    JSON_DEPTH_MAX);
    if (parser.at == parser.end)
        return fail(FARO_E_INPUT,
                    "invalid JSON: expected %s, but the line ends; each line must hold one whole "
                    "value (jq -c writes them so)",
                    parser.expected);
    struct bytes found = {parser.at, MIN(parser.end - parser.at, 20)};
    return fail(FARO_E_INPUT, "invalid JSON at byte %zu: expected %s, but found %s",
                (size_t)(parser.at - text.data) + 1, parser.expected, quoted_text(found).text);
}
