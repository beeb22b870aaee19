#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/queue.h"
#include "io/stream.h"
#include "support/seccomp.h"
#include "support/support.h"

SANDBOX_SUITE(io_queue);

static struct budget budget = {.plan_bytes = GIB, .limit_bytes = GIB};

/* A back end that is interrupted half of the time, and otherwise moves a few bytes. */
static void short_enqueue(struct io_queue *queue, struct io_op *op)
{
    static uint64_t seed;
    size_t size = 1 + random_below(&seed, op->size - op->done);
    if (random_below(&seed, 2))
        io_complete(queue, op, random_below(&seed, 2) ? -EINTR : -EAGAIN);
    else
        io_complete(queue, op,
                    pwrite(op->fd, (char *)op->data + op->done, size, op->offset + op->done));
}

static void check_stream(struct io_queue *queue, bool direct)
{
    static const size_t sizes[] = {0, 1, 4096, 8192, 100001};
    static uint8_t data[100001];
    for (uint64_t i = 0, seed = 0; i < sizeof data; i++)
        data[i] = random_next(&seed);
    struct stream stream;
    assert_ok(stream_open(&stream, queue, &budget, 8 * KIB));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int fd = open("file", O_WRONLY | O_CREAT | O_TRUNC, 0600);
        stream_begin(&stream, fd, "file", 0, direct);
        assert_ok(stream_write(&stream, data, sizes[i] / 3));
        assert_ok(stream_write(&stream, data + sizes[i] / 3, sizes[i] - sizes[i] / 3));
        assert_ok(stream_end(&stream));
        close(fd);
        size_t size;
        char *written = read_file("file", &size);
        cr_assert(size == sizes[i] && memcmp(written, data, size) == 0);
        free(written);
    }
    stream_close(&stream);
}

Test(io_queue, streams_write_exactly_their_bytes)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (const struct setting *setting = all; setting < all + count; setting++) {
        const struct io_backend *backend;
        struct io_queue *queue;
        assert_ok(io_backend_choose(setting->options.io, &backend));
        assert_ok(io_queue_open(backend, false, &queue));
        check_stream(queue, false);
        check_stream(queue, true);
        io_queue_close(queue);
    }
}

Test(io_queue, short_and_interrupted_transfers_are_continued)
{
    struct io_backend backend = io_sync_backend;
    backend.enqueue = short_enqueue;
    check_stream(&(struct io_queue){.backend = &backend}, false);
}

Test(io_queue, the_plain_back_end_steps_in_where_io_uring_is_refused)
{
    if (!seccomp_refuse_uring())
        cr_skip_test("this kernel has no seccomp filters");
    assert_shell("seq 200000 > in && faro sort -n -S 256K --stats stats in | cmp - in &&"
                 "grep -q '\"io_backend\": \"sync\"' stats");
    assert_refused("io_uring is refused", "faro sort --io uring in");
}
