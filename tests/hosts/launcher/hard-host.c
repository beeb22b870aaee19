/*
 * Runs a command on a host that is harder than this one.
 *
 *     hard-host [-r FEATURE]... [-k SIGNAL:CALL:MICROSECONDS] [-t FILE] -o REPORT COMMAND...
 *
 * -r refuses a feature, as a seccomp profile, an older kernel or a poorer file system would. -k
 * sends a signal so long after the command's threads have made so many system calls, a clock that
 * no load on the machine can upset. -t cuts FILE to half as the command first reads it. REPORT is
 * JSON: how many `calls` were made, how many `refused`, and how many were `flushes` of the page
 * cache.
 *
 * A seccomp filter hands the calls to this process, which can read its arguments and count. The
 * status is the command's, as a shell gives it, or NO_SECCOMP.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/directory.h"

#define NO_SECCOMP 77
#define TROUBLE 125
/* From Linux 6.6, and only a matter of speed. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, uint64_t)
#define WAKE_ON_SAME_CORE 1UL
#define RING_FLAGS_OF_5_6 (2 * IORING_SETUP_ATTACH_WQ - 1)

typedef bool call_test(const struct seccomp_notif *call);

static bool has_new_ring_flags(const struct seccomp_notif *call)
{
    struct io_uring_params asked = {0};
    struct iovec here = {&asked, sizeof asked};
    struct iovec there = {(void *)call->data.args[1], sizeof asked}; // NOLINT(*-no-int-to-ptr)
    process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0);
    return asked.flags & ~RING_FLAGS_OF_5_6;
}

static bool opens_direct(const struct seccomp_notif *call)
{
    return call->data.args[2] & O_DIRECT;
}

static bool sets_direct(const struct seccomp_notif *call)
{
    return call->data.args[1] == F_SETFL && call->data.args[2] & O_DIRECT;
}

static bool transfers_directly(const struct seccomp_notif *call)
{
    char path[64];
    unsigned flags = 0;
    snprintf(path, sizeof path, "/proc/%u/fdinfo/%d", call->pid, (int)call->data.args[0]);
    FILE *info = fopen(path, "r");
    if (!info)
        return false;
    bool direct = fscanf(info, "pos: %*s flags: %o", &flags) == 1 && flags & O_DIRECT;
    fclose(info);
    return direct;
}

static bool opens_nameless(const struct seccomp_notif *call)
{
    return (call->data.args[2] & O_TMPFILE) == O_TMPFILE;
}

static bool renames_with_flags(const struct seccomp_notif *call)
{
    return (unsigned)call->data.args[4];
}

static struct refusal {
    const char *feature;
    int call, error;
    call_test *applies; /* NULL: always */
    bool chosen;
} refusals[] = {
    {"ring", SYS_io_uring_setup, EPERM, NULL, false},
    {"ring-enter", SYS_io_uring_enter, EPERM, NULL, false},
    {"ring-register", SYS_io_uring_register, EPERM, NULL, false},
    {"ring-flags", SYS_io_uring_setup, EINVAL, has_new_ring_flags, false},
    {"direct", SYS_openat, EINVAL, opens_direct, false},
    {"direct", SYS_fcntl, EINVAL, sets_direct, false},
    {"direct-reads", SYS_pread64, EINVAL, transfers_directly, false},
    {"direct-writes", SYS_pwrite64, EINVAL, transfers_directly, false},
    {"tmpfile", SYS_openat, EOPNOTSUPP, opens_nameless, false},
    {"fallocate", SYS_fallocate, EOPNOTSUPP, NULL, false},
    {"links", SYS_linkat, EPERM, NULL, false},
    {"exchange", SYS_renameat2, EINVAL, renames_with_flags, false},
    {"locks", SYS_flock, ENOLCK, NULL, false},
    {"zero-copy", SYS_splice, EINVAL, NULL, false},
    {"zero-copy", SYS_sendfile, EINVAL, NULL, false},
    {"zero-copy", SYS_copy_file_range, ENOSYS, NULL, false},
};

static struct {
    int signal;
    unsigned long call, microseconds;
} planned_kill;

static const char *file_to_cut;
static unsigned long calls, refused, flushes;

static _Noreturn void give_up(const char *what)
{
    perror(what);
    exit(TROUBLE);
}

/* The clock of -k: calls that change what is on a disk, or may. */
static const int changing_calls[] = {
    SYS_openat,    SYS_write,     SYS_pwrite64,   SYS_io_uring_enter, SYS_fallocate,
    SYS_ftruncate, SYS_renameat2, SYS_linkat,     SYS_unlinkat,       SYS_mkdirat,
    SYS_flock,     SYS_fchmod,    SYS_exit_group,
#ifdef SYS_rename
    SYS_rename,    SYS_unlink,    SYS_mkdir,      SYS_rmdir,
#endif
#ifdef SYS_renameat
    SYS_renameat,
#endif
};

static void trap(struct sock_fprog *filter, int call)
{
    filter->filter[filter->len++] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1);
    filter->filter[filter->len++] =
        (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
}

/* Only the calls that matter, as each costs two trips through the scheduler. */
static int install_filter(void)
{
    struct sock_filter steps[2 * (COUNT_OF(refusals) + COUNT_OF(changing_calls)) + 16] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    struct sock_fprog filter = {1, steps};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i].chosen)
            trap(&filter, refusals[i].call);
    for (size_t i = 0; planned_kill.call && i < COUNT_OF(changing_calls); i++)
        trap(&filter, changing_calls[i]);
    if (file_to_cut) {
        trap(&filter, SYS_read);
        trap(&filter, SYS_pread64);
    }
    trap(&filter, SYS_sync_file_range);
    trap(&filter, SYS_fdatasync);
    steps[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &filter);
}

/* The child cannot make a call to pass its listener on, so it shares our descriptors until exec. */
static pid_t start(char **command, int *listener)
{
    _Atomic int *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = shared == MAP_FAILED ? -1 : syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child < 0)
        give_up("clone");
    if (!child) {
        signal(SIGINT, SIG_DFL); /* which a shell ignores in its background jobs */
        *shared = install_filter();
        if (*shared < 0)
            _exit(NO_SECCOMP);
        execvp(*command, command);
        give_up(*command);
    }
    while (!*shared)
        usleep(100);
    *listener = *shared;
    return child;
}

static int error_for(const struct seccomp_notif *call)
{
    for (const struct refusal *each = refusals; each < refusals + COUNT_OF(refusals); each++)
        if (each->chosen && each->call == call->data.nr && (!each->applies || each->applies(call)))
            return each->error;
    return 0;
}

static void cut_if_read(const struct seccomp_notif *call)
{
    char path[64];
    struct stat read, wanted;
    if (!file_to_cut || (call->data.nr != SYS_pread64 && call->data.nr != SYS_read))
        return;
    snprintf(path, sizeof path, "/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    if (stat(path, &read) != 0 || stat(file_to_cut, &wanted) != 0 || !same_file(&read, &wanted))
        return;
    if (truncate(file_to_cut, wanted.st_size / 2) != 0)
        give_up(file_to_cut);
    file_to_cut = NULL;
}

/* Either ioctl fails if a signal has taken the caller away, and then there is nothing to do. */
static void answer(int listener, pid_t child)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    cut_if_read(&call);
    int error = error_for(&call);
    bool due = ++calls == planned_kill.call;
    refused += error != 0;
    flushes += call.data.nr == SYS_sync_file_range || call.data.nr == SYS_fdatasync;
    if (due && !planned_kill.microseconds)
        kill(child, planned_kill.signal);
    struct seccomp_notif_resp reply = {
        .id = call.id, .error = -error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    if (due && planned_kill.microseconds) {
        usleep(planned_kill.microseconds);
        kill(child, planned_kill.signal);
    }
}

static int supervise(char **command)
{
    int listener, status;
    pid_t child = start(command, &listener);
    struct pollfd events[] = {{(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0},
                              {listener, POLLIN, 0}};
    if (events[0].fd < 0)
        return NO_SECCOMP;
    ioctl(listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_CORE);
    while (poll(events, COUNT_OF(events), -1) > 0 && !events[0].revents)
        if (events[1].revents & POLLIN)
            answer(listener, child);
    if (waitpid(child, &status, 0) != child)
        give_up("waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool choose(const char *feature)
{
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strcmp(refusals[i].feature, feature) == 0)
            known = refusals[i].chosen = true;
    return known;
}

int main(int count, char **arguments)
{
    const char *report_path = NULL;
    bool understood = true;
    for (int option; (option = getopt(count, arguments, "+r:k:t:o:")) != -1;) {
        if (option == 'o')
            report_path = optarg;
        else if (option == 't')
            file_to_cut = optarg;
        else if (option == 'k')
            understood &= sscanf(optarg, "%d:%lu:%lu", &planned_kill.signal, &planned_kill.call,
                                 &planned_kill.microseconds) == 3;
        else
            understood &= option == 'r' && choose(optarg);
    }
    errno = EINVAL;
    if (!understood || !report_path || optind == count)
        give_up("hard-host");

    int status = supervise(arguments + optind);
    FILE *report = fopen(report_path, "w");
    if (!report)
        give_up(report_path);
    fprintf(report, "{\"calls\": %lu, \"refused\": %lu, \"flushes\": %lu}\n", calls, refused,
            flushes);
    return fclose(report) == 0 ? status : TROUBLE;
}
