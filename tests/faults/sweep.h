/*
 * A scene is a command with its right result. A sweep runs it once for each call that can fail,
 * makes that call fail, and checks how the run ends.
 */
#ifndef TESTS_FAULTS_SWEEP_H
#define TESTS_FAULTS_SWEEP_H

#include "faults/run.h"

struct scene {
    const char *arguments; /* of the command, split at spaces */
    const char *model;     /* a shell command that prints the right result by other means */
    const char *prepare;   /* optional: a shell command, run once */
    const char *old;       /* optional: a shell command that makes an o/out to be replaced */
    const char *check;     /* optional: a shell command that must pass after each success */
    const char *input;     /* optional: a file that is piped in */
    /* The result is o/out, a file or a dataset, if the run makes that; else standard output. */
    bool to_pipe;     /* standard output is a pipe and not a file */
    bool any_order;   /* of the result's lines */
    bool no_spills;   /* otherwise a scene that reads no spill back is a mistake */
    bool spare_dir;   /* it has two local dirs */
    bool replaces;    /* it replaces a dataset unasked, and takes no --force */
    bool keeps_state; /* after a failure o/kept may stay, and a second run finishes the job */
    /* Each of these fails in turn, even in a sample, which would miss the few of starting up. */
    unsigned first_allocations;
};

void sweep(const struct scene *scene);

/* For sweeps of another shape: calls `attempt` for each fault, or for a sample of them. */
typedef bool attempt_fn(void *context, struct fault fault);
void sweep_faults(const struct fault_report *faultless, attempt_fn *attempt, void *context);

/* Whether it must cost the run nothing. */
bool fault_is_harmless(struct fault fault);
/* Each returns what is wrong, or NULL. */
const char *judge_process(const struct run *run);
const char *judge_error(const struct run *run, struct fault fault);
/* Fails the test, with what it takes to repeat the run, unless `complaint` is NULL. */
void sweep_complain(const char *complaint, const struct run *run, struct fault fault);

#endif
