#include "report.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/directory.h"
#include "io/file.h"
#include "limit.h"

static json_t *json_of_local_dirs(const struct scratch *scratch)
{
    json_t *dirs = json_array();
    for (unsigned dir = 0; dir < scratch_dir_count(scratch); dir++)
        json_array_append_new(
            dirs, json_pack("{so sI}", "path", json_of_text(scratch_dir_path(scratch, dir)),
                            "bytes_written", (json_int_t)scratch_dir_bytes_written(scratch, dir)));
    return dirs;
}

static json_t *json_of_run(const char *command, const struct faro_engine *engine, uint64_t ns)
{
    const struct stats *stats = &engine->stats;
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"records_in", stats->records_in},
        {"records_out", stats->records_out},
        {"records_rejected", stats->records_rejected},
        {"bytes_in", stats->bytes_in},
        {"bytes_out", stats->bytes_out},
        {"resumed_records", stats->resumed_records},
        {"resumed_bytes", stats->resumed_bytes},
        {"spills", stats->spills},
        {"spill_bytes", stats->spill_bytes},
        {"merge_passes", stats->merge_passes},
        {"memory_bytes", MIN(engine->memory_bytes, INT64_MAX)},
        {"peak_rss_bytes", machine_peak_rss_bytes()},
        {"workers", engine->workers},
    };
    json_t *run = json_pack("{ss}", "command", command);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(run, counts[i].name, json_integer((json_int_t)counts[i].value));
    json_object_set_new(run, "io_backend", json_string(io_backend_name(engine->backend)));
    json_object_set_new(run, "local_dirs", json_of_local_dirs(engine->scratch));
    json_object_set_new(run, "seconds", json_of_seconds(ns));

    json_t *phases = json_array(), *notes = json_object();
    for (unsigned i = 0; i < stats->phase_count; i++)
        json_array_append_new(phases, json_pack("{ss so}", "name", stats->phases[i].name, "seconds",
                                                json_of_seconds(stats->phases[i].elapsed_ns)));
    for (unsigned i = 0; i < stats->note_count; i++)
        json_object_set_new(notes, stats->notes[i].name, json_of_text(stats->notes[i].text));
    json_object_set_new(run, "phases", phases);
    json_object_set_new(run, "notes", notes);
    return run;
}

/* Whether `file` is also open as `fd`, as with --stats /dev/stderr. */
static bool is_open_as(const struct stat *file, int fd)
{
    struct stat other;
    return fstat(fd, &other) == 0 && same_file(file, &other);
}

static int open_to_append(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

static bool empty_unless_shared(int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return false;
    return !S_ISREG(file.st_mode) || is_open_as(&file, STDOUT_FILENO) ||
           is_open_as(&file, STDERR_FILENO) || ftruncate(fd, 0) == 0;
}

static bool is_input(const char *path, const struct text_list *operands)
{
    struct stat file, other;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    for (size_t i = 0; i < operands->count; i++)
        if (stat(operands->items[i], &other) == 0 && same_file(&file, &other))
            return true;
    return is_open_as(&file, STDIN_FILENO);
}

static faro_status open_trace(struct report *report, const struct text_list *operands)
{
    const char *path = report->trace_path;
    if (is_input(path, operands))
        return fail(FARO_E_ARGUMENT, "--trace: %s is an input; name another file", path);
    int fd = open_to_append(path);
    if (fd >= 0 && empty_unless_shared(fd))
        return trace_begin(&report->trace, fd, &report->watch);
    faro_status status = fail_errno("--trace: cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return status;
}

faro_status report_begin(struct report *report, const struct invocation *invocation)
{
    report->path = invocation->resources.stats_path;
    report->trace_path = invocation->resources.trace_path;
    if (report->path && is_input(report->path, &invocation->operands))
        return fail(FARO_E_ARGUMENT, "--stats: %s is an input; name another file", report->path);
    if (report->path && (report->fd = open_to_append(report->path)) < 0)
        return fail_errno("--stats: cannot write %s", report->path);
    faro_status status = report->trace_path ? open_trace(report, &invocation->operands) : FARO_OK;
    if (status && report->path)
        close(report->fd);
    if (!status && (report->path || report->trace_path))
        watch_start(&report->watch, report->trace_path ? trace_span : NULL, &report->trace);
    return status;
}

static faro_status write_report(const struct report *report, const json_t *run)
{
    if (!empty_unless_shared(report->fd))
        return fail_errno("--stats: cannot write %s", report->path);
    char *text = json_dumps(run, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    if (!text || json_was_refused()) {
        free(text);
        return fail_memory();
    }
    size_t size = strlen(text);
    text[size] = '\n';
    faro_status status = file_write(report->fd, report->path, text, size + 1, FILE_CURSOR);
    free(text);
    return status;
}

faro_status report_end(struct report *report, const char *command, struct faro_engine *engine)
{
    stats_phase(&engine->stats, NULL, 0);
    if (!report->path && !report->trace_path)
        return FARO_OK;
    watch_stop(&report->watch);
    struct failure failure = {0};
    if (report->trace_path)
        failure_keep(&failure, trace_end(&report->trace, report->trace_path, engine));
    if (report->path) {
        json_note_refusals();
        json_t *run = json_of_run(command, engine, report->watch.elapsed_ns);
        limit_describe(engine, &report->watch, run);
        failure_keep(&failure, write_report(report, run));
        json_decref(run);
        close(report->fd);
    }
    return failure_raise(&failure);
}
