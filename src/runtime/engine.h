/* The engine: the budget, the local dirs and the threads that its jobs share. */
#ifndef RUNTIME_ENGINE_H
#define RUNTIME_ENGINE_H

#include "base/machine.h"
#include "runtime/memory_lease.h"
#include "runtime/slab_cache.h"
#include "runtime/worker_pool.h"

/* All zeroes asks for the defaults. */
struct engine_options {
    size_t memory_bytes;           /* default: a quarter of the machine's */
    unsigned workers;              /* the most; default: the cores */
    const char *const *local_dirs; /* default: FARO_LOCAL_DIRS, TMPDIR, /tmp */
    unsigned local_dir_count;
    faro_io io;
    const struct io_backend *backend; /* overrides `io` */
    faro_direct direct;
    faro_codec spill_codec;
    struct memory_host host;
    /* The budget covers code, stacks and heap too, and workers may be pinned to cores. */
    bool whole_process;
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

struct faro_engine {
    struct budget budget;
    size_t memory_bytes; /* as it was asked for */
    /*
     * What all the workers of its jobs may plan to hold between them. The rest of the budget is for
     * their spill buffers, and for one record of `record_limit_bytes` with a key as long.
     */
    size_t work_bytes;
    size_t record_limit_bytes;
    size_t window_limit_bytes; /* for a decoder's window, and for all of job_set_aside() */

    size_t reserve_bytes; /* what the largest record can count on */
    unsigned workers;
    bool whole_process;
    struct machine machine;
    const struct io_backend *backend;
    faro_direct direct;
    faro_codec spill_codec;
    struct scratch *scratch;
    struct slab_cache cache;
    struct worker_pool pool;
    struct leases leases;
};

faro_status engine_open(const struct engine_options *options, struct faro_engine **engine);
void engine_close(struct faro_engine *engine);

/* Whether a job that moves this many bytes through files should bypass the page cache. */
bool engine_goes_direct(const struct faro_engine *engine, uint64_t bytes);

/* Sets the message for a record beyond `record_limit_bytes`. */
faro_status engine_refuse_record(const struct faro_engine *engine);

#endif
