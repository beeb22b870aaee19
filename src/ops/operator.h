/*
 * An operator turns the records of one or two inputs into those of a sink. It knows no file name,
 * option or codec. The job layer (jobs/job.c) makes these calls, and opens and closes all else:
 *
 *     open the inputs; plan; open the sink; run; commit the sink; close
 */
#ifndef OPS_OPERATOR_H
#define OPS_OPERATOR_H

#include "sink/sink.h"

/* How much of the output's conversion (jobs/output_plan.h) an operator does as it reads. */
enum early_conversion {
    EARLY_NONE,
    EARLY_CHECK,  /* it needs whole records to the end, but can name one that lacks a column */
    EARLY_SELECT, /* once it has a record's key, it needs only the selected columns */
    EARLY_ALL,    /* it writes records in ways that the sink cannot convert */
};

/* What an operator expects to do. It serves --explain, and the check of free space. */
struct plan {
    struct notes notes;
    uint64_t input_bytes;
    uint64_t held_bytes; /* in memory or in spills; like the above, it may be INPUT_SIZE_UNKNOWN */
    bool may_hold_far_less;   /* so a lack of space for that much is no reason to warn */
    bool writes_every_record; /* of the first input */
    bool writes_nothing;      /* it needs no sink */
    enum early_conversion early_conversion;
};

struct read_phase;

/* Keeps a read phase's runs from one attempt at a job to the next (jobs/resume/resume.h). */
struct checkpoints {
    /* Restores what earlier attempts did, and calls `read` until the input ends. */
    faro_status (*read)(struct checkpoints *self, struct read_phase *phase,
                        faro_status (*read)(struct read_phase *phase));
    /* Saves what a preliminary pass has learned. Call it before `read`, and only if !exist. */
    faro_status (*save)(struct checkpoints *self, const struct read_phase *phase);
    bool exist;
};

struct operation {
    struct job *job;
    void *state;             /* the operator's own struct, with its settings */
    struct input *inputs[2]; /* only a join has the second */
    uint64_t seed;           /* the same in every attempt at the job */
    bool resumable;          /* it will be given checkpoints */

    /* Both start as for a copy of the first input, and the operator's plan() corrects them. */
    struct plan plan;
    struct sink_options output;

    /* For run(). */
    struct sink *sink;
    struct checkpoints *checkpoints;
    struct conversion *conversion; /* for its read phase, or NULL */
};

struct operator_methods {

    /* Binds the settings to the inputs. It reads no records. */
    faro_status (*plan)(struct operation *operation);
    faro_status (*run)(struct operation *operation);
    /* Optional. It may be called at any point, even if plan() has failed or was never called. */
    void (*close)(struct operation *operation);
};

#endif
