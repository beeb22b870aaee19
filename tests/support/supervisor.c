#include "support/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* From Linux 6.6, and only a matter of speed. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, uint64_t)
#define WAKE_ON_SAME_CORE 1UL

/* Sends the descriptor `*fd`, or receives one if that is -1. Neither call may be watched. */
static bool pass_descriptor(int socket, int *fd)
{
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof *fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof room};
    struct cmsghdr *header = (struct cmsghdr *)room;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof *fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), fd, sizeof *fd);
    ssize_t moved = *fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0);
    memcpy(fd, CMSG_DATA(header), sizeof *fd);
    return moved == 1;
}

/* In the child. */
static bool submit_to_parent(const struct calls *watched, int socket)
{
    signal(SIGINT, SIG_DFL); /* which a shell ignores in its background jobs */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int listener =
        seccomp_filter(watched, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    return listener >= 0 && pass_descriptor(socket, &listener) && close(listener) == 0;
}

/* Either ioctl fails if a signal has taken the caller away, and then there is nothing to do. */
static void answer(struct supervisor *supervisor, int listener, pid_t child)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    int error = supervisor->inspect ? supervisor->inspect(supervisor, &call) : 0;
    bool due = ++supervisor->calls == supervisor->kill.call;
    if (due && !supervisor->kill.delay_us) {
        kill(child, supervisor->kill.signal);
        if (supervisor->kill.signal == SIGKILL)
            return; /* a reply could arrive first, and let the call through */
    }
    struct seccomp_notif_resp reply = {
        .id = call.id, .error = -error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    if (due && supervisor->kill.delay_us) {
        usleep(supervisor->kill.delay_us);
        kill(child, supervisor->kill.signal);
    }
}

/* False if the kernel cannot tell us of the child's end. */
static bool answer_until_exit(struct supervisor *supervisor, int listener, pid_t child)
{
    int exit_fd = (int)syscall(SYS_pidfd_open, child, 0);
    if (exit_fd < 0)
        return false;
    struct pollfd events[] = {{exit_fd, POLLIN, 0}, {listener, POLLIN, 0}};
    ioctl(listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_CORE);
    while (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0 && !events[0].revents)
        if (events[1].revents & POLLIN)
            answer(supervisor, listener, child);
    close(exit_fd);
    return true;
}

int supervise(struct supervisor *supervisor, int (*run)(void *context), void *context)
{
    int ends[2], listener = -1, status = 0;
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child < 0) {
        perror("cannot start a supervised child");
        abort();
    }
    if (!child)
        _exit(submit_to_parent(&supervisor->watched, ends[1]) ? run(context) : NO_SECCOMP);

    close(ends[1]);
    bool supervised =
        pass_descriptor(ends[0], &listener) && answer_until_exit(supervisor, listener, child);
    if (!supervised)
        kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    close(ends[0]);
    if (listener >= 0)
        close(listener);
    if (!supervised)
        return NO_SECCOMP;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int execute_words(void *words)
{
    char **command = words;
    execvp(*command, command);
    perror(*command);
    return 127;
}
