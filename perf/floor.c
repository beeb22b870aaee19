/*
 * Moves as many bytes as a job does, with no work between:
 *
 *     floor cached|direct CORES SCRATCH_DIR,... SPILL_BYTES OUTPUT_BYTES INPUT...
 *
 * Each thread copies its share of the inputs to a spill file and that to out.N, or straight there
 * when nothing spills. Files of their own spare the threads a shared lock. Through the page cache
 * there is a thread for each core; direct I/O takes enough of them to keep every disk busy.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tool.h"

/* Stays in a second-level cache. */
#define CACHED_BLOCK_BYTES (256 * KIB)
/* One huge page, which a disk takes as one piece. */
#define DIRECT_BLOCK_BYTES (2 * MIB)
#define DIRECT_THREADS_PER_DISK 8
#define DISKS_MAX 64

struct job {
    unsigned threads;
    int flags;
    size_t block_bytes;
    uint64_t spill_bytes, output_bytes;
    char **inputs;
};

struct mover {
    pthread_t thread;
    const struct job *job;
    unsigned index;
    const char *scratch;
    uint8_t *block;
};

struct sink {
    int fd;
    uint64_t blocks_left;
};

static struct sink create(const struct mover *mover, const char *path, uint64_t total_bytes)
{
    const struct job *job = mover->job;
    struct sink sink = {open(path, O_RDWR | O_CREAT | O_EXCL | job->flags, 0666),
                        total_bytes / job->threads / job->block_bytes};
    if (sink.fd < 0)
        err(2, "cannot create %s", path);
    /* Direct writes that extend a file are slower. */
    if (job->flags && sink.blocks_left &&
        fallocate(sink.fd, 0, 0, (off_t)(sink.blocks_left * job->block_bytes)))
        err(2, "cannot allocate %s", path);
    return sink;
}

static bool put_block(const struct mover *mover, struct sink *sink)
{
    if (!sink->blocks_left)
        return false;
    if (write(sink->fd, mover->block, mover->job->block_bytes) != (ssize_t)mover->job->block_bytes)
        err(2, "cannot write");
    sink->blocks_left--;
    return true;
}

/* Reads every `step`th block from `first` on, and writes one for each while the sink wants any. */
static void copy(const struct mover *mover, int fd, uint64_t first, uint64_t step,
                 struct sink *sink)
{
    size_t size = mover->job->block_bytes;
    ssize_t got;
    for (uint64_t n = first; (got = pread(fd, mover->block, size, (off_t)(n * size))); n += step) {
        if (got < 0)
            err(2, "cannot read");
        put_block(mover, sink);
    }
    close(fd);
}

static void *move(void *context)
{
    const struct mover *mover = context;
    const struct job *job = mover->job;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u", mover->scratch, mover->index);
    struct sink spill = create(mover, path, job->spill_bytes);
    unlink(path);
    /* A job that does not spill spreads its output over the disks instead. */
    snprintf(path, sizeof path, "%s/out.%u", job->spill_bytes ? "." : mover->scratch, mover->index);
    struct sink output = create(mover, path, job->output_bytes);

    for (char **input = job->inputs; *input; input++) {
        int fd = open(*input, O_RDONLY | job->flags);
        if (fd < 0)
            err(2, "cannot open %s", *input);
        copy(mover, fd, mover->index, job->threads, job->spill_bytes ? &spill : &output);
    }
    while (put_block(mover, &spill))
        continue;
    copy(mover, spill.fd, 0, 1, &output);
    while (put_block(mover, &output))
        continue;
    close(output.fd);
    return NULL;
}

int main(int argc, char **argv)
{
    bool direct = argc > 6 && strcmp(argv[1], "direct") == 0;
    if (argc <= 6 || (!direct && strcmp(argv[1], "cached") != 0) || !number_argument(argv[2]))
        errx(2,
             "usage: floor cached|direct CORES SCRATCH_DIR,... SPILL_BYTES OUTPUT_BYTES INPUT...");
    char *dirs[DISKS_MAX];
    unsigned disks = 0;
    do
        dirs[disks++] = strsep(&argv[3], ",");
    while (argv[3] && disks < DISKS_MAX);
    struct job job = {
        .threads = direct ? disks * DIRECT_THREADS_PER_DISK : number_argument(argv[2]),
        .flags = direct ? O_DIRECT : 0,
        .block_bytes = direct ? DIRECT_BLOCK_BYTES : CACHED_BLOCK_BYTES,
        .spill_bytes = number_argument(argv[4]),
        .output_bytes = number_argument(argv[5]),
        .inputs = argv + 6,
    };

    struct mover *movers = allocate_zeroed(job.threads, sizeof *movers);
    for (unsigned i = 0; i < job.threads; i++) {
        uint8_t *block = aligned_alloc(job.block_bytes, job.block_bytes);
        if (!block)
            errx(2, "out of memory");
        madvise(block, job.block_bytes, MADV_HUGEPAGE);
        movers[i] =
            (struct mover){.job = &job, .index = i, .scratch = dirs[i % disks], .block = block};
        if (pthread_create(&movers[i].thread, NULL, move, &movers[i]) != 0)
            errx(2, "cannot start a thread");
    }
    for (unsigned i = 0; i < job.threads; i++) {
        pthread_join(movers[i].thread, NULL);
        free(movers[i].block);
    }
    free(movers);
    return 0;
}
