/*
 * The two ends of a sort that is too large to keep:
 *
 *     stream write RECORDS | sort | stream check RECORDS
 *
 * A record is a line of 1 KiB: a random key of 10 characters, filler that is the same in all, and
 * the key's last two characters again, which tie the line's end to its start. So records compress
 * well, and both ends leave the cores to the sort.
 *
 * `check` compares all but the key with what it must be, and adds up a hash of each key. It exits
 * with 1 unless the order, the count and that sum are right.
 *
 * `write` lends its pages to a pipe and later reuses them, so its reader must not splice them on.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tool.h"

/* The most that Linux gives a user by default. */
#define PIPE_BYTES MIB
/* 256 KiB, which stays in a second-level cache. */
#define CHUNK_RECORDS 256
/* One huge page, and more than the pipe holds. */
#define RING_BYTES (2 * MIB)

struct __attribute__((packed)) key {
    uint64_t head;
    uint16_t tail;
};

struct __attribute__((packed)) record {
    struct key key;
    char filler[1011];
    uint16_t key_tail;
    char newline;
};
_Static_assert(sizeof(struct record) == KIB, "chunks are whole pages");

/* Each byte is one of the 64 characters from '0' on. */
static struct key key_of(uint64_t number)
{
    uint64_t head = next_random(&number), tail = next_random(&number);
    return (struct key){(head & 0x3f3f3f3f3f3f3f3f) + 0x3030303030303030, (tail & 0x3f3f) + 0x3030};
}

static uint64_t hash_of(struct key key)
{
    uint64_t state = key.head;
    state = next_random(&state) ^ key.tail;
    return next_random(&state);
}

static struct record blank_record(void)
{
    struct record record = {.newline = '\n'};
    for (size_t i = 0; i < sizeof record.filler; i++)
        record.filler[i] = (char)('a' + i % 26);
    return record;
}

static void put(bool is_pipe, struct iovec rest)
{
    while (rest.iov_len) {
        ssize_t done = is_pipe ? vmsplice(STDOUT_FILENO, &rest, 1, 0)
                               : write(STDOUT_FILENO, rest.iov_base, rest.iov_len);
        if (done < 0)
            err(2, "cannot write");
        rest = (struct iovec){(char *)rest.iov_base + done, rest.iov_len - done};
    }
}

/* Until the ring's oldest chunk has been read. It has, unless the reader enlarged the pipe. */
static void wait_for_free_chunk(void)
{
    int unread;
    while (ioctl(STDOUT_FILENO, FIONREAD, &unread) == 0 &&
           (size_t)unread > RING_BYTES - CHUNK_RECORDS * sizeof(struct record))
        usleep(100);
}

static void write_records(uint64_t records)
{
    struct record *ring = aligned_alloc(RING_BYTES, RING_BYTES);
    if (!ring)
        errx(2, "out of memory");
    madvise(ring, RING_BYTES, MADV_HUGEPAGE);
    const size_t ring_records = RING_BYTES / sizeof *ring;
    ring[0] = blank_record();
    for (size_t i = 1; i < ring_records; i++)
        ring[i] = ring[0];
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    bool is_pipe = fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0;

    for (uint64_t first = 0; first < records; first += CHUNK_RECORDS) {
        struct record *chunk = ring + first % ring_records;
        size_t count = MIN(records - first, CHUNK_RECORDS);
        if (is_pipe)
            wait_for_free_chunk();
        for (size_t i = 0; i < count; i++) {
            chunk[i].key = key_of(first + i);
            chunk[i].key_tail = chunk[i].key.tail;
        }
        put(is_pipe, (struct iovec){chunk, count * sizeof *chunk});
    }
    /* Not free(), which may write to pages that the pipe still holds. */
    _exit(0);
}

static void check_records(uint64_t records)
{
    static _Alignas(4096) struct record chunk[CHUNK_RECORDS];
    const struct record blank = blank_record();
    struct key previous = {0};
    uint64_t count = 0, sum = 0;
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    setvbuf(stdin, NULL, _IONBF, 0);

    for (size_t got; (got = fread(chunk, 1, sizeof chunk, stdin));) {
        for (const struct record *record = chunk; record < chunk + got / sizeof *chunk; record++) {
            count++;
            if (memcmp(record->filler, blank.filler, sizeof blank.filler) != 0 ||
                record->key_tail != record->key.tail || record->newline != '\n')
                errx(1, "record %" PRIu64 " is damaged", count);
            if (memcmp(&previous, &record->key, sizeof previous) > 0)
                errx(1, "record %" PRIu64 " is out of order", count);
            previous = record->key;
            sum += hash_of(previous);
        }
        if (got % sizeof *chunk)
            errx(1, "record %" PRIu64 " is cut short", count + 1);
    }
    if (ferror(stdin))
        err(2, "cannot read");
    if (count != records)
        errx(1, "there are %" PRIu64 " records, not %" PRIu64, count, records);
    for (uint64_t number = 0; number < records; number++)
        sum -= hash_of(key_of(number));
    if (sum)
        errx(1, "the checksum of the keys is wrong");
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "write") == 0)
        write_records(number_argument(argv[2]));
    else if (argc == 3 && strcmp(argv[1], "check") == 0)
        check_records(number_argument(argv[2]));
    else
        errx(2, "usage: stream write|check RECORDS");
    return 0;
}
