/* Private to the input and its readers: the state that they have in common. */
#ifndef SOURCE_INPUT_STATE_H
#define SOURCE_INPUT_STATE_H

#include <pthread.h>
#include <stdlib.h>

#include "format/row_check.h"
#include "source/input_info.h"
#include "source/operand_table.h"

/* For source/findings.h. */
struct findings {
    pthread_mutex_t mutex;
    struct finding *list;
    size_t count;
    _Atomic uint64_t records;
    bool complete; /* a whole pass has been counted, and another adds nothing */
    bool reported;
};

/* For source/rejects.h. A resumed job sets the counts, and the file is cut back to them. */
struct rejects {
    uint64_t records, bytes;
    bool is_open;
    int fd;
};

/* The parts that are copied to the output. Zeroes at first; the caller frees `text`. */
struct preamble {
    struct region text;
    size_t mark_bytes, header_bytes, size; /* the mark is first, and the header last */
};

struct input_state {
    struct input_options options;
    struct operand_table *operands, own_operands;
    struct dataset *dataset; /* if it is the only operand; then `range` is the part to read */
    faro_range range;
    char *name;   /* input->name */
    bool borrows; /* the operands, dataset, table, key, preamble and findings are a whole input's */
    bool has_datasets;
    size_t frozen_count;     /* this many operands, from the first, must not change any more */
    bool has_header;         /* for files; a dataset's manifest has its own */
    size_t record_bytes;     /* a guess at their usual size */
    unsigned most_open;      /* sources being read side by side */
    size_t reading_bytes;    /* what the decoder or reader of one may hold */
    size_t frame_room_bytes; /* a reader may hold so much for a frame, beyond its own memory */
    bool format_is_known;    /* from an option, a name, a manifest or the text */
    bool separator_is_known; /* from an option, a manifest or the text */
    size_t width;            /* the fields of a table's header or first row, or 0 */
    struct row_checks checks;
    struct preamble preamble;
    struct region first;  /* holds the sample */
    struct bytes sample;  /* the first record and, as far as they have been read, the next */
    uint64_t sample_line; /* of its start */
    bool sample_is_file;  /* not a dataset, which was checked when it was written */
    struct findings *findings, own_findings;
    struct rejects rejects;
    _Atomic bool warned_of_comments;
    /* Parquet files and Arrow streams are read through claims, in place of sources. */
    const struct row_claim_type *claim_type;
    struct parquet_table *table;
    struct parquet_claims *parquet_claims;
    struct arrow_streams *streams;
    struct row_schema schema;            /* of the streams */
    struct stored_schema *stored_schema; /* of datasets of Arrow rows */
    size_t first_operand; /* of a part of a Parquet dataset; `operand_count` is then its end */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct source *sources;   /* the open ones, in the operands' order */
    struct row_claim *claims; /* the unfinished ones, in the input's order */
    size_t next_operand;
    uint64_t next_row;               /* of Parquet: the first in that operand that is not claimed */
    _Atomic uint64_t records, bytes; /* of this pass */
    uint64_t pause_bytes;            /* readers stop once `bytes` reaches this, unless it is 0 */
    bool reserve_taken;              /* by a reader with a larger record than usual */
};

/* Counts stored bytes as read, for pauses, statistics and progress. */
static inline void input_add_bytes(const struct input *input, uint64_t bytes)
{
    input->state->bytes += bytes;
    input->job->stats.bytes_in += bytes;
    input->job->stats.done_bytes += bytes;
}

static inline faro_status input_set_name(struct input *input, const char *name)
{
    free(input->state->name);
    input->name = input->state->name = strdup(name);
    return input->name ? FARO_OK : fail_memory();
}

#endif
