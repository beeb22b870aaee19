#include "ops/mapreduce/script.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "io/file.h"

/* The kernel gives one user 64 MiB for all pipes, and only tiny ones beyond that. */
#define ALL_PIPES_BYTES (8 * MIB)
/* Stays in the second-level cache. */
#define BUFFER_BYTES_MAX (256 * KIB)
/* A pause lasts as long as it takes to fill a pipe at this speed, which few commands reach. */
#define PAUSE_NS_PER_BYTE 2
/* poll() cannot see a command read its input or exit, so we check at intervals that grow. */
#define FIRST_WAIT_NS 50000
#define LONGEST_WAIT_NS (CANCEL_CHECK_MS * (SECOND_NS / 1000))
/* How long to wait for the exit status of a command that has closed its input. */
#define GRACE_NS SECOND_NS

static const char *const role_names[ROLES] = {"mapper", "combiner", "reducer"};

static size_t buffer_bytes(const struct script *script)
{
    return CLAMP(mapreduce_worker_bytes(script->mapreduce) / 64, 16 * KIB, BUFFER_BYTES_MAX);
}

/* Hadoop gives each of its settings under an old and a new name. */
static faro_status start_process(struct script *script, uint32_t number, const char *input_name)
{
    const struct mapreduce *mapreduce = script->mapreduce;
    bool reduces = script->role == ROLE_REDUCER;
    char task[16], count[24], id[48];
    snprintf(task, sizeof task, "%" PRIu32, number);
    snprintf(count, sizeof count, "%" PRIu64, mapreduce->partitions);
    snprintf(id, sizeof id, "task_faro_0001_%c_%06" PRIu32, reduces ? 'r' : 'm', number);
    const struct process_variable variables[] = {
        {"FARO_INPUT", input_name},
        {"FARO_PARTITION", reduces ? task : NULL},
        {"mapreduce_map_input_file", reduces ? NULL : input_name},
        {"map_input_file", reduces ? NULL : input_name},
        {"mapreduce_task_partition", task},
        {"mapred_task_partition", task},
        {"mapreduce_task_id", id},
        {"mapred_tip_id", id},
        {"mapreduce_task_ismap", reduces ? "false" : "true"},
        {"mapred_task_is_map", reduces ? "false" : "true"},
        {"mapreduce_job_reduces", count},
        {"mapred_reduce_tasks", count},
    };
    struct process_options options = {
        .command = mapreduce->commands[script->role],
        .variables = variables,
        .variable_count = COUNT_OF(variables),
        .cores = &mapreduce->cores,
        .pipe_bytes = CLAMP(ALL_PIPES_BYTES / 2 / mapreduce->job->workers, 64 * KIB, MIB),
    };
    return process_start(&script->process, &options);
}

faro_status script_start(struct script *script, uint32_t number, const char *input_name)
{
    struct mapreduce *mapreduce = script->mapreduce;
    if (script->role == ROLE_REDUCER)
        text_print(script->task, sizeof script->task, " on partition %" PRIu32, number);
    else if (input_name)
        text_print(script->task, sizeof script->task, " on %s", input_name);
    script->log = (struct error_log){
        .job = mapreduce->job, .counters = &mapreduce->counters, .name = role_names[script->role]};
    TRY(worker_check(script->worker));
    TRY(region_reserve(&script->input, mapreduce->job->budget, buffer_bytes(script)));
    faro_status status = start_process(script, number, input_name);
    return status ? script_blame(script, status) : FARO_OK;
}

void script_close(struct script *script)
{
    process_close(&script->process);
    region_free(&script->input);
    region_free(&script->output);
}

static struct short_text quoted_command(const struct script *script)
{
    return quoted_text(bytes_of_string(script->mapreduce->commands[script->role]));
}

faro_status script_blame(const struct script *script, faro_status status)
{
    return fail_at(status, "the %s %s%s", role_names[script->role], quoted_command(script).text,
                   script->task);
}

static faro_status read_errors(struct script *script, size_t *done)
{
    uint8_t buffer[16 * KIB];
    TRY(process_read(&script->process.errors, buffer, sizeof buffer, done));
    error_log_add(&script->log, (struct bytes){buffer, *done});
    return FARO_OK;
}

/* Takes what the pipe holds, but does not go on for as long as a stray child writes to it. */
static faro_status read_last_errors(struct script *script)
{
    size_t done = 1;
    for (size_t total = 0; done && total < MIB; total += done)
        TRY(read_errors(script, &done));
    error_log_end(&script->log);
    return FARO_OK;
}

static faro_status report_failure(struct script *script, struct process_exit exit)
{
    char cause[96] = "stopped reading before the end of its input";
    if (exit.signal)
        text_print(cause, sizeof cause, "was killed by signal %d (%s)", exit.signal,
                   sigdescr_np(exit.signal) ?: "unknown");
    else if (exit.status)
        text_print(cause, sizeof cause, "exited with status %d", exit.status);
    TRY(read_last_errors(script));
    return fail(FARO_E_IO, "the %s %s%s %s%s%s", role_names[script->role],
                quoted_command(script).text, script->task, cause,
                script->log.tail_bytes ? "; its standard error ended with:" : "", script->log.tail);
}

/* Passes the first `size` bytes of the output to `take_output`, and keeps the rest. */
static faro_status pass_output(struct script *script, size_t size)
{
    uint8_t *data = script->output.data;
    script->ends_in_mid_line = data[size - 1] != '\n';
    TRY(script->take_output(script->context, data, size));
    memmove(data, data + size, script->output_bytes -= size);
    if (script->output_bytes < buffer_bytes(script) / 2)
        region_shrink(&script->output, buffer_bytes(script));
    return FARO_OK;
}

/* Whether such a line on every worker would exceed the reserve. A combiner doubles the copies. */
static bool needs_turn(const struct script *script, size_t line_bytes)
{
    const struct mapreduce *mapreduce = script->mapreduce;
    size_t lines = (size_t)script->worker->count * (mapreduce->commands[ROLE_COMBINER] ? 2 : 1);
    return script->worker->count > 1 && lines * line_bytes > mapreduce->job->record_limit_bytes;
}

/* The command waits too, since nobody reads its output. The map phase ends the turn. */
static faro_status take_long_line_turn(const struct script *script)
{
    struct mapreduce *mapreduce = script->mapreduce;
    faro_status status = FARO_OK;
    pthread_mutex_lock(&mapreduce->mutex);
    while (!status && mapreduce->long_line_worker && mapreduce->long_line_worker != script->worker)
        status = worker_wait(script->worker, &mapreduce->long_line_done, &mapreduce->mutex);
    if (!status)
        mapreduce->long_line_worker = script->worker;
    pthread_mutex_unlock(&mapreduce->mutex);
    return status;
}

static faro_status read_output(struct script *script, size_t *done)
{
    const struct job *job = script->mapreduce->job;
    struct region *output = &script->output;
    size_t held = script->output_bytes, usual = buffer_bytes(script);
    if (held > job->record_limit_bytes)
        return script_blame(script, engine_refuse_record(job->engine));
    if (needs_turn(script, held))
        TRY(take_long_line_turn(script));
    if (held + usual / 2 > output->size)
        TRY(region_reserve(output, job->budget, held + held / 8 + usual));
    TRY(process_read(&script->process.output, output->data + held, output->size - held, done));
    script->output_bytes += *done;
    if (!*done)
        return FARO_OK;
    if (script->role == ROLE_REDUCER)
        return pass_output(script, *done);
    const uint8_t *last = memrchr(output->data + held, '\n', *done);
    return last ? pass_output(script, last + 1 - output->data) : FARO_OK;
}

/* Takes what has arrived, up to a pipeful, and adds its size to *moved. */
static faro_status read_streams(struct script *script, size_t *moved)
{
    size_t done, total = 0;
    do {
        TRY(read_output(script, &done));
        total += done;
    } while (done >= buffer_bytes(script) / 2 && total < script->process.pipe_bytes);
    TRY(read_errors(script, &done));
    *moved += total + done;
    return worker_check(script->worker);
}

/*
 * Scripts read and write a few KiB at a time, and waking up for each would cost more than the
 * shuffle itself. So while data flows we sleep for a fixed time, and we poll the pipes only once it
 * has stopped. Fails as soon as the shell has failed, since its children may keep the pipes open.
 */
static faro_status await_script(struct script *script, size_t moved, bool would_write,
                                uint64_t timeout_ns)
{
    const struct process *process = &script->process;
    bool pauses = moved && moved < process->pipe_bytes / 2;
    struct pollfd streams[] = {
        {would_write ? process->input : -1, pauses ? 0 : POLLOUT, 0},
        {process->output, pauses ? 0 : POLLIN, 0},
        {process->errors, POLLIN, 0},
    };
    if (pauses)
        timeout_ns = MIN(timeout_ns, process->pipe_bytes * PAUSE_NS_PER_BYTE);
    profiler_pause();
    ppoll(streams, COUNT_OF(streams), &(struct timespec){.tv_nsec = (long)timeout_ns}, NULL);
    profiler_resume(script->role == ROLE_REDUCER ? WAIT_OUTPUT : WAIT_INPUT, NULL);
    struct process_exit exit;
    TRY(process_poll_exit(process, &exit));
    return exit.status || exit.signal ? report_failure(script, exit) : FARO_OK;
}

/* One step of a wait for the command to read or to end. *wait_ns starts as 0. */
static faro_status read_or_await(struct script *script, uint64_t *wait_ns)
{
    size_t moved = 0;
    bool was_open = script->process.output >= 0;
    TRY(read_streams(script, &moved));
    if (was_open && script->process.output < 0)
        *wait_ns = 0;
    *wait_ns = CLAMP(*wait_ns + *wait_ns / 2, FIRST_WAIT_NS, LONGEST_WAIT_NS);
    return await_script(script, moved, false, *wait_ns);
}

static faro_status report_unread_input(struct script *script)
{
    struct process_exit exit = {0};
    uint64_t wait_ns = 0, deadline_ns = machine_now_ns() + GRACE_NS;
    while (!exit.has_ended && machine_now_ns() < deadline_ns) {
        TRY(read_or_await(script, &wait_ns));
        TRY(process_poll_exit(&script->process, &exit));
    }
    return report_failure(script, exit);
}

static faro_status send_bytes(struct script *script, struct bytes bytes)
{
    while (bytes.size) {
        size_t moved;
        bool is_broken;
        TRY(process_write(&script->process, bytes, &moved, &is_broken));
        if (is_broken)
            return report_unread_input(script);
        bytes = (struct bytes){bytes.data + moved, bytes.size - moved};
        TRY(read_streams(script, &moved));
        if (bytes.size)
            TRY(await_script(script, moved, true, LONGEST_WAIT_NS));
    }
    return FARO_OK;
}

static faro_status flush_input(struct script *script)
{
    struct bytes waiting = {script->input.data, script->input_bytes};
    script->input_bytes = 0;
    return send_bytes(script, waiting);
}

static faro_status write_part(struct script *script, struct bytes part)
{
    if (part.size > script->input.size - script->input_bytes)
        TRY(flush_input(script));
    if (part.size > script->input.size)
        return send_bytes(script, part);
    if (part.size)
        memcpy(script->input.data + script->input_bytes, part.data, part.size);
    script->input_bytes += part.size;
    return FARO_OK;
}

faro_status script_write(struct script *script, struct bytes head, struct bytes tail)
{
    return write_part(script, head) ?: write_part(script, tail);
}

/* Once the pipe is closed, there is no telling whether the command has read what it holds. */
static faro_status end_input(struct script *script)
{
    TRY(flush_input(script));
    for (uint64_t wait_ns = 0;;) {
        size_t unread_bytes;
        bool is_broken;
        TRY(process_unread(&script->process, &unread_bytes, &is_broken));
        if (!unread_bytes)
            break;
        if (is_broken)
            return report_unread_input(script);
        TRY(read_or_await(script, &wait_ns));
    }
    process_end_input(&script->process);
    return FARO_OK;
}

faro_status script_finish(struct script *script)
{
    struct process_exit exit = {0};
    TRY(end_input(script));
    for (uint64_t wait_ns = 0; !exit.has_ended || script->process.output >= 0;) {
        TRY(read_or_await(script, &wait_ns));
        TRY(process_poll_exit(&script->process, &exit));
    }
    if (exit.status || exit.signal)
        return report_failure(script, exit);
    TRY(read_last_errors(script));
    process_close(&script->process);
    if (!script->output_bytes && !script->ends_in_mid_line)
        return FARO_OK;
    /* The read that found the end has left room. */
    script->output.data[script->output_bytes++] = '\n';
    return pass_output(script, script->output_bytes);
}
