/*
 * A job, from its options to its result: opens the inputs, has the operator plan, opens the sink,
 * runs the operator and commits. The library's faro_job is this, and so is each run of the command.
 *
 *     create; { set_option | add_input }; [ plan ]; run | next ... | next_batch ...; destroy
 *
 * Running a job plans it first, if that has not been done.
 */
#ifndef JOBS_JOB_H
#define JOBS_JOB_H

#include "format/arrow/fields.h"
#include "jobs/job_types.h"
#include "jobs/resume/resume.h"
#include "sink/iterator_sink.h"

enum job_stage {
    JOB_NEW,
    JOB_PLANNED,
    JOB_RUNNING,
    JOB_ENDED,
};

struct faro_job {
    struct job job;
    const struct job_type *type;
    struct job_request *request;
    struct faro_engine *shared_engine; /* NULL if it has its own */
    bool whole_process;                /* as in struct engine_options */
    _Atomic enum job_stage stage;
    bool released; /* its inputs and operator are closed, and its memory is given back */

    struct input_stream *streams; /* the Arrow streams that it has been given */
    _Atomic unsigned holders;     /* the handle, and the stream of its result */
    bool gives_arrow;
    struct arrow_fields fields; /* of that stream, until the job is released */
    struct ArrowSchema schema;  /* the same, until it is destroyed */

    bool iterates;
    struct iterator iterator;
    struct resume *resume;
    uint64_t elapsed_ns;

    struct failure failure; /* the first, of any public call */
    char *report;
};

faro_status job_create(struct faro_engine *engine, const struct job_type *type,
                       struct faro_job **handle);
/* Drops one of the job's `holders`, and frees the job after the last. */
void job_destroy(struct faro_job *handle);

/* `option` is a row of one of the type's tables. `text` is copied. */
faro_status job_set_option(struct faro_job *handle, const struct option_spec *option,
                           const char *text);
faro_status job_add_input(struct faro_job *handle, const struct operand_origin *origin);
/* Moves `stream`, and releases it after a failure. */
faro_status job_add_stream(struct faro_job *handle, struct ArrowArrayStream *stream,
                           const char *name);

/* Opens `job`, which is all that a type without an operator needs. */
faro_status job_open_context(struct faro_job *handle);
faro_status job_plan(struct faro_job *handle);
faro_status job_run(struct faro_job *handle);
faro_status job_next(struct faro_job *handle, faro_bytes *records, size_t capacity, size_t *count);
/* Plans the job for job_next_batch(), and sets `schema`; or clears `gives_arrow` for text. */
faro_status job_plan_arrow(struct faro_job *handle);
/* The batch's `release` is NULL at the end. */
faro_status job_next_batch(struct faro_job *handle, struct ArrowArray *batch);
/* Cancels the job and waits until it has freed what its work held. May be repeated. */
void job_stop(struct faro_job *handle);

#endif
