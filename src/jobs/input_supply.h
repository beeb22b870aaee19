/* Private to the input and its feeds: what the feeds of one input share. */
#ifndef JOBS_INPUT_SUPPLY_H
#define JOBS_INPUT_SUPPLY_H

#include "jobs/input_source.h"

struct supply {
    struct input_options options;
    struct operand *operands;
    struct dataset *dataset;
    bool borrows;         /* the key and the top belong to a whole input */
    bool has_header;      /* in files: a dataset says for itself */
    size_t record_bytes;  /* a guess at their usual size */
    unsigned most_open;   /* sources being read side by side */
    size_t reading_bytes; /* what the decoder or reader of one may hold */
    struct region top, first;
    struct bytes comments; /* within `top` */
    _Atomic bool warned_of_comments;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct source *sources; /* the open ones, in the operands' order */
    size_t next_operand;
    _Atomic uint64_t records, bytes; /* of this pass */
    uint64_t pause_bytes;            /* feeds stop once `bytes` reaches this, unless it is 0 */
    bool reserve_taken;              /* by a feed with a larger record than usual */
};

/* The lines above an operand's records. Zeroes at first; the caller frees `text`. */
struct top {
    struct region text;
    size_t mark_bytes, header_bytes, size; /* the mark is first, and the header last */
};

/* Consumes the byte-order mark, comments and header of a source that has just been opened. */
faro_status top_read(struct source *source, const struct worker *worker, struct top *top);
/* Fails if the header differs from the input's, and warns, once, if the comments do. */
faro_status top_check(const struct source *source, const struct top *top);
/*
 * Fails if the first lines suggest another separator, or a title above the header: either would
 * give a plausible result, and a wrong one. `format_implied` says that a name chose the format.
 */
faro_status top_check_shape(const struct input *input, bool format_implied);
/* A misspelt JSON path is no error, and would give all records the same key without a word. */
void top_warn_of_missing(const struct input *input, const struct columns *columns);
/* Skips blank lines, and shows the record after them, if any, without consuming it. */
faro_status top_peek(struct source *source, const struct worker *worker, struct bytes *record);

/* Opens operand source->index, after the one that settled the input, and moves past its top. */
faro_status supply_open_source(const struct input *input, struct worker *worker,
                               struct source *source);
/* Opens a dormant source, and moves to its mark. */
faro_status supply_wake_source(const struct input *input, struct worker *worker,
                               struct source *source);
/* Moves a source's count of bytes to the statistics. */
void supply_count_bytes(const struct input *input, struct source *source);
/* Unlinks, closes and frees one of `sources`. */
void supply_drop(struct supply *supply, struct source *source);

#endif
