/*
 * --format, --by, -k and +POS, and the keys that they make. The canonical `by` that a manifest
 * keeps means what the user's did, no key is a prefix of another, and equal keys share a partition.
 *
 *     | format | spec | header | record | record |    each on a line
 */
#include <stdlib.h>

#include "fuzz/fuzz.h"
#include "key/key.h"

static struct key_buffer buffers[2] = {{.budget = &fuzz_budget}, {.budget = &fuzz_budget}};

static bool partition_of(const struct key_spec *spec, struct bytes record, uint32_t *partition)
{
    struct records records = {record.data, (uint32_t[]){0, record.size}, .count = 1};
    uint32_t done;
    return key_partition(spec, &records, 1000003, &buffers[0], partition, &done) == FARO_OK;
}

/* Returns whether their keys are equal. */
static bool check_pair(const struct key_spec *spec, const struct bytes records[2])
{
    struct bytes a, b;
    if (key_of_record(spec, records[0], &buffers[0], &a) != FARO_OK ||
        key_of_record(spec, records[1], &buffers[1], &b) != FARO_OK)
        return false;
    require(a.size == b.size || memcmp(a.data, b.data, MIN(a.size, b.size)) != 0);
    return bytes_equal(a, b);
}

static void check_canonical(const struct format *format, const struct key_spec *spec,
                            struct bytes record)
{
    struct key_spec *again;
    require_ok(key_spec_open(format, &(struct key_options){.by = key_spec_by(spec)}, &again));
    require(strcmp(key_spec_by(again), key_spec_by(spec)) == 0);
    require(strcmp(key_spec_description(again), key_spec_description(spec)) == 0);
    struct bytes a, b;
    faro_status status = key_of_record(spec, record, &buffers[0], &a);
    require(status == key_of_record(again, record, &buffers[1], &b));
    require(status != FARO_OK || bytes_equal(a, b));
    key_spec_close(again);
}

static void try_by(const struct format *format, const char *by, struct bytes header,
                   const struct bytes records[2])
{
    struct key_spec *spec;
    if (key_spec_open(format, &(struct key_options){.by = by, .header = header}, &spec) != FARO_OK)
        return;
    check_canonical(format, spec, records[0]);
    uint32_t a = 0, b = 0;
    bool equal = check_pair(spec, records);
    bool hashed = partition_of(spec, records[0], &a) && partition_of(spec, records[1], &b);
    require(!equal || (hashed && a == b));
    key_spec_close(spec);
}

static void try_gnu(const struct format *format, char *text, int separator,
                    const struct bytes records[2])
{
    struct gnu_key key;
    char *end = text;
    strsep(&end, " ");
    faro_status status = gnu_key_is_obsolete(text) && (!end || *end == '-')
                             ? gnu_key_parse_obsolete(text, end, &key)
                             : gnu_key_parse(text, &key);
    struct gnu_options options = {&key, 1, .separator = separator};
    struct key_spec *spec;
    if (status != FARO_OK || key_spec_open_gnu(format, &options, &spec) != FARO_OK)
        return;
    check_pair(spec, records);
    key_spec_close(spec);
}

/* A whole record with that content, as far as the format allows. */
static struct bytes frame(const struct format *format, struct bytes line)
{
    static uint8_t framed[LENGTH_PREFIX_BYTES + FUZZ_INPUT_BYTES];
    if (format_is_text(format))
        return fuzz_copy(line, "\n");
    memset(framed, 0, sizeof framed);
    store_be32(framed, line.size);
    memcpy(framed + LENGTH_PREFIX_BYTES, line.data, line.size);
    if (format->kind == FORMAT_FIXED)
        return fuzz_copy((struct bytes){framed + LENGTH_PREFIX_BYTES, format->record_bytes}, "");
    return fuzz_copy((struct bytes){framed, LENGTH_PREFIX_BYTES + line.size}, "");
}

void fuzz_key_spec(struct bytes input)
{
    struct format format;
    char *name = fuzz_string(fuzz_take_line(&input));
    faro_status status = format_parse(name, &format);
    free(name);
    if (status != FARO_OK || format.record_bytes > FUZZ_INPUT_BYTES)
        return;
    char *text = fuzz_string(fuzz_take_line(&input));
    struct bytes names = fuzz_take_line(&input), records[2];
    struct bytes header = fuzz_copy(names, names.size ? "\n" : "");
    for (size_t i = 0; i < COUNT_OF(records); i++)
        records[i] = frame(&format, fuzz_take_line(&input));

    try_by(&format, text, header, records);
    try_gnu(&format, text, names.size == 1 ? *names.data : GNU_BLANKS, records);
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        fuzz_free(records[i]);
        key_buffer_free(&buffers[i]);
    }
    fuzz_free(header);
    free(text);
}
