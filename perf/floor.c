/*
 * Moves as many bytes as a job does, through the page cache, with no work between:
 *
 *     floor THREADS SPILL_BYTES OUTPUT_BYTES INPUT...
 *
 * Each thread reads its share of the inputs, writes its share of the spills to tmp/ and reads that
 * back, and writes its share of the output to out.N. Files of their own spare them a shared lock.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "tool.h"

/* Stays in a second-level cache. */
#define BLOCK_BYTES (256 * KIB)

struct mover {
    pthread_t thread;
    unsigned index, count;
    uint64_t spill_bytes, output_bytes;
    char **inputs;
    uint8_t block[BLOCK_BYTES];
};

static void read_blocks(struct mover *mover, int fd, uint64_t first, uint64_t step)
{
    ssize_t got;
    for (uint64_t n = first; (got = pread(fd, mover->block, BLOCK_BYTES, n * BLOCK_BYTES));
         n += step)
        if (got < 0)
            err(2, "cannot read");
}

static int write_share(struct mover *mover, const char *path, uint64_t total_bytes)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        err(2, "cannot create %s", path);
    for (uint64_t left = total_bytes / mover->count; left > 0;) {
        ssize_t done = write(fd, mover->block, MIN(left, BLOCK_BYTES));
        if (done < 0)
            err(2, "cannot write %s", path);
        left -= done;
    }
    return fd;
}

static void *move(void *context)
{
    struct mover *mover = context;
    for (char **input = mover->inputs; *input; input++) {
        int fd = open(*input, O_RDONLY);
        if (fd < 0)
            err(2, "cannot open %s", *input);
        read_blocks(mover, fd, mover->index, mover->count);
        close(fd);
    }

    char path[32];
    snprintf(path, sizeof path, "tmp/%u", mover->index);
    int spill = write_share(mover, path, mover->spill_bytes);
    unlink(path);
    read_blocks(mover, spill, 0, 1);
    close(spill);

    snprintf(path, sizeof path, "out.%u", mover->index);
    close(write_share(mover, path, mover->output_bytes));
    return NULL;
}

int main(int argc, char **argv)
{
    unsigned count = argc > 4 ? number_argument(argv[1]) : 0;
    if (!count)
        errx(2, "usage: floor THREADS SPILL_BYTES OUTPUT_BYTES INPUT...");
    struct mover *movers = allocate_zeroed(count, sizeof *movers);
    for (unsigned i = 0; i < count; i++) {
        movers[i].index = i;
        movers[i].count = count;
        movers[i].spill_bytes = number_argument(argv[2]);
        movers[i].output_bytes = number_argument(argv[3]);
        movers[i].inputs = argv + 4;
        if (pthread_create(&movers[i].thread, NULL, move, &movers[i]) != 0)
            errx(2, "cannot start a thread");
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(movers[i].thread, NULL);
    free(movers);
    return 0;
}
