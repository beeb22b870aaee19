#include "resume/killer.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS_MAX 12

/* Each list ends with 0. */
static const unsigned watched[][CALLS_MAX] = {
    [KILL_AT_TRANSFER] = {SYS_pread64, SYS_pwrite64, SYS_io_uring_enter},
    [KILL_AT_OFFSET] = {SYS_pread64},
    [KILL_AT_NAMING] = {SYS_mkdirat, SYS_linkat, SYS_unlinkat, SYS_renameat2,
#ifdef SYS_unlink
                        SYS_mkdir, SYS_unlink, SYS_rmdir, SYS_rename,
#endif
#ifdef SYS_renameat
                        SYS_renameat
#endif
    },
};

/* A filter stops the child at these calls alone, which is far quicker than stopping at all. */
static bool stop_at(const unsigned *calls)
{
    struct sock_filter code[2 * CALLS_MAX + 2], *at = code;
    *at++ =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (; *calls; calls++) {
        *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 1);
        *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
    }
    *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){at - code, code}) == 0;
}

static pid_t start(enum kill_calls calls, const char *command)
{
    pid_t child = fork();
    if (child == 0) {
        /* The leak checker would have to trace the process itself. */
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
        if (setpgid(0, 0) == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 &&
            stop_at(watched[calls]) && raise(SIGSTOP) == 0)
            execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    int state = 0;
    cr_assert(child > 0 && waitpid(child, &state, 0) == child);
    if (!WIFSTOPPED(state))
        cr_skip_test("this host does not let a process trace its child");
    ptrace(PTRACE_SETOPTIONS, child, NULL,
           PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    ptrace(PTRACE_CONT, child, NULL, NULL);
    return child;
}

static uint64_t offset_of_read(pid_t thread)
{
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call);
    return call.seccomp.args[3];
}

struct outcome run_killed(enum kill_calls calls, uint64_t at, const char *format, ...)
{
    char command[1024] = "exec ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + strlen(command), sizeof command - strlen(command), format, arguments);
    va_end(arguments);

    struct outcome outcome = {0};
    for (pid_t child = start(calls, command);;) {
        int state;
        pid_t thread = waitpid(-child, &state, __WALL);
        cr_assert(thread > 0 || errno == EINTR);
        if (thread == child && !WIFSTOPPED(state)) {
            cr_assert(outcome.killed || state == 0, "%s ended with %#x", command, state);
            return outcome;
        }
        if (thread < 0 || !WIFSTOPPED(state) || outcome.killed)
            continue;
        if (state >> 16 == PTRACE_EVENT_SECCOMP)
            outcome.killed =
                (calls == KILL_AT_OFFSET ? offset_of_read(thread) : outcome.calls++) >= at;
        bool ours = WSTOPSIG(state) == SIGTRAP || WSTOPSIG(state) == SIGSTOP;
        if (outcome.killed)
            kill(child, SIGKILL);
        else
            ptrace(PTRACE_CONT, thread, NULL, ours ? 0L : (long)WSTOPSIG(state));
    }
}
