/*
 * Compares ways to send framed blocks of a file to a socket, by the sender's CPU time for each GB.
 *
 *     transfer DIR MEGABYTES ROUNDS
 *
 * It keeps a nameless file in DIR, and prints medians as a Markdown table. The receiver is on
 * loopback, where the kernel copies a zero-copy send after all, and charges the sender for it.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h> /* after time.h, which it needs */

#include "tool.h"

#define FILE_BYTES (128 * MIB)
#define BATCH_BYTES (256 * KIB)
#define HEAD_BYTES 21
#define ROUNDS_MAX 99
#define CHECK(condition) ((condition) ? (void)0 : err(2, "%s", #condition))

struct rig {
    int file, direct_file, socket, pipe[2];
    uint64_t blocks;
    uint32_t zero_copy_sends;
};

static _Alignas(4096) uint8_t buffer[BATCH_BYTES];
static const uint8_t head[HEAD_BYTES];

/* Hops about, as a reducer does between maps. */
static off_t next_offset(struct rig *rig, size_t size)
{
    return rig->blocks++ * 7919 % (FILE_BYTES / size) * size;
}

/* The buffer may be used again only when the kernel has let go of it. */
static void await_zero_copy(struct rig *rig)
{
    for (uint32_t done = 0; done != rig->zero_copy_sends;) {
        _Alignas(struct cmsghdr) char control[128];
        struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
        poll(&(struct pollfd){rig->socket, 0, 0}, 1, -1);
        CHECK(recvmsg(rig->socket, &message, MSG_ERRQUEUE) >= 0);
        done = ((struct sock_extended_err *)CMSG_DATA((struct cmsghdr *)control))->ee_data + 1;
    }
}

/* Each way sends one batch: as many blocks as fill BATCH_BYTES, or one. */

static void by_reading(struct rig *rig, size_t size, int file, int flags)
{
    size_t piece = MIN(size, BATCH_BYTES), count = BATCH_BYTES / piece;
    struct iovec parts[2 * BATCH_BYTES / (4 * KIB)];
    off_t offset = 0;
    for (size_t done = 0; done < size; done += piece) {
        size_t total = 0;
        for (size_t i = 0; i < count; i++) {
            offset = done ? offset + (off_t)piece : next_offset(rig, size);
            CHECK(pread(file, buffer + i * piece, piece, offset) == (ssize_t)piece);
            parts[2 * i] = (struct iovec){(void *)head, done ? 0 : HEAD_BYTES};
            parts[2 * i + 1] = (struct iovec){buffer + i * piece, piece};
            total += parts[2 * i].iov_len + piece;
        }
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2 * count};
        CHECK(sendmsg(rig->socket, &message, flags) == (ssize_t)total);
        if (flags) {
            rig->zero_copy_sends++;
            await_zero_copy(rig);
        }
    }
}

static void by_copy(struct rig *rig, size_t size)
{
    by_reading(rig, size, rig->file, 0);
}

static void by_zero_copy(struct rig *rig, size_t size)
{
    by_reading(rig, size, rig->file, MSG_ZEROCOPY);
}

static void by_direct(struct rig *rig, size_t size)
{
    by_reading(rig, size, rig->direct_file, MSG_ZEROCOPY);
}

static void by_sendfile(struct rig *rig, size_t size)
{
    CHECK(setsockopt(rig->socket, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int)) == 0);
    for (size_t done = 0; done < BATCH_BYTES; done += size) {
        off_t offset = next_offset(rig, size);
        CHECK(send(rig->socket, head, HEAD_BYTES, MSG_MORE) == HEAD_BYTES);
        CHECK(sendfile(rig->socket, rig->file, &offset, size) == (ssize_t)size);
    }
    CHECK(setsockopt(rig->socket, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int)) == 0);
}

static void by_splice(struct rig *rig, size_t size)
{
    size_t piece = MIN(size, BATCH_BYTES);
    off_t offset = 0;
    for (size_t done = 0; done < size; done += piece) {
        ssize_t total = 0;
        for (size_t i = 0; i < BATCH_BYTES / piece; i++) {
            if (!done) {
                offset = next_offset(rig, size);
                total += write(rig->pipe[1], head, HEAD_BYTES);
            }
            CHECK(splice(rig->file, &offset, rig->pipe[1], NULL, piece, 0) == (ssize_t)piece);
            total += piece;
        }
        CHECK(splice(rig->pipe[0], NULL, rig->socket, NULL, total, 0) == total);
    }
}

static const struct {
    const char *name;
    void (*send)(struct rig *rig, size_t size);
} ways[] = {
    {"read, send", by_copy},
    {"sendfile", by_sendfile},
    {"splice", by_splice},
    {"read, zero-copy send", by_zero_copy},
    {"direct read, zero-copy send", by_direct},
};

static int connect_to_receiver(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, (void *)&address, &size) == 0);
    if (fork() == 0) {
        for (int fd = accept(listener, NULL, NULL); read(fd, buffer, sizeof buffer) > 0;)
            continue;
        _exit(0);
    }
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    CHECK(connect(fd, (void *)&address, size) == 0 &&
          setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
          setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof on) == 0);
    close(listener);
    return fd;
}

static struct rig open_rig(const char *dir)
{
    struct rig rig = {.socket = connect_to_receiver(), .file = open(dir, O_TMPFILE | O_RDWR, 0600)};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", rig.file);
    rig.direct_file = open(path, O_RDONLY | O_DIRECT);
    CHECK(rig.file >= 0 && rig.direct_file >= 0);
    CHECK(pipe(rig.pipe) == 0 && fcntl(rig.pipe[0], F_SETPIPE_SZ, MIB) > 0);
    memset(buffer, 'x', sizeof buffer);
    /* In pieces of the size that Spark writes, since that sets the size of the cache's folios. */
    for (size_t done = 0; done < FILE_BYTES; done += 32 * KIB)
        CHECK(write(rig.file, buffer, 32 * KIB) == 32 * KIB);
    CHECK(fsync(rig.file) == 0);
    return rig;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments)
{
    if (count != 4)
        errx(2, "usage: transfer DIR MEGABYTES ROUNDS");
    uint64_t bytes = MAX(number_argument(arguments[2]), 1) * MIB;
    uint64_t rounds = CLAMP(number_argument(arguments[3]), 1, ROUNDS_MAX);
    struct rig rig = open_rig(arguments[1]);
    printf("| CPU ms per GB |");
    for (size_t way = 0; way < COUNT_OF(ways); way++)
        printf(" %s |", ways[way].name);
    printf("\n|---|---|---|---|---|---|\n");

    static const size_t sizes[] = {4 * KIB, 8 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, MIB, 8 * MIB};
    for (const size_t *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        double costs[COUNT_OF(ways)][ROUNDS_MAX];
        for (size_t turn = 0; turn < rounds * COUNT_OF(ways); turn++) {
            size_t way = turn % COUNT_OF(ways);
            uint64_t sent = 0;
            clock_t began = clock();
            for (; sent < (ways[way].send == by_direct ? bytes / 8 : bytes);
                 sent += MAX(*size, BATCH_BYTES))
                ways[way].send(&rig, *size);
            costs[way][turn / COUNT_OF(ways)] = 1e12 * (clock() - began) / CLOCKS_PER_SEC / sent;
        }
        printf("| %zu KiB |", *size / KIB);
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            qsort(costs[way], rounds, sizeof(double), compare);
            printf(" %.0f |", costs[way][rounds / 2]);
        }
        printf("\n");
    }
    close(rig.socket);
    wait(NULL);
    return 0;
}
