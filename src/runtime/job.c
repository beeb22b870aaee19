#include "runtime/job.h"

#include "base/text.h"

/* A thread and its ring take about as long to start as this takes to process. */
#define INPUT_PER_WORKER_BYTES (256 * KIB)

void job_open(struct job *job, struct faro_engine *engine, lease_spill_fn *spill, void *handle)
{
    job->engine = engine;
    job->budget = &engine->budget;
    job->record_limit_bytes = engine->record_limit_bytes;
    job->work_bytes = engine->work_bytes;
    job->reserve_bytes = engine->reserve_bytes;
    job->block_bytes = engine->cache.slab_bytes / BLOCKS_PER_SLAB;
    job->workers = engine->workers;
    job->spills = (struct slab_owner){.cache = &engine->cache,
                                      .scratch = engine->scratch,
                                      .codec = engine->spill_codec,
                                      .written_bytes = &job->stats.spill_bytes};
    lease_open(&job->lease, &engine->leases, spill, handle);
}

void job_close(struct job *job)
{
    if (!job->engine)
        return;
    lease_close(&job->lease);
    slab_owner_close(&job->spills);
    if (job->spills.scratch != job->engine->scratch)
        scratch_close(job->spills.scratch);
}

faro_status job_lease_memory(struct job *job, size_t memory_bytes)
{
    const struct leases *all = &job->engine->leases;
    size_t bytes = lease_await(&job->lease, MIN(memory_bytes, all->work_bytes), &job->cancelled);
    /* Workers are in proportion to memory. A lone job gets half of that, and all the workers. */
    job->workers = CLAMP(howmany(2 * bytes, all->work_bytes / all->workers + 1), 1, job->workers);
    /* The engine has spill buffers for one job's workers only, so the lease pays for these. */
    job->work_bytes = MAX(bytes - MIN(job->workers * all->spill_buffer_bytes, bytes / 2), 96 * KIB);
    return job_check(job);
}

void job_set_aside(struct job *job, size_t bytes)
{
    bytes = MIN(bytes, job->engine->window_limit_bytes - job->aside_bytes);
    job->aside_bytes += bytes;
    /* Take from `work_bytes` until it is as small as the reserve, and then from both equally. */
    size_t left = job->work_bytes + job->reserve_bytes - bytes;
    size_t work = left - MIN(job->reserve_bytes, left / 2);
    job->work_bytes = MIN(job->work_bytes, work);
    job->reserve_bytes = left - job->work_bytes;
}

size_t job_spare_bytes(const struct job *job, size_t largest_record_bytes)
{
    size_t bytes = job->owns_engine ? MIN(job->reserve_bytes, job->budget->plan_bytes / 4) : 0;
    /* Such a record is held once as it was spilled, and perhaps once more as a row. */
    return bytes - MIN(2 * largest_record_bytes, bytes);
}

unsigned job_workers_for(const struct job *job, uint64_t input_bytes)
{
    uint64_t worth = input_bytes / MIN(INPUT_PER_WORKER_BYTES, job->work_bytes / 16);
    return CLAMP(worth, 1, job->workers);
}

void job_warn(const struct job *job, const char *format, ...)
{
    char line[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_vprint(line, sizeof line, format, arguments);
    va_end(arguments);
    if (job->warn)
        job->warn(job->warn_context, line);
}
