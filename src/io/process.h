/*
 * A shell command with a pipe on each standard stream, in a process group of its own.
 *
 * It inherits the environment and the working directory, and nothing else: no descriptor, blocked
 * or ignored signal, or binding to a core. Its group is killed when it is closed, and also when
 * this process dies in any way. Nothing here blocks but process_close(), and no SIGPIPE is raised.
 *
 *     process_start(); { write | read | poll the descriptors }; process_close()
 */
#ifndef IO_PROCESS_H
#define IO_PROCESS_H

#include <sched.h>
#include <sys/types.h>

#include "base/status.h"

/* The most that one process takes, while it starts. */
#define PROCESS_DESCRIPTORS 8

struct process_variable {
    const char *name;
    const char *value; /* NULL takes it out of the environment */
};

struct process_options {
    const char *command;
    const struct process_variable *variables;
    size_t variable_count;
    const cpu_set_t *cores;
    size_t pipe_bytes; /* the size to ask for, for standard input and output */
};

/* All zeroes is one that has been closed. */
struct process {
    pid_t id;
    int input, output, errors; /* our ends; -1 once closed */
    size_t pipe_bytes;         /* the lesser of what input and output hold */
    int kill_pipe[2];
};

struct process_exit {
    bool has_ended;
    int status, signal; /* both 0 for success */
};

/* Fails if this process could not learn how its children end. */
faro_status process_check_support(void);

/* Leaves nothing to close if it fails. */
faro_status process_start(struct process *process, const struct process_options *options);
/* Kills what is left of its group. May be repeated. */
void process_close(struct process *process);

/* Writes what fits in the pipe. *is_broken says that nothing will ever read it. */
faro_status process_write(struct process *process, struct bytes bytes, size_t *done,
                          bool *is_broken);
/* Sets *bytes to how much of its input is still in the pipe. */
faro_status process_unread(const struct process *process, size_t *bytes, bool *is_broken);
/* Reads what has arrived on `output` or `errors`, and closes that descriptor at its end. */
faro_status process_read(int *fd, void *data, size_t size, size_t *done);
void process_end_input(struct process *process);

/* Whether the shell has ended, and how. */
faro_status process_poll_exit(const struct process *process, struct process_exit *exit);

#endif
