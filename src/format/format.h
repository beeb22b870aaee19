/* Record formats: where a record ends, and what separates its fields. */
#ifndef FORMAT_FORMAT_H
#define FORMAT_FORMAT_H

#include "base/status.h"
#include "base/text.h"

#define LENGTH_PREFIX_BYTES 4

enum format_kind {
    FORMAT_LINES,    /* `lines` of them make a record; no quoting */
    FORMAT_FASTA,    /* a line that starts with '>', and the lines up to the next such */
    FORMAT_CSV,      /* RFC 4180 */
    FORMAT_JSONL,    /* one JSON value a line */
    FORMAT_FIXED,    /* `record_bytes` each */
    FORMAT_PREFIXED, /* a 32-bit big-endian length, then that many bytes */
    FORMAT_TYPED,    /* Parquet's rows, as format/row.h lays them out */
};

/* Which lines count as blank, and so are not records. */
enum blank_lines {
    BLANK_NONE,
    BLANK_EMPTY,  /* nothing but the line's end */
    BLANK_SPACES, /* also spaces and tabs, unless they separate fields */
};

/* By what separates thousands, and what is the point. */
enum number_format {
    NUMBERS_PLAIN,
    NUMBERS_COMMA_POINT,
    NUMBERS_POINT_COMMA,
    NUMBERS_SPACE_COMMA,
    NUMBERS_SPACE_POINT,
    NUMBERS_APOSTROPHE_POINT,
    NUMBER_FORMATS,
};

struct format {
    enum format_kind kind;
    uint32_t lines;                  /* 1, but for lines:N */
    uint32_t record_bytes;           /* 0, but for fixed:N */
    uint8_t separator;               /* between fields */
    uint8_t terminator;              /* after a line */
    uint8_t escape;                  /* in CSV's quotes, takes the next byte as it is; or 0 */
    enum blank_lines blanks;         /* chosen by each job; not stored or compared */
    const struct row_schema *schema; /* of typed rows, once their input is open; likewise */

    /* What cells mean: see format/cell.h. */
    enum number_format numbers;
    uint8_t null_bytes;
    char nulls[255]; /* texts, each with its NUL */
};

/* With the usual separator and terminator. The caller sets a fixed format's `record_bytes`. */
struct format format_of_kind(enum format_kind kind);
/* "lines", "lines:N", "csv", "jsonl", "fasta", "fixed:N", "length-prefixed" or "parquet". */
faro_status format_parse(const char *name, struct format *format);
/* By the extension, in any letter case and under compression. False, and lines, if none. */
bool format_from_path(const char *path, struct format *format);
/* Whether a path ends so, in any letter case and under compression. */
bool path_has_extension(const char *path, const char *extension);
/* Refuses a separator or escape that the format cannot have. Call it after changing one. */
faro_status format_check(const struct format *format);

/* What format_parse() takes. */
struct short_text format_name(const struct format *format);
/* For files that we name: ".csv", ".jsonl", ".fasta", ".parquet" or "". */
const char *format_extension(const struct format *format);
bool format_equal(const struct format *a, const struct format *b);

/* Whether records end with `terminator`. */
static inline bool format_is_text(const struct format *format)
{
    return format->kind <= FORMAT_JSONL;
}

/* Whether records start with their size. */
static inline bool format_is_prefixed(const struct format *format)
{
    return format->kind >= FORMAT_PREFIXED;
}

/* Whether a record is one row of fields, with a separator between them. */
static inline bool format_is_table(const struct format *format)
{
    return format->kind == FORMAT_CSV || (format->kind == FORMAT_LINES && format->lines == 1);
}

/* A whole record without its length prefix, or without its terminator and a CR before a newline. */
static inline struct bytes format_content(const struct format *format, struct bytes record)
{
    if (format_is_text(format)) {
        record.size--;
        if (record.size && record.data[record.size - 1] == '\r' && format->terminator == '\n')
            record.size--;
    } else if (format_is_prefixed(format)) {
        record.data += LENGTH_PREFIX_BYTES;
        record.size -= LENGTH_PREFIX_BYTES;
    }
    return record;
}

/* Whether a blank line may hold `byte`. */
static inline bool format_is_space(const struct format *format, uint8_t byte)
{
    if (byte == '\r')
        return format->terminator == '\n';
    return format->blanks == BLANK_SPACES && (byte == ' ' || byte == '\t') &&
           (byte != format->separator || format->kind == FORMAT_JSONL);
}

/* How many such bytes `text` starts with. */
static inline size_t format_count_spaces(const struct format *format, struct bytes text)
{
    size_t count = 0;
    while (count < text.size && format_is_space(format, text.data[count]))
        count++;
    return count;
}

/* Whether a whole line is one that the format skips. */
static inline bool format_is_blank(const struct format *format, struct bytes line)
{
    return format->blanks != BLANK_NONE && format_count_spaces(format, line) + 1 == line.size;
}

#endif
