/* The one kind of seccomp filter that the tests need. The Spark tests' library includes it too. */
#ifndef TESTS_SUPPORT_SECCOMP_H
#define TESTS_SUPPORT_SECCOMP_H

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILTERED_CALLS_MAX 64

struct calls {
    int numbers[FILTERED_CALLS_MAX];
    unsigned count;
};
#define CALLS(...) ((struct calls){{__VA_ARGS__}, sizeof(int[]){__VA_ARGS__} / sizeof(int)})

/* For good, these calls meet `action` and others pass. Returns what seccomp(2) does. */
static inline int seccomp_filter(const struct calls *calls, unsigned action, unsigned flags)
{
    struct sock_filter code[2 * FILTERED_CALLS_MAX + 2], *at = code;
    *at++ =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (unsigned i = 0; i < calls->count; i++) {
        *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls->numbers[i], 0, 1);
        *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    }
    *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {at - code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

/* In every thread, as a container's profile does. False if the kernel has no such filters. */
static inline bool seccomp_refuse_uring(void)
{
    return seccomp_filter(&CALLS(SYS_io_uring_setup), SECCOMP_RET_ERRNO | EPERM,
                          SECCOMP_FILTER_FLAG_TSYNC) == 0;
}

#endif
