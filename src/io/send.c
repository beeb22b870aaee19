#include "io/send.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"
#include "io/write_behind.h"

/* What one call may add to the dirty page cache. */
#define SEND_BYTES_MAX (8 * MIB)

struct sender sender_for(int fd, const char *name)
{
    struct sender sender = {fd, name, SEND_FILE};
    struct stat about;
    if (fstat(fd, &about) != 0)
        return sender;
    if (S_ISREG(about.st_mode))
        sender.method = SEND_COPY_RANGE;
    if (S_ISFIFO(about.st_mode)) {
        sender.method = SEND_SPLICE;
        file_widen_pipe(fd);
    }
    return sender;
}

/* The last resort, for terminals and for files opened to append. */
static ssize_t copy_through_buffer(int to, int from, off_t offset, size_t size)
{
    uint8_t buffer[32 * KIB];
    ssize_t got = pread(from, buffer, MIN(size, sizeof buffer), offset);
    return got > 0 ? write(to, buffer, got) : got;
}

static ssize_t send_some(const struct sender *sender, int from, off_t offset, size_t size)
{
    switch (sender->method) {
    case SEND_SPLICE:
        return splice(from, &offset, sender->fd, NULL, size, 0);
    case SEND_COPY_RANGE:
        return copy_file_range(from, &offset, sender->fd, NULL, size, 0);
    case SEND_FILE:
        return sendfile(sender->fd, from, &offset, size);
    default:
        return copy_through_buffer(sender->fd, from, offset, size);
    }
}

/* The ways in which kernels, file systems and seccomp filters say "not with this call". */
static bool is_refusal(int error)
{
    return error == EINVAL || error == ENOSYS || error == EXDEV || error == EOPNOTSUPP ||
           error == EBADF || error == EPERM;
}

faro_status sender_send(struct sender *sender, int from, const char *from_name, uint64_t offset,
                        uint64_t size)
{
    for (uint64_t end = offset + size; offset < end;) {
        struct profiled_disk *disk = profiled_call_begin(sender->fd);
        ssize_t sent = send_some(sender, from, offset, MIN(end - offset, SEND_BYTES_MAX));
        profiled_call_end(disk, true, MAX(sent, 0));
        int error = sent > 0 ? write_behind(sender->fd, sent) : 0;
        if (error)
            return fail_system(error, "cannot write %s", sender->name);
        if (sent > 0)
            offset += sent;
        else if (sender->method != SEND_WRITE && (sent == 0 || is_refusal(errno)))
            sender->method = sender->method == SEND_FILE ? SEND_WRITE : SEND_FILE;
        else if (sent == 0)
            return fail(FARO_E_CORRUPT, "%s: the file ends early, before byte %" PRIu64, from_name,
                        end);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sender->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return fail_errno("cannot copy %s to %s", from_name, sender->name);
    }
    return FARO_OK;
}
