/* JSON lookup, against Jansson. */
#include <jansson.h>

#include "format/fixture.h"

#define JANSSON_FLAGS (JSON_DECODE_ANY | JSON_ALLOW_NUL)

static size_t random_json(uint64_t *seed, unsigned depth, uint8_t *out)
{
    size_t size = random_pieces(seed, "|| |\t\r", 1, out);
    unsigned kind = random_below(seed, depth ? 5 : 2);
    if (kind == 0)
        return size + random_pieces(seed, "null|true|false|0|-12|0.5|1e3|-0.0E-2", 1, out + size);
    if (kind == 1) {
        out[size++] = '"';
        size +=
            random_pieces(seed, "a|abcdefghijklmn|\\\"|\\\\|\\n|\\/|\\u0000|\\u20aC|\\ud83d\\ude00",
                          random_below(seed, 5), out + size);
        out[size++] = '"';
        return size;
    }
    out[size++] = kind == 2 ? '[' : '{';
    for (size_t left = random_below(seed, 4); left; left--) {
        if (kind != 2)
            size += random_pieces(seed, "\"a\":|\"b\" :|\"\\u0061\":|\"ab\":|\"\":", 1, out + size);
        size += random_json(seed, depth - 1, out + size);
        if (left > 1)
            out[size++] = ',';
    }
    out[size++] = kind == 2 ? ']' : '}';
    return size;
}

static void check_field(const struct field *field, const json_t *expected)
{
    cr_assert_eq(field->type == FIELD_MISSING, !expected);
    if (!expected)
        return;
    json_t *found = json_loadb((const char *)field->raw.data, field->raw.size, JANSSON_FLAGS, NULL);
    cr_assert(json_equal(found, expected), "%s", quoted_text(field->raw).text);
    json_decref(found);
    if (!json_is_string(expected))
        return;
    static struct region spare;
    struct bytes value,
        text = {(const uint8_t *)json_string_value(expected), json_string_length(expected)};
    assert_ok(field_value(field, &spare, &roomy_budget, &value));
    assert_bytes(value, text);
    uint8_t quoted[1000];
    found = json_loadb((const char *)quoted, json_quote(value, quoted), JANSSON_FLAGS, NULL);
    cr_assert(json_equal(found, expected));
    json_decref(found);
}

Test(format_json, agrees_with_jansson_on_good_and_damaged_texts)
{
    struct columns columns = {.format = format_named("jsonl")};
    assert_ok(columns_add(&columns, ".,a,a.b,[1].a", LITERAL("")));
    size_t refused = 0;
    for (uint64_t round = 0; round < 30000; round++) {
        uint64_t seed = round;
        uint8_t text[10000];
        size_t size = random_json(&seed, 3, text);
        if (round % 4 == 0)
            size = random_below(&seed, size);
        if (round % 4 == 1)
            random_pieces(&seed, "\"|\\|,|:|{|}|[|]|0|-|.|e|x| |\t", 1,
                          text + random_below(&seed, size));
        json_error_t error;
        json_t *root = json_loadb((char *)text, size, JANSSON_FLAGS, &error);
        /* The grammar allows these; Jansson cannot store them. */
        if (!root && (strstr(error.text, "invalid Unicode") || strstr(error.text, "overflow") ||
                      strstr(error.text, "NUL byte")))
            continue;
        struct field fields[4];
        struct bytes line = with_slack((struct bytes){text, size});
        faro_status status = json_find(line, columns.paths, columns.count, fields);
        cr_assert_eq(status, root ? FARO_OK : FARO_E_INPUT, "%.*s", (int)size, text);
        refused += !root;
        if (root) {
            check_field(&fields[0], root);
            check_field(&fields[1], json_object_get(root, "a"));
            check_field(&fields[2], json_object_get(json_object_get(root, "a"), "b"));
            check_field(&fields[3], json_object_get(json_array_get(root, 1), "a"));
        }
        json_decref(root);
    }
    cr_assert_gt(refused, 5000);
    columns_free(&columns);
}

Test(format_json, nesting_has_a_limit)
{
    uint8_t text[2 * JSON_DEPTH_MAX + 2];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    assert_ok(json_find(with_slack((struct bytes){text + 1, sizeof text - 2}), NULL, 0, NULL));
    assert_fails(json_find(with_slack((struct bytes){text, sizeof text}), NULL, 0, NULL),
                 FARO_E_LIMIT, "1024 deep");
}

Test(format_json, half_a_surrogate_pair_stays_distinct)
{
    uint8_t out[16];
    struct bytes decoded = {out, json_unescape(LITERAL("\\ud800\\u0041"), out)};
    assert_bytes(decoded, LITERAL("\xed\xa0\x80\x41"));
}
