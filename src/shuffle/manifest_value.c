/*
 * When jansson 2.14 cannot grow the buffer that holds a token, it drops a byte and goes on: to a
 * wrong value or, if the byte was a closing quote, past the end of the buffer. Its allocator is
 * the whole process's, and not a library's to replace.
 *
 * So it is given ["xx...x",TEXT]. The buffer doubles from 16 bytes and is kept from token to token.
 * It does all its growing within the padding, where errno is looked at after every byte.
 */
#include "shuffle/manifest_value.h"

#include "base/bytes.h"

struct padded {
    struct bytes text;
    size_t padding; /* a power of two, so that the quote after it does not fall on a doubling */
    size_t given;
    bool out_of_memory;
};

static int byte_at(const struct padded *padded, size_t at)
{
    size_t text_at = padded->padding + 4;
    if (at < 2)
        return "[\""[at];
    if (at < text_at)
        return at + 2 < text_at ? 'x' : "\","[at + 2 - text_at];
    if (at - text_at < padded->text.size)
        return padded->text.data[at - text_at];
    return at - text_at == padded->text.size ? ']' : -1;
}

static size_t give_byte(void *buffer, size_t size, void *context)
{
    struct padded *padded = context;
    int byte = byte_at(padded, padded->given++);
    padded->out_of_memory |= errno == ENOMEM;
    if (padded->out_of_memory || byte < 0 || !size)
        return 0;
    *(uint8_t *)buffer = byte;
    return 1;
}

faro_status manifest_parse_value(const char *text, json_t **value)
{
    struct padded padded = {.text = {(const uint8_t *)text, strlen(text)}, .padding = 16};
    while (2 * padded.padding < padded.text.size + 2)
        padded.padding *= 2;
    errno = 0;
    json_t *pair = json_load_callback(give_byte, &padded, 0, NULL);
    bool out_of_memory = padded.out_of_memory || errno == ENOMEM;
    bool parsed = !out_of_memory && json_array_size(pair) == 2;
    *value = parsed ? json_incref(json_array_get(pair, 1)) : NULL;
    json_decref(pair);
    if (out_of_memory)
        return fail_memory();
    return parsed ? FARO_OK : fail(FARO_E_CORRUPT, "a line is not valid JSON");
}
