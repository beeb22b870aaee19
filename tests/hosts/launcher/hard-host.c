/*
 * Runs a command on a host that is harder than this one.
 *
 *     hard-host [-r FEATURE]... [-k SIGNAL:CALL:MICROSECONDS] [-t FILE] -o REPORT COMMAND...
 *
 * -r refuses a feature, as a seccomp profile, an older kernel or a poorer file system would. -k
 * sends a signal so long after the command's threads have made so many system calls. -t cuts FILE
 * to half as the command first reads it. REPORT is JSON: how many `calls` were made, how many
 * `refused`, and how many were `flushes` of the page cache.
 *
 * The status is the command's, as a shell gives it, or NO_SECCOMP.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "io/directory.h"
#include "support/supervisor.h"

#define TROUBLE 125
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

static const char *file_to_cut;
static unsigned long refused, flushes;

static _Noreturn void give_up(const char *what)
{
    perror(what);
    exit(TROUBLE);
}

static void watch(struct calls *watched, struct calls more)
{
    for (unsigned i = 0; i < more.count; i++)
        watched->numbers[watched->count++] = more.numbers[i];
}

static struct calls calls_to_watch(bool kills)
{
    struct calls watched = CALLS(SYS_sync_file_range, SYS_fdatasync);
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i].chosen)
            watch(&watched, CALLS(refusals[i].call));
    /* The clock of -k: calls that change what is on a disk, or may. */
    if (kills)
        watch(&watched, CALLS(NAMING_CALLS, SYS_openat, SYS_write, SYS_pwrite64, SYS_io_uring_enter,
                              SYS_fallocate, SYS_ftruncate, SYS_flock, SYS_fchmod, SYS_exit_group));
    if (file_to_cut)
        watch(&watched, CALLS(SYS_read, SYS_pread64));
    return watched;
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

static int inspect(struct supervisor *supervisor, const struct seccomp_notif *call)
{
    (void)supervisor;
    cut_if_read(call);
    int error = error_for(call);
    refused += error != 0;
    flushes += call->data.nr == SYS_sync_file_range || call->data.nr == SYS_fdatasync;
    return error;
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
    struct supervisor supervisor = {.inspect = inspect};
    const char *report_path = NULL;
    bool understood = true;
    for (int option; (option = getopt(count, arguments, "+r:k:t:o:")) != -1;) {
        if (option == 'o')
            report_path = optarg;
        else if (option == 't')
            file_to_cut = optarg;
        else if (option == 'k')
            understood &= sscanf(optarg, "%d:%" SCNu64 ":%u", &supervisor.kill.signal,
                                 &supervisor.kill.call, &supervisor.kill.delay_us) == 3;
        else
            understood &= option == 'r' && choose(optarg);
    }
    errno = EINVAL;
    if (!understood || !report_path || optind == count)
        give_up("hard-host");

    supervisor.watched = calls_to_watch(supervisor.kill.call);
    int status = supervise(&supervisor, execute_words, arguments + optind);
    FILE *report = fopen(report_path, "w");
    if (!report)
        give_up(report_path);
    fprintf(report, "{\"calls\": %" PRIu64 ", \"refused\": %lu, \"flushes\": %lu}\n",
            supervisor.calls, refused, flushes);
    return fclose(report) == 0 ? status : TROUBLE;
}
