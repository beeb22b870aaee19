#include "stats_files.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "bottleneck.h"
#include "io/directory.h"
#include "io/file.h"
#include "jobs/report.h"

/* When it is refused memory, jansson leaves fields out and goes on. So refusals are noted. */
static _Atomic bool json_was_refused;

static void *json_allocate(size_t size)
{
    void *block = malloc(size);
    if (!block)
        json_was_refused = true;
    return block;
}

static bool empty_unless_shared(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && (!file_may_be_truncated(&file) || ftruncate(fd, 0) == 0);
}

static bool is_beneath(const char *path, const char *dir)
{
    char file[PATH_MAX], root[PATH_MAX];
    if (!realpath(path, file) || !realpath(dir, root))
        return false;
    size_t size = strlen(root);
    return strncmp(file, root, size) == 0 && file[size] == '/';
}

static bool is_input(const char *path, const struct text_list *operands)
{
    struct stat file, other;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    for (size_t i = 0; i < operands->count; i++)
        if (stat(operands->items[i], &other) == 0 &&
            (S_ISDIR(other.st_mode) ? is_beneath(path, operands->items[i])
                                    : same_file(&file, &other)))
            return true;
    return file_is_open_as(&file, STDIN_FILENO);
}

static faro_status open_trace(struct stats_files *files, const struct text_list *operands)
{
    const char *path = files->trace_path;
    if (is_input(path, operands))
        return fail(FARO_E_ARGUMENT, "--trace: %s is an input; name another file", path);
    int fd = file_open_to_append(path);
    if (fd >= 0 && empty_unless_shared(fd))
        return trace_begin(&files->trace, fd, &files->profiler);
    faro_status status = fail_errno("--trace: cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return status;
}

faro_status stats_files_begin(struct stats_files *files, const struct invocation *invocation)
{
    files->path = invocation->stats_path;
    files->trace_path = invocation->trace_path;
    if (files->path && is_input(files->path, &invocation->operands))
        return fail(FARO_E_ARGUMENT, "--stats: %s is an input; name another file", files->path);
    if (files->path && (files->fd = file_open_to_append(files->path)) < 0)
        return fail_errno("--stats: cannot write %s", files->path);
    faro_status status = files->trace_path ? open_trace(files, &invocation->operands) : FARO_OK;
    if (status && files->path)
        close(files->fd);
    if (!status && (files->path || files->trace_path))
        profiler_start(&files->profiler, files->trace_path ? trace_span : NULL, &files->trace);
    return status;
}

static faro_status write_report(const struct stats_files *files, const json_t *run)
{
    if (!empty_unless_shared(files->fd))
        return fail_errno("--stats: cannot write %s", files->path);
    char *text = json_dumps(run, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    if (!text || json_was_refused) {
        free(text);
        return fail_memory();
    }
    size_t size = strlen(text);
    text[size] = '\n';
    faro_status status = file_write(files->fd, files->path, text, size + 1, FILE_CURSOR);
    free(text);
    return status;
}

faro_status stats_files_end(struct stats_files *files, struct faro_job *handle)
{
    stats_phase(&handle->job.stats, NULL, 0);
    if (!files->path && !files->trace_path)
        return FARO_OK;
    profiler_stop(&files->profiler);
    struct failure failure = {0};
    if (files->trace_path)
        failure_keep(&failure, trace_end(&files->trace, files->trace_path, &handle->job));
    if (files->path) {
        json_set_alloc_funcs(json_allocate, free);
        handle->elapsed_ns = files->profiler.elapsed_ns;
        json_t *run = report_statistics(handle);
        bottleneck_describe(&handle->job, &files->profiler, run);
        failure_keep(&failure, write_report(files, run));
        json_decref(run);
        close(files->fd);
    }
    return failure_raise(&failure);
}
