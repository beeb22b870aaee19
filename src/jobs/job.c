#include "jobs/job.h"

#include <stdlib.h>
#include <unistd.h>

#include "format/arrow/schema_export.h"
#include "jobs/disk_space.h"
#include "jobs/output_options.h"
#include "jobs/resume_settings.h"
#include "jobs/typed_output.h"
#include "sink/arrow_sink.h"
#include "sink/dataset_sink.h"
#include "sink/file_sink.h"
#include "sink/files_sink.h"
#include "sink/output_name.h"
#include "sink/parquet_sink.h"

struct input_stream {
    struct ArrowArrayStream stream;
    struct input_stream *next;
};

faro_status job_create(struct faro_engine *engine, const struct job_type *type,
                       struct faro_job **created)
{
    struct faro_job *handle = calloc(1, sizeof *handle + type->request_bytes);
    if (!(*created = handle))
        return fail_memory();
    handle->type = type;
    handle->holders = 1;
    handle->shared_engine = engine;
    struct job_request *request = handle->request = (struct job_request *)(handle + 1);
    request->operation = (struct operation){
        .job = &handle->job,
        .state = (char *)request + type->state_offset,
        .output = {.fd = -1, .inputs = request->operation.inputs},
    };
    return FARO_OK;
}

faro_status job_set_option(struct faro_job *handle, const struct option_spec *option,
                           const char *text)
{
    struct job_request *request = handle->request;
    struct given_option *given =
        reallocarray(request->given, request->given_count + 1, sizeof *given);
    if (!given)
        return fail_memory();
    request->given = given;
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return fail_memory();
    given[request->given_count++] = (struct given_option){option, copy};
    return option_set(option, request, copy);
}

faro_status job_add_input(struct faro_job *handle, const struct operand_origin *origin)
{
    struct operand_list *operands = handle->request->operands;
    return operand_list_add(&operands[handle->type->has_two_inputs && operands->count], origin);
}

faro_status job_add_stream(struct faro_job *handle, struct ArrowArrayStream *stream,
                           const char *name)
{
    struct input_stream *moved = malloc(sizeof *moved);
    if (!moved) {
        ARROW_RELEASE(stream);
        return fail_memory();
    }
    *moved = (struct input_stream){*stream, handle->streams};
    handle->streams = moved;
    stream->release = NULL;
    return job_add_input(handle, &(struct operand_origin){name, -1, .stream = &moved->stream});
}

static faro_status open_own_engine(struct faro_job *handle, struct faro_engine **engine)
{
    const struct job_request *request = handle->request;
    struct engine_options options = {
        .memory_bytes = request->memory_bytes,
        .workers = MIN(request->workers, UINT_MAX),
        .local_dirs = request->local_dirs.items,
        .local_dir_count = request->local_dirs.count,
        .io = request->io,
        .direct = request->direct,
        .spill_codec = request->codec,
        .whole_process = handle->whole_process,
        .warn = handle->job.warn,
        .warn_context = handle->job.warn_context,
    };
    return engine_open(&options, engine);
}

/* A pipe or a device waits for whoever is at its other end, and that may be another job. */
static bool may_wait_on(const char *path)
{
    struct stat file;
    return path && stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

/* Whether it can end without help from its caller or another job. A piped input clears this. */
static bool ends_unaided(const struct faro_job *handle)
{
    const struct job_request *request = handle->request;
    const struct text_list *outputs = &request->operation.output.paths;
    return handle->stage == JOB_RUNNING && outputs->count && !may_wait_on(*outputs->items) &&
           !may_wait_on(request->reading->rejects) && !request->files0_from;
}

faro_status job_open_context(struct faro_job *handle)
{
    const struct job_request *request = handle->request;
    struct job *job = &handle->job;
    struct faro_engine *engine = handle->shared_engine;
    if (job->engine)
        return FARO_OK;
    if (!engine)
        TRY(open_own_engine(handle, &engine));
    else if (request->local_dirs.count || request->io || request->direct)
        return fail(FARO_E_ARGUMENT, "{temporary-directory}, {io} and {direct} are the engine's; "
                                     "set them there, or give the job no engine");
    job_open(job, engine, NULL, NULL);
    job->owns_engine = !handle->shared_engine;
    if (job->owns_engine)
        return FARO_OK;
    job->workers = MIN(job->workers, request->workers ?: UINT_MAX);
    job->spills.codec = request->codec ?: job->spills.codec;
    job->lease.ends_unaided = ends_unaided(handle);
    return job_lease_memory(job, request->memory_bytes);
}

static faro_status list_operands(struct faro_job *handle)
{
    struct job_request *request = handle->request;
    if (request->files0_from && request->operands->count)
        return fail(FARO_E_ARGUMENT, "extra operand '%s': {files0-from} names all the inputs",
                    request->operands->first_name);
    if (request->files0_from)
        return operand_list_read(request->operands, &handle->job, request->files0_from);
    return request->operands->count ? FARO_OK : fail(FARO_E_ARGUMENT, "the job has no input");
}

static faro_status open_inputs(struct faro_job *handle)
{
    struct job_request *request = handle->request;
    struct operation *operation = &request->operation;
    request->reading->output = output_name_of(&operation->output);
    TRY(output_check_name(request->reading->output));
    TRY(output_plan_check(&request->output_plan));
    for (int i = 0; i <= handle->type->has_two_inputs; i++) {
        TRY(spooled_set_job(&request->operands[i].items, &handle->job));
        TRY(input_open(&handle->job, &request->operands[i], &request->reading[i],
                       &operation->inputs[i]));
    }
    return FARO_OK;
}

static void plan_a_copy(struct operation *operation)
{
    const struct input *input = operation->inputs[0];
    struct schema *schema = &operation->output.schema;
    operation->plan.input_bytes = operation->plan.held_bytes = input->size_bytes;
    operation->plan.writes_every_record = true;
    operation->output.expected_bytes = input->size_bytes;
    schema->layout = LAYOUT_FILES;
    schema->partitioning.count = operation->output.shards;
    schema->format = input->format;
    schema->header = input->preamble;
    schema->names = input->header;
}

static faro_status load_rules(struct faro_job *handle)
{
    struct key_rules *rules = handle->request->reading->rules = &handle->request->rules;
    struct job *job = &handle->job;
    TRY(key_rules_load(rules, job->budget, job->engine->window_limit_bytes / 2));
    if (key_rules_bytes(rules))
        job_set_aside(job, key_rules_bytes(rules));
    return FARO_OK;
}

faro_status job_plan(struct faro_job *handle)
{
    struct job_request *request = handle->request;
    struct operation *operation = &request->operation;
    if (operation->inputs[0])
        return FARO_OK;
    TRY(job_open_context(handle));
    TRY(list_operands(handle));
    operation->resumable = request->resume_dir != NULL;
    request->reading->select = handle->type->makes_rows ? NULL : request->output_plan.select;
    /* Without {by}, the key may be the whole record. */
    request->reading->reads_only_columns = request->reading->select && request->reading->by;
    TRY(load_rules(handle));
    TRY(handle->type->configure(request));
    TRY(output_options_check(handle->type, operation));
    if (!request->seed_given && getentropy(&operation->seed, sizeof operation->seed) != 0)
        return fail_errno("cannot get a random seed");
    TRY(open_inputs(handle));
    if (handle->type->bind_inputs)
        TRY(handle->type->bind_inputs(request));
    plan_a_copy(operation);
    TRY(handle->type->methods->plan(operation));
    TRY(key_rules_check_used(&request->rules));
    handle->gives_arrow &= operation->output.schema.format.kind == FORMAT_TYPED;
    if (handle->gives_arrow)
        TRY(typed_output_require(request));
    TRY(output_plan_open(&request->output_plan, operation, request->reading->output));
    if (operation->output.schema.format.kind == FORMAT_TYPED)
        TRY(typed_output_check(request, handle->gives_arrow));
    TRY(output_options_check_plan(&operation->output));
    return output_check_format(request->reading->output, &operation->output);
}

static faro_status open_resume(struct faro_job *handle)
{
    struct operation *operation = &handle->request->operation;
    struct packer settings = {.budget = handle->job.budget};
    resume_settings_pack(handle->type, handle->request, &settings);
    faro_status status = settings.status
                             ?: resume_open(operation, handle->request->resume_dir,
                                            packed_bytes(&settings), &handle->resume);
    region_free(&settings.space);
    return status;
}

static faro_status open_sink(struct faro_job *handle)
{
    struct operation *operation = &handle->request->operation;
    struct sink_options *output = &operation->output;
    if (output->is_dataset)
        return (output->schema.layout == LAYOUT_MAPS ? dataset_sink_open : files_sink_open)(
            &handle->job, output, &operation->sink);
    if (handle->gives_arrow)
        return arrow_sink_open(&handle->job, output, &handle->fields, handle->iterator.team,
                               &operation->sink);
    if (handle->iterates)
        return iterator_sink_open(&handle->job, output, &handle->iterator, &operation->sink);
    if (!output->paths.count && output->fd < 0)
        return fail(FARO_E_ARGUMENT,
                    "the job has no output; set {output} or a descriptor, or call faro_job_next()");
    return file_sink_open(&handle->job, output, &operation->sink);
}

static faro_status run_operator(struct faro_job *handle)
{
    struct operation *operation = &handle->request->operation;
    if (operation->resumable)
        TRY(open_resume(handle));
    if (resume_is_finished(handle->resume)) {
        /* Opening a dataset clears what an attempt that was killed has left beside it. */
        operation->output.force = true;
        return operation->output.is_dataset
                   ? dataset_sink_open(&handle->job, &operation->output, &operation->sink)
                   : FARO_OK;
    }
    TRY(disk_space_check(operation));
    if (!operation->plan.writes_nothing)
        TRY(open_sink(handle));
    if (operation->sink && operation->output.schema.format.kind == FORMAT_TYPED &&
        operation->output.schema.layout != LAYOUT_MAPS && !handle->iterates)
        TRY(parquet_sink_open(&operation->sink));
    TRY(handle->type->methods->run(operation));
    for (int i = 0; i <= handle->type->has_two_inputs; i++)
        TRY(input_finish(operation->inputs[i]));
    output_plan_warn(&handle->request->output_plan, &handle->job);
    TRY(job_check(&handle->job));
    return operation->sink ? sink_commit(operation->sink) : FARO_OK;
}

/* Frees all that the work held, so that other jobs can have its memory. May be repeated. */
static void release(struct faro_job *handle)
{
    struct operation *operation = &handle->request->operation;
    const struct operator_methods *methods = handle->type->methods;
    if (handle->released)
        return;
    handle->released = true;
    if (methods && methods->close)
        methods->close(operation);
    arrow_fields_close(&handle->fields);
    output_plan_close(&handle->request->output_plan);
    for (size_t i = 0; i < COUNT_OF(operation->inputs); i++) {
        input_close(operation->inputs[i]);
        operand_list_free(&handle->request->operands[i]);
    }
    key_rules_unload(&handle->request->rules);
    for (struct input_stream *moved; (moved = handle->streams); free(moved)) {
        handle->streams = moved->next;
        ARROW_RELEASE(&moved->stream);
    }
    if (handle->job.engine)
        lease_close(&handle->job.lease);
}

static faro_status run_to_end(struct faro_job *handle)
{
    uint64_t began_ns = machine_now_ns();
    faro_status status = job_plan(handle) ?: run_operator(handle);
    sink_close(handle->request->operation.sink);
    status = resume_close(handle->resume, status);
    stats_phase(&handle->job.stats, NULL, 0);
    release(handle);
    handle->elapsed_ns = machine_now_ns() - began_ns;
    return status;
}

static faro_status run_on_pool(struct worker *unused, void *handle)
{
    return run_to_end(handle);
}

/* On one of the engine's threads, where no signal of a failed write can reach the program. */
static faro_status start(struct faro_job *handle)
{
    handle->stage = JOB_RUNNING;
    TRY(job_open_context(handle));
    return team_start(&handle->job, 1, run_on_pool, handle, &handle->iterator.team);
}

static faro_status run_and_wait(struct faro_job *handle)
{
    TRY(start(handle));
    return team_join(&handle->iterator.team);
}

faro_status job_run(struct faro_job *handle)
{
    if (handle->stage >= JOB_RUNNING)
        return fail(FARO_E_ARGUMENT, "the job has already been started");
    faro_status status = handle->whole_process ? run_to_end(handle) : run_and_wait(handle);
    release(handle); /* in case its thread could not start */
    handle->stage = JOB_ENDED;
    return status;
}

faro_status job_next(struct faro_job *handle, faro_bytes *records, size_t capacity, size_t *count)
{
    const struct sink_options *output = &handle->request->operation.output;
    if (!handle->iterates) {
        if (handle->stage >= JOB_RUNNING || output->paths.count || output->fd >= 0)
            return fail(FARO_E_ARGUMENT, "the job has an output; its records cannot be taken too");
        handle->iterates = true;
        TRY(start(handle));
    }
    faro_status status = iterator_next(&handle->iterator, &handle->job, records, capacity, count);
    if (!status && !*count) {
        team_abandon(&handle->iterator.team);
        handle->stage = JOB_ENDED;
    }
    return status;
}

faro_status job_plan_arrow(struct faro_job *handle)
{
    struct job_request *request = handle->request;
    const struct sink_options *output = &request->operation.output;
    if (handle->stage != JOB_NEW)
        return fail(FARO_E_ARGUMENT, "the job has been planned or started; ask for Arrow first");
    if (output->paths.count || output->fd >= 0 || request->output_plan.format ||
        request->resume_dir)
        return fail(FARO_E_ARGUMENT, "a job that gives Arrow writes no file; drop {output}, "
                                     "{output-format} and {resume}");
    handle->gives_arrow = true;
    handle->stage = JOB_PLANNED;
    TRY(job_plan(handle));
    if (!handle->gives_arrow)
        return FARO_OK;
    TRY(arrow_fields_open(&handle->fields, output->schema.format.schema));
    return arrow_schema_export(&handle->fields, &handle->schema);
}

faro_status job_next_batch(struct faro_job *handle, struct ArrowArray *batch)
{
    batch->release = NULL;
    if (!handle->iterates) {
        handle->iterates = true;
        TRY(start(handle));
    }
    if (!handle->iterator.team)
        return FARO_OK;
    TRY(arrow_sink_next(handle->iterator.team, batch));
    if (!batch->release) {
        team_abandon(&handle->iterator.team);
        handle->stage = JOB_ENDED;
    }
    return FARO_OK;
}

void job_stop(struct faro_job *handle)
{
    handle->job.cancelled = true;
    team_abandon(&handle->iterator.team);
    release(handle);
    handle->stage = JOB_ENDED;
}

void job_destroy(struct faro_job *handle)
{
    struct job_request *request = handle->request;
    if (--handle->holders)
        return;
    job_stop(handle);
    ARROW_RELEASE(&handle->schema);
    iterator_free(&handle->iterator);
    job_close(&handle->job);
    if (!handle->shared_engine)
        engine_close(handle->job.engine);

    for (enum job_table table = 0; table < JOB_TABLES; table++)
        option_table_free(job_type_table(handle->type, table), request);
    free(request->operation.output.paths.items);
    for (size_t i = 0; i < request->given_count; i++)
        free(request->given[i].text);
    free(request->given);
    free(handle->report);
    free(handle);
}
