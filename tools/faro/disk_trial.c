#include "disk_trial.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "codec/checksum.h"

#define TRANSFER_BYTES (2 * MIB)
#define TRANSFERS_MAX 1024
#define DEPTH 8
#define WRITING_NS SECOND_NS

struct disk_bench {
    const char *dir;
    struct scratch *scratch;
    struct scratch_user user;
    struct io_queue *queue;
    struct region buffers;
    size_t transfer_bytes, count;
    struct extent extents[TRANSFERS_MAX];
    struct io_op ops[DEPTH];
};

/* Some disks and file systems are faster with bytes that compress. */
static void fill_with_noise(struct region *region)
{
    for (uint64_t at = 0; at + sizeof at <= region->size; at += sizeof at)
        store_le64(region->data + at, checksum_xxh3(&at, sizeof at));
}

static faro_status finish(struct disk_bench *bench, struct io_op *op)
{
    int error = io_finish(bench->queue, op);
    if (error)
        return fail_system(error, "cannot %s in %s", op->write ? "write" : "read", bench->dir);
    return FARO_OK;
}

/* Moves `count` extents, and lowers that if the time runs out. */
static faro_status transfer(struct disk_bench *bench, bool write, uint64_t until_ns)
{
    for (size_t i = 0; i < bench->count; i++) {
        struct io_op *op = &bench->ops[i % DEPTH];
        TRY(finish(bench, op));
        if (write)
            TRY(scratch_allocate(bench->scratch, &bench->user, 0, bench->transfer_bytes,
                                 &bench->extents[i]));
        uint8_t *buffer = bench->buffers.data + i % DEPTH * bench->transfer_bytes;
        *op = scratch_op(bench->extents[i], write, buffer, bench->transfer_bytes, 0);
        io_start(bench->queue, op);
        if (machine_now_ns() > until_ns)
            bench->count = i + 1;
    }
    for (size_t i = 0; i < DEPTH; i++)
        TRY(finish(bench, &bench->ops[i]));
    return FARO_OK;
}

static faro_status measure(struct faro_engine *engine, struct disk_bench *bench,
                           struct disk_trial *trial)
{
    struct scratch_options options = {
        .dirs = &bench->dir, .dir_count = 1, .extent_bytes_max = TRANSFER_BYTES};
    TRY(scratch_open(&options, &bench->scratch));
    TRY(io_queue_open(engine->backend, false, &bench->queue));
    TRY(region_reserve(&bench->buffers, &engine->budget, DEPTH * bench->transfer_bytes));
    fill_with_noise(&bench->buffers);

    uint64_t began_ns = machine_now_ns();
    TRY(transfer(bench, true, began_ns + WRITING_NS));
    const struct io_op *first = &bench->ops[0];
    /* Without direct I/O, both figures would be the page cache's. */
    if (!first->direct && fdatasync(first->fd) == 0)
        posix_fadvise(first->fd, 0, 0, POSIX_FADV_DONTNEED);
    uint64_t written_ns = machine_now_ns();
    TRY(transfer(bench, false, UINT64_MAX));
    *trial = (struct disk_trial){first->direct, bench->count * bench->transfer_bytes,
                                 written_ns - began_ns, machine_now_ns() - written_ns};
    return FARO_OK;
}

faro_status disk_trial_run(struct faro_engine *engine, const char *dir, uint64_t most_bytes,
                           struct disk_trial *trial)
{
    struct disk_bench bench = {
        .dir = dir,
        .transfer_bytes = most_bytes < TRANSFER_BYTES ? IO_ALIGN : TRANSFER_BYTES,
        .count = CLAMP(most_bytes / TRANSFER_BYTES, 1, TRANSFERS_MAX),
    };
    faro_status status = measure(engine, &bench, trial);
    io_queue_close(bench.queue);
    region_free(&bench.buffers);
    if (bench.scratch)
        scratch_release_user(bench.scratch, &bench.user);
    scratch_close(bench.scratch);
    return status;
}
