#include "api/writer_options.h"

#include "api/sized_struct.h"
#include "codec/encoder.h"
#include "sort/entry.h"

faro_status writer_options_read(faro_writer_options *options, const faro_writer_options *given)
{
    TRY(sized_read(options, sizeof *options, given));
    if (options->partitions > PARTITIONS_MAX)
        return fail(FARO_E_LIMIT, "%u partitions are beyond the limit of %u", options->partitions,
                    PARTITIONS_MAX);
    if ((unsigned)options->framing > FARO_FRAMING_RAW ||
        (unsigned)options->codec > FARO_CODEC_SNAPPY)
        return fail(FARO_E_ARGUMENT, "`framing` or `codec` has an unknown value");
    if (options->level && options->codec != FARO_CODEC_ZSTD)
        return fail(FARO_E_ARGUMENT, "`level` needs FARO_CODEC_ZSTD");
    if (options->level < ENCODER_ZSTD_LEVEL_MIN || options->level > encoder_level_max(CODEC_ZSTD))
        return fail(FARO_E_ARGUMENT, "`level` must be from %d to %u", ENCODER_ZSTD_LEVEL_MIN,
                    encoder_level_max(CODEC_ZSTD));
    if (options->numbered && options->partition)
        return fail(FARO_E_ARGUMENT, "set `numbered` or `partition`, not both");
    if ((options->framing == FARO_FRAMING_FIXED) != (options->value_bytes != 0))
        return fail(FARO_E_ARGUMENT, "`value_bytes` and FARO_FRAMING_FIXED go together");
    if (options->delimiter && options->framing != FARO_FRAMING_DELIMITED)
        return fail(FARO_E_ARGUMENT, "`delimiter` needs FARO_FRAMING_DELIMITED");
    if (options->delimiter < INT8_MIN || options->delimiter > UINT8_MAX)
        return fail(FARO_E_ARGUMENT, "`delimiter` is %d, which is not a byte", options->delimiter);
    options->partitions = MAX(options->partitions, 1);
    options->sorted = options->sorted || options->compare || options->combine;
    if (options->codec == FARO_CODEC_AUTO)
        options->codec = FARO_CODEC_NONE;
    return FARO_OK;
}

static struct format format_for(const faro_writer_options *options)
{
    struct format format = format_of_kind(FORMAT_PREFIXED);
    if (options->framing == FARO_FRAMING_DELIMITED) {
        format = format_of_kind(FORMAT_LINES);
        format.terminator = (uint8_t)options->delimiter;
        if (format.separator == format.terminator)
            format.separator = ',';
    } else if (options->framing == FARO_FRAMING_FIXED) {
        format = format_of_kind(FORMAT_FIXED);
        format.record_bytes = options->value_bytes;
    }
    return format;
}

struct schema schema_of_options(const faro_writer_options *options)
{
    bool hashes = !options->numbered && !options->partition;
    struct schema schema = {
        .layout = LAYOUT_MAPS,
        .format = format_for(options),
        .raw = options->framing == FARO_FRAMING_RAW,
        .stores_keys = options->framing == FARO_FRAMING_KEY_VALUE,
        .codec = options->codec,
        .partitioning = {.partitioner = hashes ? PARTITIONER_HASH : PARTITIONER_CUSTOM,
                         .count = options->partitions},
    };
    if (options->sorted && schema.stores_keys)
        schema.sorting = options->compare ? SORTING_BY_COMPARE : SORTING_BY_STORED;
    return schema;
}

static const char *difference(const struct schema *a, const struct schema *b)
{
    if (a->partitioning.count != b->partitioning.count)
        return "number of partitions";
    if (a->partitioning.partitioner != b->partitioning.partitioner)
        return "partitioner";
    if (a->raw != b->raw || a->stores_keys != b->stores_keys ||
        !format_equal(&a->format, &b->format))
        return "framing";
    if (a->codec != b->codec)
        return "codec";
    return a->sorting != b->sorting ? "order" : NULL;
}

faro_status schemas_match(const struct schema *map, const struct schema *dataset)
{
    const char *what = difference(map, dataset);
    return what ? fail(FARO_E_ARGUMENT, "the writer's %s is not the builder's", what) : FARO_OK;
}

struct framing framing_of_schema(const struct schema *schema)
{
    const struct format *format = &schema->format;
    if (schema->raw)
        return (struct framing){.kind = FARO_FRAMING_RAW};
    if (schema->stores_keys)
        return (struct framing){.kind = FARO_FRAMING_KEY_VALUE};
    if (format_is_text(format))
        return (struct framing){.kind = FARO_FRAMING_DELIMITED, .delimiter = format->terminator};
    if (format->kind == FORMAT_FIXED)
        return (struct framing){.kind = FARO_FRAMING_FIXED, .value_bytes = format->record_bytes};
    return (struct framing){.kind = FARO_FRAMING_LENGTH_PREFIXED};
}
