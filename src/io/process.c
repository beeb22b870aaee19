#include "io/process.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STREAMS 3

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

faro_status process_check_support(void)
{
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 &&
        (action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT))
        return fail(FARO_E_ARGUMENT, "this program ignores SIGCHLD, which would hide a command's "
                                     "failure; give that signal its default action");
    return FARO_OK;
}

static bool is_overridden(const char *entry, const struct process_options *options)
{
    struct bytes name = {(const uint8_t *)entry, strcspn(entry, "=")};
    for (size_t i = 0; i < options->variable_count; i++)
        if (bytes_equal(name, bytes_of_string(options->variables[i].name)))
            return true;
    return false;
}

/* One allocation: the list, and then the texts that are new. */
static const char **make_environment(const struct process_options *options)
{
    const struct process_variable *first = options->variables,
                                  *end = first + options->variable_count;
    size_t inherited = 0, text_bytes = 0;
    while (environ && environ[inherited])
        inherited++;
    for (const struct process_variable *own = first; own < end; own++)
        text_bytes += own->value ? strlen(own->name) + strlen(own->value) + 2 : 0;
    size_t slots = inherited + options->variable_count + 1;
    const char **list = calloc(1, slots * sizeof *list + text_bytes), **next = list;
    if (!list)
        return NULL;
    for (size_t i = 0; i < inherited; i++)
        if (!is_overridden(environ[i], options))
            *next++ = environ[i];
    char *text = (char *)(list + slots);
    for (const struct process_variable *own = first; own < end; own++) {
        if (!own->value)
            continue;
        *next++ = text;
        text = stpcpy(stpcpy(stpcpy(text, own->name), "="), own->value) + 1;
    }
    return list;
}

/* A child takes the cores of the thread that starts it, which may be pinned to one. */
static int spawn_unpinned(pid_t *id, const struct process_options *options,
                          const posix_spawn_file_actions_t *actions, const char **environment)
{
    const char *arguments[] = {"sh", "-c", "--", options->command, NULL};
    sigset_t all, none;
    memset(&all, 0xff, sizeof all); /* sigfillset() leaves out the C library's own signals */
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);
    cpu_set_t own;
    bool widened = sched_getaffinity(0, sizeof own, &own) == 0 &&
                   sched_setaffinity(0, sizeof own, options->cores) == 0;
    int error = posix_spawn(id, "/bin/sh", actions, &attributes, (char *const *)arguments,
                            (char *const *)environment);
    if (widened)
        sched_setaffinity(0, sizeof own, &own);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* This and the next two return 0 or an errno value. */
static int spawn(pid_t *id, const struct process_options *options, const int streams[STREAMS])
{
    const char **environment = make_environment(options);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = environment ? 0 : ENOMEM;
    for (int fd = 0; fd < STREAMS; fd++)
        error = error ?: posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    error = error ?: posix_spawn_file_actions_addclosefrom_np(&actions, STREAMS);
    error = error ?: spawn_unpinned(id, options, &actions, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return error;
}

static int open_pipe(bool we_write, int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0 ? 0 : errno;
}

static int spawn_with_pipes(struct process *process, const struct process_options *options)
{
    int *ours[STREAMS] = {&process->input, &process->output, &process->errors};
    int theirs[STREAMS] = {-1, -1, -1}, error = 0;
    for (int fd = 0; fd < STREAMS; fd++)
        error = error ?: open_pipe(fd == STDIN_FILENO, ours[fd], &theirs[fd]);
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO && !error; fd++) {
        fcntl(*ours[fd], F_SETPIPE_SZ, (int)options->pipe_bytes);
        int size = fcntl(*ours[fd], F_GETPIPE_SZ);
        process->pipe_bytes = MIN(process->pipe_bytes, (size_t)MAX(size, 1));
    }
    if (!error && pipe2(process->kill_pipe, O_CLOEXEC) != 0)
        error = errno;
    error = error ?: spawn(&process->id, options, theirs);
    for (int fd = 0; fd < STREAMS; fd++)
        close_fd(&theirs[fd]);
    return error;
}

/*
 * Makes the kernel kill the child's group when this process dies, in any way. We hold both ends of
 * a pipe that carries no data. When one end closes, the kernel sends a signal to the owner of the
 * other; here that is SIGKILL, to the group. PR_SET_PDEATHSIG would miss the grandchildren.
 */
static void arm_kill_pipe(const struct process *process)
{
    for (const int *end = process->kill_pipe; end < process->kill_pipe + 2; end++)
        if (fcntl(*end, F_SETOWN, -process->id) == 0 && fcntl(*end, F_SETSIG, SIGKILL) == 0)
            fcntl(*end, F_SETFL, O_ASYNC);
}

static void close_pipes(struct process *process)
{
    close_fd(&process->kill_pipe[0]);
    close_fd(&process->kill_pipe[1]);
    close_fd(&process->input);
    close_fd(&process->output);
    close_fd(&process->errors);
    process->id = 0;
}

faro_status process_start(struct process *process, const struct process_options *options)
{
    *process = (struct process){0, -1, -1, -1, SIZE_MAX, {-1, -1}};
    int error = spawn_with_pipes(process, options);
    if (error) {
        close_pipes(process);
        return fail_system(error, "cannot start /bin/sh");
    }
    arm_kill_pipe(process);
    return FARO_OK;
}

void process_close(struct process *process)
{
    if (!process->id)
        return;
    /* The process ID is ours to kill only until it is reaped, which the program may have done. */
    siginfo_t info;
    if (waitid(P_PID, process->id, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
        kill(-process->id, SIGKILL);
        kill(process->id, SIGKILL); /* it may have left its group */
        while (waitpid(process->id, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close_pipes(process);
}

faro_status process_write(struct process *process, struct bytes bytes, size_t *done,
                          bool *is_broken)
{
    sigset_t broken, before;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    ssize_t size = write(process->input, bytes.data, bytes.size);
    int error = size < 0 ? errno : 0;
    /* A write that is cut short may raise the signal too. */
    if (size != (ssize_t)bytes.size && error != EAGAIN)
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    *done = MAX(size, 0);
    *is_broken = error == EPIPE;
    if (error && error != EPIPE && error != EAGAIN && error != EINTR)
        return fail_system(error, "cannot write to a command");
    return FARO_OK;
}

faro_status process_unread(const struct process *process, size_t *bytes, bool *is_broken)
{
    /* In this order, or a command could read the rest and end in between. */
    struct pollfd input = {.fd = process->input};
    *is_broken = poll(&input, 1, 0) > 0;
    int size = 0;
    if (ioctl(process->input, FIONREAD, &size) != 0)
        return fail_errno("cannot look at a command's pipe");
    *bytes = (size_t)size;
    return FARO_OK;
}

faro_status process_read(int *fd, void *data, size_t size, size_t *done)
{
    *done = 0;
    if (*fd < 0)
        return FARO_OK;
    ssize_t got = read(*fd, data, size);
    if (got < 0 && errno != EAGAIN && errno != EINTR)
        return fail_errno("cannot read from a command");
    if (got == 0)
        close_fd(fd);
    *done = MAX(got, 0);
    return FARO_OK;
}

void process_end_input(struct process *process)
{
    close_fd(&process->input);
}

faro_status process_poll_exit(const struct process *process, struct process_exit *exit)
{
    siginfo_t info = {0};
    if (waitid(P_PID, process->id, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return fail_errno("cannot learn how a command ended");
    *exit = (struct process_exit){.has_ended = info.si_pid != 0};
    if (exit->has_ended)
        *(info.si_code == CLD_EXITED ? &exit->status : &exit->signal) = info.si_status;
    return FARO_OK;
}
