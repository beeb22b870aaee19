#include "faults/run.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS_MAX 40

/* The whole file is in the pipe before the program starts. */
static int filled_pipe(const char *path)
{
    size_t size = 0;
    char *data = path ? read_file(path, &size) : NULL;
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0);
    cr_assert(!size || (fcntl(ends[1], F_SETPIPE_SZ, (int)size) >= 0 &&
                        write(ends[1], data, size) == (ssize_t)size));
    close(ends[1]);
    free(data);
    return ends[0];
}

struct run run_start(const char *program, const char *arguments, const char *input, bool to_pipe,
                     struct fault fault)
{
    char plan[64], *text = strdup(arguments), *rest = text, *words[WORDS_MAX] = {(char *)program};
    for (unsigned count = 1; rest && count < WORDS_MAX - 1; count++)
        words[count] = strsep(&rest, " ");
    snprintf(plan, sizeof plan, "%d %llu %d", fault.kind, (unsigned long long)fault.nth,
             fault.lasting);
    setenv("FARO_FAULT", plan, 1);

    int out[2];
    if (to_pipe)
        cr_assert(pipe2(out, O_CLOEXEC) == 0);
    else
        out[0] = out[1] = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    struct run run = {.out_fd = out[0],
                      .err_fd = memfd_create("err", MFD_CLOEXEC),
                      .report_fd = memfd_create("report", MFD_CLOEXEC)};
    int given[] = {filled_pipe(input), out[1], run.err_fd, [FAULT_REPORT_FD] = run.report_fd};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= FAULT_REPORT_FD; fd++)
        cr_assert(posix_spawn_file_actions_adddup2(&actions, given[fd], fd) == 0);
    cr_assert(posix_spawnp(&run.pid, program, &actions, NULL, words, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(given[STDIN_FILENO]);
    if (to_pipe)
        close(out[1]);
    free(text);
    return run;
}

/* Reads a pipe to its end, or a file from its start, and closes it. */
static char *drain(int fd, size_t *size)
{
    char *data, buffer[64 * KIB];
    FILE *stream = open_memstream(&data, size);
    lseek(fd, 0, SEEK_SET);
    for (ssize_t got; (got = read(fd, buffer, sizeof buffer)) > 0;)
        fwrite(buffer, 1, got, stream);
    fclose(stream);
    close(fd);
    return data;
}

void run_finish(struct run *run)
{
    bool piped = fcntl(run->out_fd, F_GETPIPE_SZ) > 0;
    if (piped)
        run->out = drain(run->out_fd, &run->out_size);
    int status;
    cr_assert(waitpid(run->pid, &status, 0) == run->pid);
    run->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (!piped)
        run->out = drain(run->out_fd, &run->out_size);
    run->err = drain(run->err_fd, &(size_t){0});
    run->reported = pread(run->report_fd, &run->report, sizeof run->report, 0) > 0;
    close(run->report_fd);
}

void run_free(struct run *run)
{
    free(run->out);
    free(run->err);
}
