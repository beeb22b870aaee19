#include "ops/mapreduce/mapreduce.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/process.h"
#include "ops/mapreduce/map_phase.h"
#include "ops/mapreduce/reduce_phase.h"
#include "ops/read_rounds.h"

/* More groups even out the workers' loads, but cut each sorted buffer into smaller runs. */
#define GROUPS_PER_WORKER 4
#define GROUPS_PREFERRED_MAX 64
/* Blocks are made small enough for a worker to merge this many runs at once. */
#define RUNS_EXPECTED 320
/* Half of the descriptors may be the sink's. A worker has two commands, and files of its own. */
#define WORKER_DESCRIPTORS (2 * PROCESS_DESCRIPTORS + 4)

static faro_status bind_columns(const struct mapreduce *mapreduce, const char *columns,
                                struct key_spec **key)
{
    if (!mapreduce->commands[ROLE_MAPPER])
        return input_bind(mapreduce->input, columns, key);
    struct key_options options = {.by = columns, .rules = mapreduce->rules};
    TRY_AT(key_spec_open(&mapreduce->format, &options, key), "the mapper's lines");
    return FARO_OK;
}

/* `by` is NULL for the whole record, which leaves nothing for `sort_by` to decide. */
static faro_status bind_key_and_order(struct mapreduce *mapreduce, const char *by)
{
    char *both = NULL;
    TRY(bind_columns(mapreduce, by, &mapreduce->key));
    TRY(key_spec_use_hash(mapreduce->key));
    if (by && mapreduce->sort_by && asprintf(&both, "%s,%s", by, mapreduce->sort_by) < 0)
        return fail_memory();
    faro_status status = bind_columns(mapreduce, both ?: by, &mapreduce->order);
    free(both);
    return status;
}

/* Whether the default key needs more than a sort buffer has built in: byte order and two hashes. */
static bool needs_key_spec(const struct mapreduce *mapreduce)
{
    const struct key_rules *rules = mapreduce->rules;
    return mapreduce->sort_by || rules->locale || rules->order_count ||
           (rules->hash != HASH_XXH3 && rules->hash != HASH_HADOOP);
}

faro_status mapreduce_bind_keys(struct mapreduce *mapreduce)
{
    const struct format *format = &mapreduce->format;
    if (mapreduce->by)
        return bind_key_and_order(mapreduce, mapreduce->by);
    if (!format_is_table(format))
        return mapreduce->sort_by
                   ? fail(FARO_E_ARGUMENT, "{sort-by} orders the records of a key; add {by}")
                   : bind_key_and_order(mapreduce, NULL);
    mapreduce->has_hadoop_lines = format->kind == FORMAT_LINES;
    bool is_plain = mapreduce->has_hadoop_lines && !needs_key_spec(mapreduce);
    return is_plain ? FARO_OK : bind_key_and_order(mapreduce, "1");
}

/* Whether the dataset's partitions are those that the options ask for. */
static bool keeps_partitions(const struct mapreduce *mapreduce, const struct dataset *dataset)
{
    const struct partitioning *stored = &dataset->manifest.schema.partitioning;
    if (mapreduce->partitions != dataset->partitions || mapreduce->commands[ROLE_COMBINER])
        return false;
    if (mapreduce->by && !partitioning_has_key(stored, mapreduce->key))
        return false;
    return mapreduce->rules->hash == HASH_XXH3 ||
           (mapreduce->key && stored->partitioner == PARTITIONER_HASH &&
            bytes_equal(stored->hash, bytes_of_string(key_spec_hash(mapreduce->key))));
}

/* The dataset's key is the default, and its partitions stay unless the options ask for others. */
static faro_status bind_dataset(struct mapreduce *mapreduce, const struct dataset *dataset)
{
    const struct schema *schema = &dataset->manifest.schema;
    const struct partitioning *stored = &schema->partitioning;
    bool has_key = stored->key.size;
    const char *by = mapreduce->by ?: stored->by.size ? (const char *)stored->by.data : NULL;
    mapreduce->partitions = mapreduce->partitions ?: dataset->partitions;
    if (by || has_key)
        TRY(bind_key_and_order(mapreduce, by));
    mapreduce->in_place = keeps_partitions(mapreduce, dataset);
    if (!mapreduce->in_place) {
        mapreduce->partitions = MAX(mapreduce->partitions, 1);
        return mapreduce->key ? FARO_OK : mapreduce_bind_keys(mapreduce);
    }
    if (mapreduce->sort_by)
        return mapreduce->key ? FARO_OK
                              : bind_columns(mapreduce, mapreduce->sort_by, &mapreduce->order);
    if ((schema->sorting != SORTING_NONE && !mapreduce->by) ||
        stored->partitioner == PARTITIONER_VALUE) {
        key_spec_close(mapreduce->order);
        mapreduce->order = NULL;
    }
    return FARO_OK;
}

static faro_status check_lines(const struct input *input)
{
    if (format_is_text(&input->format) && input->format.terminator == '\n')
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "%s: its format is %s, but commands take lines that end with a newline; convert it "
                "to text first",
                input->name, input_format_name(input).text);
}

static void describe_result(const struct mapreduce *mapreduce, struct operation *operation)
{
    struct schema *schema = &operation->output.schema;
    struct plan *plan = &operation->plan;
    schema->partitioning.count = mapreduce->partitions;
    if (mapreduce->commands[ROLE_MAPPER] || mapreduce->commands[ROLE_REDUCER]) {
        schema->format = format_of_kind(FORMAT_LINES);
        schema->header = schema->names = (struct bytes){0};
        operation->output.expected_bytes = 0;
        plan->writes_every_record = false;
    }
    plan->may_hold_far_less = mapreduce->commands[ROLE_MAPPER] ||
                              mapreduce->commands[ROLE_COMBINER] || mapreduce->in_place;
    if (mapreduce->in_place && !mapreduce->order)
        plan->held_bytes = 0;
    const char *shuffle = !mapreduce->in_place ? "yes, by hash"
                          : mapreduce->order   ? "no, each of the dataset's partitions is sorted"
                                               : "no, the dataset's partitions are taken as stored";
    notes_set(&plan->notes, "shuffle", "%s", shuffle);
    notes_set(&operation->job->stats.notes, "shuffle", "%s", shuffle);
    notes_set(&plan->notes, "partitions", "%" PRIu64, mapreduce->partitions);
}

static faro_status plan_mapreduce(struct operation *operation)
{
    struct mapreduce *mapreduce = operation->state;
    struct job *job = mapreduce->job = operation->job;
    struct input *input = mapreduce->input = operation->inputs[0];
    TRY(check_lines(input));
    if (!mapreduce->commands[ROLE_MAPPER]) {
        uint8_t separator = mapreduce->format.separator;
        mapreduce->format = input->format;
        if (!input->key) /* raw lines have none of their own */
            mapreduce->format.separator = separator;
        TRY(input->dataset && input->key ? bind_dataset(mapreduce, input->dataset)
                                         : mapreduce_bind_keys(mapreduce));
    }
    if (!mapreduce->in_place)
        mapreduce->partitions = mapreduce->partitions ?: 1;
    job->workers =
        CLAMP(job->engine->machine.descriptors / 2 / WORKER_DESCRIPTORS, 1, job->workers);
    describe_result(mapreduce, operation);
    return FARO_OK;
}

static faro_status open_groups(struct mapreduce *mapreduce)
{
    struct job *job = mapreduce->job;
    uint32_t wanted = MIN(job->workers * GROUPS_PER_WORKER, GROUPS_PREFERRED_MAX);
    uint32_t count = MIN(mapreduce->partitions, MAX(wanted, job->workers));
    if (!(mapreduce->groups = calloc(count, sizeof *mapreduce->groups)))
        return fail_memory();
    while (mapreduce->group_count < count)
        mapreduce->groups[mapreduce->group_count++].job = job;
    return FARO_OK;
}

static faro_status run_mapreduce(struct operation *operation)
{
    struct mapreduce *mapreduce = operation->state;
    mapreduce->sink = operation->sink;
    TRY(process_check_support());
    /* Workers may be pinned, but the job's own thread is not. */
    sched_getaffinity(0, sizeof mapreduce->cores, &mapreduce->cores);
    rounds_fit_blocks(mapreduce->job, mapreduce_merge_bytes(mapreduce), RUNS_EXPECTED);
    if (!mapreduce->in_place)
        TRY(open_groups(mapreduce) ?: map_phase_run(mapreduce));
    TRY(reduce_phase_run(mapreduce));
    counters_report(&mapreduce->counters, mapreduce->job);
    return FARO_OK;
}

static void close_mapreduce(struct operation *operation)
{
    struct mapreduce *mapreduce = operation->state;
    for (uint32_t group = 0; group < mapreduce->group_count; group++)
        runs_free(&mapreduce->groups[group]);
    free(mapreduce->groups);
    key_spec_close(mapreduce->key);
    key_spec_close(mapreduce->order);
}

const struct operator_methods mapreduce_operator = {plan_mapreduce, run_mapreduce, close_mapreduce};
