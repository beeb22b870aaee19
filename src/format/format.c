#include "format/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "codec/decoder.h"

static const char *const kind_names[] = {
    [FORMAT_LINES] = "lines",   [FORMAT_FASTA] = "fasta", [FORMAT_CSV] = "csv",
    [FORMAT_JSONL] = "jsonl",   [FORMAT_FIXED] = "fixed", [FORMAT_PREFIXED] = "length-prefixed",
    [FORMAT_TYPED] = "parquet",
};

static const struct {
    const char *extension, *format;
} extensions[] = {
    {".csv", "csv"},    {".jsonl", "jsonl"}, {".ndjson", "jsonl"},    {".fastq", "lines:4"},
    {".fq", "lines:4"}, {".tsv", "lines"},   {".fasta", "fasta"},     {".fa", "fasta"},
    {".fna", "fasta"},  {".faa", "fasta"},   {".parquet", "parquet"},
};

struct format format_of_kind(enum format_kind kind)
{
    return (struct format){
        .kind = kind,
        .lines = 1,
        .separator = kind == FORMAT_CSV ? ',' : '\t',
        .terminator = '\n',
        .blanks = kind == FORMAT_CSV || kind == FORMAT_JSONL ? BLANK_EMPTY : BLANK_NONE,
    };
}

static faro_status parse_count(const char *name, const char *digits, uint32_t *count)
{
    char *end;
    unsigned long long value = strtoull(digits, &end, 10);
    if (*digits < '0' || *digits > '9' || *end || value < 1 || value > GIB)
        return fail(FARO_E_ARGUMENT, "format '%s' needs a number from 1 to %zu after a colon", name,
                    GIB);
    *count = value;
    return FARO_OK;
}

faro_status format_parse(const char *name, struct format *format)
{
    size_t size = strcspn(name, ":");
    const char *count = name[size] ? name + size + 1 : NULL;
    for (size_t kind = 0; kind < COUNT_OF(kind_names); kind++) {
        if (strlen(kind_names[kind]) != size || strncasecmp(name, kind_names[kind], size) != 0)
            continue;
        *format = format_of_kind(kind);
        if (kind == FORMAT_FIXED)
            return parse_count(name, count ? count : "", &format->record_bytes);
        if (!count)
            return FARO_OK;
        if (kind == FORMAT_LINES)
            return parse_count(name, count, &format->lines);
    }
    return fail(FARO_E_ARGUMENT,
                "unknown format '%s'; use lines (also for tab-separated fields), lines:N, csv, "
                "jsonl, parquet, fasta, fixed:N or length-prefixed",
                name);
}

bool path_has_extension(const char *path, const char *extension)
{
    size_t size = codec_suffix_start(path) - path, length = strlen(extension);
    return size >= length && strncasecmp(path + size - length, extension, length) == 0;
}

bool format_from_path(const char *path, struct format *format)
{
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (path_has_extension(path, extensions[i].extension))
            return format_parse(extensions[i].format, format) == FARO_OK;
    *format = format_of_kind(FORMAT_LINES);
    return false;
}

faro_status format_check(const struct format *format)
{
    uint8_t separator = format->separator;
    if (format->kind == FORMAT_CSV &&
        (separator == '"' || separator == '\r' || separator == format->terminator))
        return fail(FARO_E_ARGUMENT, "%s cannot separate the fields of CSV",
                    quoted_text((struct bytes){&separator, 1}).text);
    uint8_t escape = format->escape;
    if (escape && (escape == separator || escape == '\r' || escape == format->terminator))
        return fail(FARO_E_ARGUMENT, "{escape} cannot be the separator or a line end");
    return FARO_OK;
}

struct short_text format_name(const struct format *format)
{
    struct short_text name;
    uint32_t count = format->kind == FORMAT_FIXED ? format->record_bytes : format->lines;
    if (format->kind == FORMAT_FIXED || count > 1)
        snprintf(name.text, sizeof name.text, "%s:%u", kind_names[format->kind], count);
    else
        snprintf(name.text, sizeof name.text, "%s", kind_names[format->kind]);
    return name;
}

const char *format_extension(const struct format *format)
{
    static const char *const usual[COUNT_OF(kind_names)] = {[FORMAT_FASTA] = ".fasta",
                                                            [FORMAT_CSV] = ".csv",
                                                            [FORMAT_JSONL] = ".jsonl",
                                                            [FORMAT_TYPED] = ".parquet"};
    return usual[format->kind] ?: "";
}

bool format_equal(const struct format *a, const struct format *b)
{
    return a->kind == b->kind && a->lines == b->lines && a->record_bytes == b->record_bytes &&
           a->separator == b->separator && a->terminator == b->terminator &&
           a->escape == b->escape && a->numbers == b->numbers && a->null_bytes == b->null_bytes &&
           memcmp(a->nulls, b->nulls, a->null_bytes) == 0;
}
