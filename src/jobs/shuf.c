#include "jobs/shuf.h"

#include "jobs/part_files.h"
#include "jobs/sort/phases.h"
#include "jobs/target.h"

#define KEY_BYTES sizeof(uint64_t)
#define PIECES_AT_ONCE 64

/* Keys are tallied by their length in bits and their next few bits, like floating-point numbers. */
#define MANTISSA_BITS 4
#define MAGNITUDES ((64 - MANTISSA_BITS + 1) << MANTISSA_BITS)

struct shuf {
    const struct shuf_job *job;
    struct runs runs;

    /* With a count, a key is of no use once that many smaller ones have been seen. */
    pthread_mutex_t mutex;
    uint64_t tally[MAGNITUDES];

    /* Numbers the merged records, slice by slice. */
    struct turn turn;
    uint64_t merged;
};

/* Output `index` of SplitMix64 from `state`. docs/commands.md promises these bits for good. */
static inline uint64_t split_mix(uint64_t state, uint64_t index)
{
    uint64_t mixed = state + (index + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

/* The state whose outputs are the keys of one input's records. */
static uint64_t state_of_input(const struct shuf *shuf, uint64_t input)
{
    return split_mix(split_mix(shuf->job->seed, 0), input);
}

static faro_status add_all(void *context, struct worker *worker, const struct feed_batch *batch,
                           struct region *space)
{
    struct shuf *shuf = context;
    struct records keyed = batch->records;
    size_t keys_bytes = keyed.count * KEY_BYTES;
    TRY(region_grow(space, &worker->engine->budget,
                    keys_bytes + (keyed.count + 1) * sizeof(uint32_t)));
    uint8_t *keys = space->data;
    uint32_t *key_at = (uint32_t *)(keys + keys_bytes);
    uint64_t state = state_of_input(shuf, batch->position.input), first = batch->position.record;
    for (uint32_t i = 0; i < keyed.count; i++) {
        store_be64(keys + i * KEY_BYTES, split_mix(state, first + i));
        key_at[i] = i * KEY_BYTES;
    }
    key_at[keyed.count] = keys_bytes;
    keyed.keys = keys;
    keyed.key_at = key_at;
    return runs_add(&shuf->runs, worker, &keyed, batch->position);
}

/* Never falls as the key rises. */
static inline unsigned magnitude_of(uint64_t key)
{
    unsigned shift = bit_width(key >> (MANTISSA_BITS + 1));
    return (shift << MANTISSA_BITS) + (key >> shift);
}

/* Counts a batch's keys. Returns the greatest magnitude that may still reach the result. */
static unsigned tally_keys(struct shuf *shuf, uint64_t state, uint64_t first, uint32_t count)
{
    uint32_t tally[MAGNITUDES] = {0};
    for (uint32_t i = 0; i < count; i++)
        tally[magnitude_of(split_mix(state, first + i))]++;

    pthread_mutex_lock(&shuf->mutex);
    unsigned magnitude = 0;
    for (uint64_t seen = 0;; magnitude++) {
        seen += shuf->tally[magnitude] += tally[magnitude];
        if (seen >= shuf->job->count || magnitude == MAGNITUDES - 1)
            break;
    }
    pthread_mutex_unlock(&shuf->mutex);
    return magnitude;
}

static faro_status pick_useful(struct shuf *shuf, const struct feed_batch *batch,
                               struct arena *useful)
{
    uint64_t state = state_of_input(shuf, batch->position.input), first = batch->position.record;
    unsigned last_magnitude = tally_keys(shuf, state, first, batch->records.count);
    for (uint32_t i = 0; i < batch->records.count; i++) {
        uint64_t key = split_mix(state, first + i);
        if (magnitude_of(key) > last_magnitude)
            continue;
        uint8_t encoded[KEY_BYTES + SLACK_BYTES];
        store_be64(encoded, key);
        TRY(arena_append(useful, (struct bytes){encoded, KEY_BYTES},
                         records_value(&batch->records, i)));
    }
    return FARO_OK;
}

/* Of N records, this keeps about count * (1 + ln(N / count)). */
static faro_status add_useful(void *context, struct worker *worker, const struct feed_batch *batch,
                              struct region *unused)
{
    (void)unused;
    struct shuf *shuf = context;
    struct arena useful = {.budget = &worker->engine->budget};
    faro_status status = pick_useful(shuf, batch, &useful);
    if (status == FARO_OK && useful.count) {
        struct records records = arena_records(&useful);
        status = runs_add(&shuf->runs, worker, &records, batch->position);
    }
    arena_free(&useful);
    return status;
}

static faro_status read_input(struct shuf *shuf, const struct shuf_job *job)
{
    struct faro_engine *engine = job->input->engine;
    *shuf = (struct shuf){
        .job = job,
        .runs = {.engine = engine},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .turn = TURN_INIT,
    };
    if (!job->count)
        return FARO_OK;
    bool all = job->count == SHUF_ALL;
    return read_phase_run(&(struct read_phase){
        .input = job->input,
        .runs = &shuf->runs,
        .feed = {.extra_bytes = KEY_BYTES + sizeof(uint32_t) + KEY_SORT_BYTES},
        .memory_bytes = all ? engine->work_bytes : engine->work_bytes / 2, /* half for the copies */
        .add = all ? add_all : add_useful,
        .context = shuf,
        /* The tally need not be kept: one that starts again only drops fewer keys. */
        .resume = job->resume,
    });
}

/* Gives the slice's records that are within the count, and the first one's place in the result. */
static faro_status number_slice(struct shuf *shuf, struct worker *worker, const struct slice *slice,
                                struct selection *wanted, uint64_t *first)
{
    TRY(turn_wait(&shuf->turn, worker, slice->ticket));
    *first = shuf->merged;
    *wanted =
        selection_range(&slice->records, 0, MIN(slice->records.count, shuf->job->count - *first));
    shuf->merged += wanted->count;
    turn_pass(&shuf->turn, slice->ticket + 1);
    return FARO_OK;
}

static faro_status write_wanted(void *context, struct worker *worker, const struct slice *slice,
                                struct port *port)
{
    struct selection wanted;
    uint64_t first;
    TRY(number_slice(context, worker, slice, &wanted, &first));
    return port_gather(port, &wanted);
}

faro_status shuf_to_output(const struct shuf_job *job, struct output *output)
{
    struct shuf shuf;
    faro_status status = read_input(&shuf, job);
    if (status == FARO_OK)
        status = write_phase_run(&(struct write_phase){
            .input = job->input,
            .runs = &shuf.runs,
            .output = output,
            .memory_bytes = job->input->engine->work_bytes,
            .write = job->count == SHUF_ALL ? NULL : write_wanted,
            .context = &shuf,
        });
    runs_free(&shuf.runs);
    return status;
}

struct sharding {
    struct shuf *shuf;
    struct part_files *files;
    struct merge_plan plan;
    uint64_t small_records; /* what each shard holds; the first `large_count` hold one more */
    uint64_t large_count;
};

/* The shard of the record at `place`, and how many of that shard's records start there. */
static uint32_t shard_at(const struct sharding *sharding, uint64_t place, uint64_t *remaining)
{
    uint64_t size = sharding->small_records + 1, before = 0;
    if (place >= sharding->large_count * size) {
        before = sharding->large_count;
        place -= before * size--;
    }
    *remaining = size - place % size;
    return before + place / size;
}

static faro_status shard_slice(const struct sharding *sharding, struct worker *worker,
                               const struct slice *slice, struct part_port *port)
{
    struct selection wanted;
    uint64_t first;
    TRY(number_slice(sharding->shuf, worker, slice, &wanted, &first));
    size_t at = 0;
    do {
        struct part_piece pieces[PIECES_AT_ONCE];
        size_t count = 0;
        while (count < PIECES_AT_ONCE && at < wanted.count) {
            uint64_t remaining;
            uint32_t shard = shard_at(sharding, first + at, &remaining);
            size_t end = MIN(at + remaining, wanted.count);
            pieces[count++] =
                (struct part_piece){.file = shard, .records = selection_range(&wanted, at, end)};
            at = end;
        }
        TRY(part_port_write(port, slice->ticket, pieces, count, at == wanted.count));
    } while (at < wanted.count);
    return FARO_OK;
}

static faro_status shard_slices(const struct sharding *sharding, struct worker *worker,
                                struct slice *slice, struct part_port *port)
{
    for (;;) {
        TRY(merge_next(sharding->plan.merge, worker, slice));
        if (!slice->records.count)
            return part_port_drain(port);
        TRY(shard_slice(sharding, worker, slice, port));
    }
}

static faro_status shard_work(struct worker *worker, void *context)
{
    const struct sharding *sharding = context;
    size_t port_bytes =
        MIN(sharding->plan.output_bytes, 2 * merge_slice_bytes(sharding->plan.merge));
    struct part_port *port;
    TRY(part_port_open(sharding->files, worker, port_bytes, &port));
    struct slice slice = {0};
    faro_status status = shard_slices(sharding, worker, &slice, port);
    slice_close(&slice);
    part_port_close(port);
    return status;
}

static faro_status fill_shards(const struct shuf_job *job, uint32_t count, struct part_files *files)
{
    struct faro_engine *engine = job->input->engine;
    struct shuf shuf;
    faro_status status = read_input(&shuf, job);
    uint64_t total = MIN(job->count, input_records(job->input));
    struct sharding sharding = {&shuf, files, {0}, total / count, total % count};
    if (status == FARO_OK)
        status = merge_plan_open(&shuf.runs, engine->work_bytes, &sharding.plan);
    if (status == FARO_OK)
        status = workers_run(engine, sharding.plan.workers, shard_work, &sharding);
    merge_close(sharding.plan.merge);
    runs_free(&shuf.runs);
    return status ? status : part_files_finish(files);
}

faro_status shuf_to_shards(const struct shuf_job *job, const struct shuf_shards *shards)
{
    const struct input *input = job->input;
    struct part_files_options options = {
        .target = &shards->target,
        .count = shards->count,
        .suffix = shards->suffix,
        .top = input->top,
    };
    struct schema schema = {
        .layout = LAYOUT_FILES,
        .format = input->format,
        .header = input->top,
        .names = input->header,
        .partitioning = {.partitioner = PARTITIONER_CUSTOM, .count = shards->count},
    };
    struct dataset_target target = target_for_input(shards->target, input);
    TRY(dataset_builder_open(input->engine, &target, &options.builder));
    struct part_files *files = NULL;
    faro_status status = part_files_open(input->engine, &options, &files);
    if (status == FARO_OK)
        status = fill_shards(job, shards->count, files);
    part_files_close(files);
    if (status == FARO_OK)
        status = dataset_builder_commit(options.builder, &schema);
    dataset_builder_close(options.builder);
    return status;
}
