/*
 * Signs that a row is not what its format takes it for.
 *
 * The scan kernel looks for them in a whole slice at once, and only the rows of a slice that it
 * suspects come here. So clean input is not read a second time.
 */
#ifndef FORMAT_ROW_CHECK_H
#define FORMAT_ROW_CHECK_H

#include "base/text_list.h"
#include "format/format.h"

/* What to look for. All zeroes looks for nothing. */
struct row_checks {
    size_t width;    /* the header's fields, or 0 */
    bool wide;       /* rows with more fields than that */
    bool empty;      /* rows of nothing but separators */
    bool quotes;     /* in lines, CSV's quoting; in CSV, quotes that a backslash escapes */
    uint64_t picked; /* a bit for each field that a job reads; the last stands for all beyond */
    struct text_list comments;
};

enum row_fault {
    ROW_OK,
    ROW_BLANK,   /* counted by callers: row_check() is given no blank line */
    ROW_COMMENT, /* below the preamble */
    ROW_WIDE,
    ROW_EMPTY,
    ROW_QUOTED,  /* of lines: a quoted field holds a separator, or does not end on this line */
    ROW_ESCAPED, /* of CSV: a backslash escapes a quote, which garbles a value but moves none */
    ROW_SHIFTED, /* the same, and it moves a picked field or the row's end */
    ROW_FAULTS,
};

/* What the kernel suspects a slice of. */
enum row_suspicion {
    SUSPECT_WIDTH = 1,
    SUSPECT_QUOTES = 2,
    SUSPECT_EMPTY = 4,
};

/* `record` is whole, and followed by SLACK_BYTES. */
enum row_fault row_check(const struct row_checks *checks, const struct format *format,
                         unsigned suspicions, struct bytes record);

bool row_is_comment(const struct text_list *prefixes, struct bytes line);

/* Fails, saying that a row has quotes that are escaped as Spark does it. */
faro_status row_refuse_escapes(void);

#endif
