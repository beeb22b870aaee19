#include "ops/mapreduce/command.h"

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
/* Waits for what poll() cannot see start this short, and grow. */
#define FIRST_WAIT_NS 50000
#define LONGEST_WAIT_NS (CANCEL_CHECK_MS * (SECOND_NS / 1000))
/* How long a command that has closed its input has to end, and so to explain itself. */
#define GRACE_NS SECOND_NS

static const char *const role_names[ROLES] = {"mapper", "combiner", "reducer"};

static size_t buffer_bytes(const struct command *command)
{
    return CLAMP(mapreduce_worker_bytes(command->mapreduce) / 64, 16 * KIB, BUFFER_BYTES_MAX);
}

/* Hadoop gives each of its settings under an old and a new name. */
static faro_status start_process(struct command *command, uint32_t number, const char *input_name)
{
    const struct mapreduce *mapreduce = command->mapreduce;
    bool reduces = command->role == ROLE_REDUCER;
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
        .command = mapreduce->commands[command->role],
        .variables = variables,
        .variable_count = COUNT_OF(variables),
        .cores = &mapreduce->cores,
        .pipe_bytes = CLAMP(ALL_PIPES_BYTES / 2 / mapreduce->job->workers, 64 * KIB, MIB),
    };
    return process_start(&command->process, &options);
}

faro_status command_start(struct command *command, uint32_t number, const char *input_name)
{
    struct mapreduce *mapreduce = command->mapreduce;
    if (command->role == ROLE_REDUCER)
        text_print(command->task, sizeof command->task, " on partition %" PRIu32, number);
    else if (input_name)
        text_print(command->task, sizeof command->task, " on %s", input_name);
    command->log = (struct error_log){
        .job = mapreduce->job, .counters = &mapreduce->counters, .name = role_names[command->role]};
    TRY(worker_check(command->worker));
    TRY(region_reserve(&command->input, mapreduce->job->budget, buffer_bytes(command)));
    faro_status status = start_process(command, number, input_name);
    return status ? command_blame(command, status) : FARO_OK;
}

void command_close(struct command *command)
{
    process_close(&command->process);
    region_free(&command->input);
    region_free(&command->output);
}

static struct short_text quoted_command(const struct command *command)
{
    return quoted_text(bytes_of_string(command->mapreduce->commands[command->role]));
}

faro_status command_blame(const struct command *command, faro_status status)
{
    return fail_at(status, "the %s %s%s", role_names[command->role], quoted_command(command).text,
                   command->task);
}

static faro_status read_errors(struct command *command, size_t *done)
{
    uint8_t buffer[16 * KIB];
    TRY(process_read(&command->process.errors, buffer, sizeof buffer, done));
    error_log_add(&command->log, (struct bytes){buffer, *done});
    return FARO_OK;
}

/* Takes what the pipe holds, but does not go on for as long as a stray child writes to it. */
static faro_status read_last_errors(struct command *command)
{
    size_t done = 1;
    for (size_t total = 0; done && total < MIB; total += done)
        TRY(read_errors(command, &done));
    error_log_end(&command->log);
    return FARO_OK;
}

static faro_status report_failure(struct command *command, struct process_exit exit)
{
    char cause[96] = "stopped reading before the end of its input";
    if (exit.signal)
        text_print(cause, sizeof cause, "was killed by signal %d (%s)", exit.signal,
                   sigdescr_np(exit.signal) ?: "unknown");
    else if (exit.status)
        text_print(cause, sizeof cause, "exited with status %d", exit.status);
    TRY(read_last_errors(command));
    return fail(FARO_E_IO, "the %s %s%s %s%s%s", role_names[command->role],
                quoted_command(command).text, command->task, cause,
                command->log.tail_bytes ? "; its standard error ended with:" : "",
                command->log.tail);
}

/* Hands on the first `size` bytes of the output, and keeps the rest. */
static faro_status hand_on(struct command *command, size_t size)
{
    uint8_t *data = command->output.data;
    command->ends_in_mid_line = data[size - 1] != '\n';
    TRY(command->take_output(command->context, data, size));
    memmove(data, data + size, command->output_bytes -= size);
    if (command->output_bytes < buffer_bytes(command) / 2)
        region_shrink(&command->output, buffer_bytes(command));
    return FARO_OK;
}

static faro_status read_output(struct command *command, size_t *done)
{
    const struct job *job = command->mapreduce->job;
    struct region *output = &command->output;
    size_t held = command->output_bytes, usual = buffer_bytes(command);
    if (held > job->record_limit_bytes)
        return command_blame(command, engine_refuse_record(job->engine));
    if (held + usual / 2 > output->size)
        TRY(region_reserve(output, job->budget, held + held / 8 + usual));
    TRY(process_read(&command->process.output, output->data + held, output->size - held, done));
    command->output_bytes += *done;
    if (!*done)
        return FARO_OK;
    if (command->role == ROLE_REDUCER)
        return hand_on(command, *done);
    const uint8_t *last = memrchr(output->data + held, '\n', *done);
    return last ? hand_on(command, last + 1 - output->data) : FARO_OK;
}

/* Takes what has arrived, up to a pipeful, and adds its size to *moved. */
static faro_status read_streams(struct command *command, size_t *moved)
{
    size_t done, total = 0;
    do {
        TRY(read_output(command, &done));
        total += done;
    } while (done >= buffer_bytes(command) / 2 && total < command->process.pipe_bytes);
    TRY(read_errors(command, &done));
    *moved += total + done;
    return worker_check(command->worker);
}

/*
 * Scripts read and write a few KiB at a time, and to wake for each would cost more than the shuffle
 * itself. So while data flows we pause, deaf to it, and only ask to be woken once it has stopped.
 * Fails if the shell has, since its children may keep the pipes open.
 */
static faro_status await_command(struct command *command, size_t moved, bool would_write,
                                 uint64_t timeout_ns)
{
    const struct process *process = &command->process;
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
    profiler_resume(command->role == ROLE_REDUCER ? WAIT_OUTPUT : WAIT_INPUT, NULL);
    struct process_exit exit;
    TRY(process_poll_exit(process, &exit));
    return exit.status || exit.signal ? report_failure(command, exit) : FARO_OK;
}

/* One step of a wait for the command to read or to end. *wait_ns starts as 0. */
static faro_status read_or_await(struct command *command, uint64_t *wait_ns)
{
    size_t moved = 0;
    bool was_open = command->process.output >= 0;
    TRY(read_streams(command, &moved));
    if (was_open && command->process.output < 0)
        *wait_ns = 0;
    *wait_ns = CLAMP(*wait_ns + *wait_ns / 2, FIRST_WAIT_NS, LONGEST_WAIT_NS);
    return await_command(command, moved, false, *wait_ns);
}

static faro_status report_unread_input(struct command *command)
{
    struct process_exit exit = {0};
    uint64_t wait_ns = 0, deadline_ns = machine_now_ns() + GRACE_NS;
    while (!exit.has_ended && machine_now_ns() < deadline_ns) {
        TRY(read_or_await(command, &wait_ns));
        TRY(process_poll_exit(&command->process, &exit));
    }
    return report_failure(command, exit);
}

static faro_status send_bytes(struct command *command, struct bytes bytes)
{
    while (bytes.size) {
        size_t moved;
        bool is_broken;
        TRY(process_write(&command->process, bytes, &moved, &is_broken));
        if (is_broken)
            return report_unread_input(command);
        bytes = (struct bytes){bytes.data + moved, bytes.size - moved};
        TRY(read_streams(command, &moved));
        if (bytes.size)
            TRY(await_command(command, moved, true, LONGEST_WAIT_NS));
    }
    return FARO_OK;
}

static faro_status flush_input(struct command *command)
{
    struct bytes waiting = {command->input.data, command->input_bytes};
    command->input_bytes = 0;
    return send_bytes(command, waiting);
}

static faro_status write_part(struct command *command, struct bytes part)
{
    if (part.size > command->input.size - command->input_bytes)
        TRY(flush_input(command));
    if (part.size > command->input.size)
        return send_bytes(command, part);
    if (part.size)
        memcpy(command->input.data + command->input_bytes, part.data, part.size);
    command->input_bytes += part.size;
    return FARO_OK;
}

faro_status command_write(struct command *command, struct bytes head, struct bytes tail)
{
    return write_part(command, head) ?: write_part(command, tail);
}

/* Once the pipe is closed, there is no telling whether the command has read what it holds. */
static faro_status end_input(struct command *command)
{
    TRY(flush_input(command));
    for (uint64_t wait_ns = 0;;) {
        size_t unread_bytes;
        bool is_broken;
        TRY(process_unread(&command->process, &unread_bytes, &is_broken));
        if (!unread_bytes)
            break;
        if (is_broken)
            return report_unread_input(command);
        TRY(read_or_await(command, &wait_ns));
    }
    process_end_input(&command->process);
    return FARO_OK;
}

faro_status command_finish(struct command *command)
{
    struct process_exit exit = {0};
    TRY(end_input(command));
    for (uint64_t wait_ns = 0; !exit.has_ended || command->process.output >= 0;) {
        TRY(read_or_await(command, &wait_ns));
        TRY(process_poll_exit(&command->process, &exit));
    }
    if (exit.status || exit.signal)
        return report_failure(command, exit);
    TRY(read_last_errors(command));
    process_close(&command->process);
    if (!command->output_bytes && !command->ends_in_mid_line)
        return FARO_OK;
    /* The read that found the end has left room. */
    command->output.data[command->output_bytes++] = '\n';
    return hand_on(command, command->output_bytes);
}
