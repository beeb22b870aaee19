/* Private to the input and its feeds: what the feeds of one input share. */
#ifndef JOBS_INPUT_SUPPLY_H
#define JOBS_INPUT_SUPPLY_H

#include "jobs/input_findings.h"
#include "jobs/input_preamble.h"
#include "jobs/input_rejects.h"

struct supply {
    struct input_options options;
    struct operand *operands;
    struct dataset *dataset;
    struct arena path_texts;
    const char **paths;      /* into those, unless the caller's are used */
    bool borrows;            /* the key, the preamble and the findings belong to a whole input */
    bool has_header;         /* in files: a dataset says for itself */
    size_t record_bytes;     /* a guess at their usual size */
    unsigned most_open;      /* sources being read side by side */
    size_t reading_bytes;    /* what the decoder or reader of one may hold */
    bool format_is_known;    /* from an option, a name, a manifest or the text */
    bool separator_is_known; /* from an option, a manifest or the text */
    bool blanks_may_be_rows;
    struct row_checks checks;
    struct preamble preamble;
    struct region first;  /* holds the sample */
    struct bytes sample;  /* the first record and, as far as they have been read, the next */
    uint64_t sample_line; /* of its start */
    bool sample_is_file;  /* and no dataset, which was checked when it was written */
    struct findings *findings, own_findings;
    struct rejects rejects;
    _Atomic bool warned_of_comments;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct source *sources; /* the open ones, in the operands' order */
    size_t next_operand;
    _Atomic uint64_t records, bytes; /* of this pass */
    uint64_t pause_bytes;            /* feeds stop once `bytes` reaches this, unless it is 0 */
    bool reserve_taken;              /* by a feed with a larger record than usual */
};

/* Opens operand source->index, after the one that settled the input, and moves past its preamble.
 */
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
