#include "jobs/job.h"

#include <stdlib.h>

#include "api/sized_struct.h"
#include "base/option_names.h"
#include "format/arrow/schema_export.h"
#include "jobs/report.h"
#include "jobs/typed_output.h"

/* A callback of one job may call another, so the thread gets its earlier style back. */
#define WITH_OPTION_NAMES(call)                                                                    \
    ({                                                                                             \
        enum option_style outer_style = thread_option_style;                                       \
        thread_option_style = OPTIONS_AS_NAMES;                                                    \
        faro_status outcome = (call);                                                              \
        thread_option_style = outer_style;                                                         \
        outcome;                                                                                   \
    })

static faro_status check_usable(faro_job *job)
{
    return failure_raise(&job->failure) ?: job_check(&job->job);
}

/* Makes the call unless the job has failed or is cancelled, and keeps the first failure. */
#define CALL(job, call) failure_keep(&(job)->failure, check_usable(job) ?: WITH_OPTION_NAMES(call))

static faro_status check_new(const faro_job *job)
{
    return job->stage == JOB_NEW
               ? FARO_OK
               : fail(FARO_E_ARGUMENT, "the job has been planned or started, and cannot change");
}

faro_status faro_job_create(faro_engine *engine, const char *type, faro_job **job)
{
    *job = NULL;
    if (!type || !job_type_named(type))
        return fail(FARO_E_ARGUMENT, "'%s' is not a type of job", type ?: "");
    return job_create(engine, job_type_named(type), job);
}

static faro_status set(faro_job *job, const char *name, const char *value)
{
    const struct option_spec *option = job_type_option(job->type, name);
    if (!option)
        return fail(FARO_E_ARGUMENT, "%s has no option \"%s\"%s", job->type->name, name,
                    *name == '-' ? "; give an option's long name, without its dashes" : "");
    TRY_AT(job_set_option(job, option, value), "\"%s\"", name);
    return FARO_OK;
}

faro_status faro_job_set(faro_job *job, const char *option, const char *value)
{
    return CALL(job, check_new(job) ?: set(job, option ?: "", value));
}

static faro_status add_input(faro_job *job, struct operand_origin origin, bool valid)
{
    return CALL(
        job, check_new(job)
                 ?: valid && origin.name
                    ? job_add_input(job, &origin)
                    : fail(FARO_E_ARGUMENT, "an input's name, descriptor or function is missing"));
}

faro_status faro_job_add_input(faro_job *job, const char *path)
{
    return add_input(job, (struct operand_origin){.name = path, .fd = -1}, true);
}

faro_status faro_job_add_input_fd(faro_job *job, int fd, const char *name)
{
    return add_input(job, (struct operand_origin){.name = name, .fd = fd}, fd >= 0);
}

faro_status faro_job_add_input_fn(faro_job *job, faro_read_fn *read, void *context,
                                  const char *name)
{
    return add_input(job, (struct operand_origin){name, -1, read, .context = context}, read);
}

faro_status faro_job_add_input_arrow(faro_job *job, struct ArrowArrayStream *stream,
                                     const char *name)
{
    faro_status status =
        CALL(job, check_new(job)
                      ?: stream && stream->release && name
                         ? job_add_stream(job, stream, name)
                         : fail(FARO_E_ARGUMENT, "an input's name or stream is missing, or the "
                                                 "stream has been released"));
    if (stream)
        ARROW_RELEASE(stream);
    return status;
}

faro_status faro_job_set_output_fd(faro_job *job, int fd)
{
    TRY(CALL(job, check_new(job)
                      ?: fd < 0 ? fail(FARO_E_ARGUMENT, "%d is not a descriptor", fd)
                                : FARO_OK));
    job->request->operation.output.fd = fd;
    return FARO_OK;
}

faro_status faro_job_on_warning(faro_job *job, faro_warning_fn *warn, void *context)
{
    TRY(CALL(job, check_new(job)));
    job->job.warn = warn;
    job->job.warn_context = context;
    return FARO_OK;
}

/* A job that can no longer start gives its memory back to the engine at once. */
static faro_status end_if_unable_to_start(faro_job *job, faro_status status)
{
    if (status && job->stage < JOB_RUNNING)
        job_stop(job);
    return status;
}

/* It is not the job's failure, since the stream may be in use on another thread. */
static faro_status check_not_arrow(const faro_job *job)
{
    return job->schema.release
               ? fail(FARO_E_ARGUMENT, "the job's result is an Arrow stream already")
               : FARO_OK;
}

faro_status faro_job_run(faro_job *job)
{
    TRY(check_not_arrow(job));
    return end_if_unable_to_start(job, CALL(job, job_run(job)));
}

faro_status faro_job_next(faro_job *job, faro_bytes *records, size_t capacity, size_t *count)
{
    *count = 0;
    TRY(check_not_arrow(job));
    faro_status status = CALL(job, capacity ? job_next(job, records, capacity, count)
                                            : fail(FARO_E_ARGUMENT, "`capacity` is 0"));
    if (status)
        job_stop(job);
    return status;
}

static int errno_of(faro_status status)
{
    static const int numbers[] = {
        [FARO_E_ARGUMENT] = EINVAL, [FARO_E_INPUT] = EINVAL,    [FARO_E_LIMIT] = EINVAL,
        [FARO_E_MEMORY] = ENOMEM,   [FARO_E_NO_SPACE] = ENOSPC, [FARO_E_CANCELLED] = ECANCELED};
    return !status ? 0 : status < COUNT_OF(numbers) && numbers[status] ? numbers[status] : EIO;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    faro_job *job = stream->private_data;
    return errno_of(failure_keep(&job->failure, arrow_schema_copy(&job->schema, out)));
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    faro_job *job = stream->private_data;
    out->release = NULL;
    faro_status status = CALL(job, job_next_batch(job, out));
    if (status)
        job_stop(job);
    return errno_of(status);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const faro_job *job = stream->private_data;
    return job->failure.status ? job->failure.message : NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    job_stop(stream->private_data);
    job_destroy(stream->private_data);
    stream->release = NULL;
}

faro_status faro_job_output_arrow(faro_job *job, struct ArrowArrayStream *out)
{
    *out = (struct ArrowArrayStream){0};
    TRY(check_not_arrow(job));
    TRY(end_if_unable_to_start(job, CALL(job, job_plan_arrow(job))));
    if (!job->gives_arrow) /* the job does not keep this refusal, and can give records */
        return WITH_OPTION_NAMES(typed_output_require(job->request));
    job->holders++;
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, job};
    return FARO_OK;
}

faro_bytes faro_job_header(const faro_job *job)
{
    return (faro_bytes){job->iterator.header.data, job->iterator.header_bytes};
}

faro_status faro_job_progress(const faro_job *job, faro_progress *progress)
{
    const struct stats *stats = &job->job.stats;
    faro_progress now = {0,
                         stats->phase,
                         stats->done_bytes,
                         stats->total_bytes,
                         stats->records_in,
                         stats->records_out};
    return sized_write(progress, &now, sizeof now);
}

void faro_job_cancel(faro_job *job)
{
    job->job.cancelled = true;
}

faro_status faro_job_report(faro_job *job, faro_report which, const char **json)
{
    *json = NULL;
    TRY(which == FARO_REPORT_PLAN ? failure_raise(&job->failure) : FARO_OK);
    if (which == FARO_REPORT_PLAN && job->stage < JOB_RUNNING) {
        job->stage = JOB_PLANNED;
        TRY(end_if_unable_to_start(job, CALL(job, job_plan(job))));
    } else if (which != FARO_REPORT_STATISTICS || job->stage != JOB_ENDED || !job->job.engine) {
        return fail(FARO_E_ARGUMENT,
                    "a job has a plan before it starts, and statistics after it ends");
    }
    json_t *report = which == FARO_REPORT_PLAN ? report_plan(job) : report_statistics(job);
    free(job->report);
    *json = job->report = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    json_decref(report);
    return *json ? FARO_OK : fail_memory();
}

void faro_job_destroy(faro_job *job)
{
    if (job)
        job_destroy(job);
}
