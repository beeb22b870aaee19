#include "format/fixture.h"

#include "base/option_names.h"
#include "format/ascii.h"

struct budget roomy_budget = {.plan_bytes = GIB, .limit_bytes = GIB};

struct bytes with_slack(struct bytes bytes)
{
    static const char misleading[] = "\"\n,\t \r\\1";
    static uint8_t *copies[8];
    static size_t calls;
    uint8_t **copy = &copies[calls++ % COUNT_OF(copies)];
    free(*copy);
    *copy = malloc(bytes.size + SLACK_BYTES);
    cr_assert(*copy);
    memcpy(*copy, bytes.data, bytes.size);
    for (size_t i = 0; i < SLACK_BYTES; i++)
        (*copy)[bytes.size + i] = misleading[(i + bytes.size) % (sizeof misleading - 1)];
    return (struct bytes){*copy, bytes.size};
}

struct bytes text_with_slack(const char *text)
{
    return with_slack(bytes_of_string(text));
}

struct format format_named(const char *name)
{
    struct format format;
    process_option_style = OPTIONS_AS_FLAGS; /* the tests expect the command's wording */
    assert_ok(format_parse(name, &format));
    return format;
}

struct key_spec *spec_for(const char *format, const char *by, const char *header)
{
    struct format parsed = format_named(format);
    struct key_options options = {.by = by, .header = bytes_of_string(header)};
    struct key_spec *spec;
    assert_ok(key_spec_open(&parsed, &options, &spec));
    return spec;
}

size_t random_pieces(uint64_t *seed, const char *pieces, size_t count, uint8_t *out)
{
    const char *starts[128] = {pieces};
    size_t choices = 1, size = 0;
    for (; *pieces && choices < COUNT_OF(starts); pieces++)
        if (*pieces == '|')
            starts[choices++] = pieces + 1;
    while (count--)
        for (const char *at = starts[random_below(seed, choices)]; *at && *at != '|'; at++)
            out[size++] = *at == '@' ? 0 : *at;
    return size;
}
