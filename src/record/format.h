/* Record formats: where a record ends, and what separates its fields. */
#ifndef RECORD_FORMAT_H
#define RECORD_FORMAT_H

#include "base/status.h"
#include "base/text.h"

#define LENGTH_PREFIX_BYTES 4

enum format_kind {
    FORMAT_LINES,    /* `lines` of them make a record; no quoting */
    FORMAT_CSV,      /* RFC 4180; blank lines are not records */
    FORMAT_JSONL,    /* one JSON value a line; blank lines are not records */
    FORMAT_FIXED,    /* `record_bytes` each */
    FORMAT_PREFIXED, /* a 32-bit big-endian length, then that many bytes */
};

struct format {
    enum format_kind kind;
    uint32_t lines;        /* 1, but for lines:N */
    uint32_t record_bytes; /* 0, but for fixed:N */
    uint8_t separator;     /* between fields */
    uint8_t terminator;    /* after a line */
};

/* With the usual separator and terminator. The caller sets a fixed format's `record_bytes`. */
struct format format_of_kind(enum format_kind kind);
/* "lines", "lines:N", "csv", "jsonl", "fixed:N" or "length-prefixed". */
faro_status format_parse(const char *name, struct format *format);
/* By the extension, in any letter case and under .gz, .bgz or .zst. False, and lines, if none. */
bool format_from_path(const char *path, struct format *format);
/* Refuses a separator that the format cannot have. Call it after changing one. */
faro_status format_check(const struct format *format);

/* What format_parse() takes. */
struct short_text format_name(const struct format *format);
/* For files that we name: ".csv", ".jsonl" or "". */
const char *format_extension(const struct format *format);
bool format_equal(const struct format *a, const struct format *b);

/* Whether records end with `terminator`. */
static inline bool format_is_text(const struct format *format)
{
    return format->kind <= FORMAT_JSONL;
}

/* A whole record without its length prefix, or without its terminator and a CR before a newline. */
static inline struct bytes format_content(const struct format *format, struct bytes record)
{
    if (format_is_text(format)) {
        record.size--;
        if (record.size && record.data[record.size - 1] == '\r' && format->terminator == '\n')
            record.size--;
    } else if (format->kind == FORMAT_PREFIXED) {
        record.data += LENGTH_PREFIX_BYTES;
        record.size -= LENGTH_PREFIX_BYTES;
    }
    return record;
}

/* Whether a whole line is one that the format skips. */
static inline bool format_is_blank(const struct format *format, struct bytes line)
{
    return (format->kind == FORMAT_CSV || format->kind == FORMAT_JSONL) &&
           format_content(format, line).size == 0;
}

#endif
