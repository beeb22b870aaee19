#include "runtime/engine.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "base/text.h"
#include "codec/decoder.h"
#include "io/write_behind.h"

/* A smaller budget may be exceeded, because the largest record must still fit. */
#define FIRM_BUDGET_BYTES (64 * MIB)
#define LEAST_PLAN_BYTES (128 * KIB)
/* Code, libraries and the small heap; then a stack and a ring for each worker. */
#define PROCESS_BYTES (7 * MIB)
#define THREAD_BYTES (256 * KIB)
/* A worker with less would spend its time on tiny runs. */
#define WORKER_LEAST_BYTES (16 * MIB)
/* A job: streams, inputs, directories. A worker: a ring, a map output's three files, one spare. */
#define JOB_DESCRIPTORS 16
#define WORKER_DESCRIPTORS 5
#define CODEC_STATE_BYTES (1 * MIB)

/* Divides up the budget, and returns the size of a slab. */
static size_t plan_memory(struct faro_engine *engine, unsigned most_workers)
{
    size_t firm = MAX(engine->memory_bytes, FIRM_BUDGET_BYTES);
    engine->workers = MIN(most_workers, firm / WORKER_LEAST_BYTES);
    size_t descriptors = MAX(engine->machine.descriptors, JOB_DESCRIPTORS + WORKER_DESCRIPTORS);
    engine->workers = MIN(engine->workers, (descriptors - JOB_DESCRIPTORS) / WORKER_DESCRIPTORS);
    engine->record_limit_bytes = MIN(firm / 8, GIB);
    engine->window_limit_bytes = decoder_window_limit(firm);

    size_t limit = firm;
    if (engine->whole_process)
        limit -= PROCESS_BYTES + engine->workers * THREAD_BYTES;
    size_t plan = CLAMP(engine->memory_bytes, LEAST_PLAN_BYTES, limit);
    engine->budget.limit_bytes = limit;
    engine->budget.plan_bytes = plan;

    /* A sixteenth of a worker's share may be in flight to the disks, in slabs of up to 2 MiB. */
    size_t share = MAX(engine->memory_bytes, plan) / engine->workers / (16 * SPILL_BUFFERS);
    size_t slab = CLAMP((size_t)1 << bit_width(share / 2), 16 * KIB, SLAB_BYTES_MAX);
    size_t spilling = engine->workers * ((SPILL_BUFFERS + 2) * slab + CODEC_STATE_BYTES);
    size_t oversize = 2 * engine->record_limit_bytes;
    size_t lists = limit / 32;
    engine->work_bytes = MIN(limit - spilling - oversize - lists, plan / 4 * 3);
    engine->reserve_bytes = limit - spilling - lists - engine->work_bytes;
    return slab;
}

static uint64_t cached_bytes(const struct faro_engine *engine)
{
    if (engine->direct != FARO_DIRECT_AUTO)
        return engine->direct == FARO_DIRECT_ON ? 0 : UINT64_MAX;
    /* The other half of the page cache is left for the input, and for other processes. */
    uint64_t ours = MIN(engine->budget.plan_bytes, engine->machine.free_bytes / 2);
    return (engine->machine.free_bytes - ours) / 2;
}

/* Only the command does this. A program that uses the library manages its own dirty pages. */
static void bound_dirty_pages(const struct faro_engine *engine)
{
    uint64_t room = engine->machine.free_bytes;
    if (engine->whole_process && engine->machine.small_cgroup)
        write_behind_start((room - MIN(room, engine->budget.plan_bytes)) / 3);
}

static faro_status open_scratch(struct faro_engine *engine, const struct engine_options *options,
                                const char *const *dirs, unsigned dir_count)
{
    struct scratch_options scratch = {
        .dirs = dirs,
        .dir_count = dir_count,
        .files_per_dir = MIN(engine->workers, engine->machine.descriptors / 16 / dir_count),
        .extent_bytes_max = engine->cache.slab_bytes,
        .cached_bytes = cached_bytes(engine),
        .warn = options->warn,
        .warn_context = options->warn_context,
    };
    return scratch_open(&scratch, &engine->scratch);
}

static faro_status open_default_scratch(struct faro_engine *engine,
                                        const struct engine_options *options)
{
    const char *listed = getenv("FARO_LOCAL_DIRS"), *temporary = getenv("TMPDIR");
    if (!listed || !listed[strspn(listed, ",")]) {
        temporary = temporary && *temporary ? temporary : "/tmp";
        return open_scratch(engine, options, &temporary, 1);
    }
    char *text = strdup(listed), *rest;
    const char **dirs = calloc(strlen(listed), sizeof *dirs);
    unsigned count = 0;
    if (text && dirs)
        for (char *dir = strtok_r(text, ",", &rest); dir; dir = strtok_r(NULL, ",", &rest))
            dirs[count++] = dir;
    faro_status status = count ? open_scratch(engine, options, dirs, count) : fail_memory();
    free(dirs);
    free(text);
    return status;
}

/* Half of the address space is left for libraries, stacks, the heap and regions being moved. */
static uint64_t mappable_bytes(void)
{
    uint64_t addresses = machine_soft_limit(RLIMIT_AS), data = machine_soft_limit(RLIMIT_DATA);
    return MIN(addresses, data) / 2;
}

static faro_status start(struct faro_engine *engine, const struct engine_options *options)
{
    engine->machine = machine_probe("");
    engine->memory_bytes = options->memory_bytes ?: engine->machine.memory_bytes / 4;
    /* A budget that the host cannot honour would end in its out-of-memory killer. */
    engine->memory_bytes = MIN(engine->memory_bytes, engine->machine.memory_bytes);
    engine->memory_bytes = MIN(engine->memory_bytes, mappable_bytes());
    engine->whole_process = options->whole_process;
    engine->direct = options->direct;
    engine->budget.host = options->host;
    engine->backend = options->backend;
    if (!engine->backend)
        TRY(io_backend_choose(options->io, &engine->backend));
    size_t slab_bytes = engine->cache.slab_bytes =
        plan_memory(engine, options->workers ?: engine->machine.cores);
    bound_dirty_pages(engine);
    if (options->local_dir_count)
        TRY(open_scratch(engine, options, options->local_dirs, options->local_dir_count));
    else
        TRY(open_default_scratch(engine, options));

    engine->spill_codec = options->spill_codec;
    engine->cache = (struct slab_cache){.budget = &engine->budget,
                                        .pool = &engine->pool,
                                        .slab_bytes = slab_bytes,
                                        .dir_count = scratch_dir_count(engine->scratch)};
    slab_cache_open(&engine->cache);
    engine->pool =
        (struct worker_pool){.backend = engine->backend, .places_threads = engine->whole_process};
    engine->leases =
        (struct leases){.budget = &engine->budget,
                        .work_bytes = engine->work_bytes,
                        .workers = engine->workers,
                        .spill_buffer_bytes = (SPILL_BUFFERS + 1) * slab_bytes + 2 * MIB};
    leases_open(&engine->leases);
    return FARO_OK;
}

faro_status engine_open(const struct engine_options *options, struct faro_engine **out)
{
    struct faro_engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return fail_memory();
    faro_status status = start(engine, options);
    if (status)
        engine_close(engine);
    else
        *out = engine;
    return status;
}

void engine_close(struct faro_engine *engine)
{
    if (!engine)
        return;
    worker_pool_close(&engine->pool);

    scratch_close(engine->scratch);
    free(engine);
}

bool engine_goes_direct(const struct faro_engine *engine, uint64_t bytes)
{
    /* An unknown size is no reason to leave the page cache. */
    if (bytes == UINT64_MAX)
        return engine->direct == FARO_DIRECT_ON;
    return bytes >= cached_bytes(engine);
}

faro_status engine_refuse_record(const struct faro_engine *engine)
{
    if (engine->record_limit_bytes == GIB)
        return fail(FARO_E_LIMIT, "a record is longer than the limit of %s", size_text(GIB).text);
    return fail(FARO_E_LIMIT,
                "a record is longer than the limit of %s, an eighth of the budget; raise {memory}",
                size_text(engine->record_limit_bytes).text);
}
