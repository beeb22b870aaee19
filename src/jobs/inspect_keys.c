/*
 * Finds the heaviest keys in two passes and fixed memory. The first picks candidates with the
 * Misra-Gries algorithm, in small buckets: a key that finds its bucket full subtracts one from
 * every count there, so only frequent keys remain. The second counts the best candidates exactly.
 */
#include "jobs/inspect.h"

#include <stdlib.h>

#include "codec/checksum.h"

#define SEARCH_BYTES (256 * MIB)
#define BUCKETS 4096
#define WAYS 8
#define CANDIDATES 256
#define VALUE_BYTES_MAX (size_t)1024

struct tally {
    uint64_t hash;
    struct heavy_key key;
};

struct key_search {
    struct job *job;
    const struct dataset *dataset;
    const struct size_survey *sizes;
    struct key_survey *survey;
    struct key_spec *spec;
    struct key_buffer keys;
    struct region table, spare;
    uint32_t map_step; /* between the maps that are read */
    bool counting;     /* the second pass: the table is the candidates, by hash */
};

static void add_candidate(struct tally *bucket, uint64_t hash)
{
    struct tally *free_way = NULL;
    for (struct tally *way = bucket; way < bucket + WAYS; way++) {
        if (way->hash == hash) {
            way->key.records++;
            return;
        }
        if (!way->key.records)
            free_way = way;
    }
    if (free_way)
        *free_way = (struct tally){hash, .key.records = 1};
    for (struct tally *way = bucket; !free_way && way < bucket + WAYS; way++)
        way->key.records--;
}

static faro_status keep_values(struct key_search *search, struct bytes record)
{
    const struct columns *columns = key_spec_columns(search->spec);
    struct record_buffer *values = &search->survey->values;
    struct field fields[COLUMNS_MAX];
    fields[0] = plain_field(format_content(&search->dataset->manifest.schema.format, record));
    if (columns->count)
        TRY(columns_pick(columns, record, fields));
    for (size_t i = 0; i < search->survey->column_count; i++) {
        struct bytes value;
        TRY(field_value(&fields[i], &search->spare, values->budget, &value));
        value.size = MIN(value.size, VALUE_BYTES_MAX);
        TRY(record_buffer_append(values, (struct bytes){value.data, 0}, value));
    }
    return FARO_OK;
}

static int by_hash(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static int by_weight(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    int sign = (a->key.records < b->key.records) - (a->key.records > b->key.records);
    return sign ? sign : by_hash(a, b);
}

static faro_status add_records(void *context, const struct selection *records, uint32_t partition)
{
    struct key_search *search = context;
    struct tally *table = (struct tally *)search->table.data;
    for (size_t i = 0; i < records->count; i++) {
        struct bytes record = selection_value(records, i), key;
        TRY(key_of_record(search->spec, record, &search->keys, &key));
        struct tally wanted = {.hash = checksum_xxh3(key.data, key.size)};
        if (!search->counting) {
            /* The low bits may be the partition's number. */
            add_candidate(table + (wanted.hash >> 32) % BUCKETS * WAYS, wanted.hash);
            continue;
        }
        struct tally *found = bsearch(&wanted, table, CANDIDATES, sizeof *table, by_hash);
        if (found && !found->key.records++) {
            found->key = (struct heavy_key){partition, 1, search->survey->values.count};
            TRY(keep_values(search, record));
        }
    }
    return FARO_OK;
}

static faro_status run_pass(struct key_search *search)
{
    const struct dataset *dataset = search->dataset;
    uint32_t step = search->survey->estimated ? search->map_step : dataset->maps;
    for (unsigned i = 0; i < search->survey->partitions_searched; i++) {
        uint32_t partition = search->sizes->largest[i].partition;
        for (uint32_t map = 0; map < dataset->maps; map += step) {
            uint32_t end = search->survey->estimated ? map + 1 : dataset->maps;
            TRY(inspect_records(search->job, dataset,
                                (faro_range){partition, partition + 1, map, end}, add_records,
                                search));
        }
    }
    return FARO_OK;
}

/* Whole partitions for as long as they fit, or else evenly spaced maps of the largest. */
static void choose_sample(struct key_search *search)
{
    const struct size_survey *sizes = search->sizes;
    uint64_t bytes = sizes->largest[0].bytes;
    unsigned count = 1;
    search->map_step = MIN((bytes - 1) / SEARCH_BYTES + 1, search->dataset->maps);
    while (count < sizes->largest_count && (bytes += sizes->largest[count].bytes) <= SEARCH_BYTES)
        count++;
    search->survey->partitions_searched = count;
    search->survey->estimated = search->map_step > 1;
}

static faro_status run_search(struct key_search *search)
{
    struct key_survey *survey = search->survey;
    TRY(region_reserve(&search->table, search->keys.budget, BUCKETS * WAYS * sizeof(struct tally)));
    struct tally *table = (struct tally *)search->table.data;
    survey->column_count = MAX(key_spec_columns(search->spec)->count, 1);
    choose_sample(search);
    TRY(run_pass(search));

    qsort(table, BUCKETS * WAYS, sizeof *table, by_weight);
    qsort(table, CANDIDATES, sizeof *table, by_hash);
    for (size_t i = 0; i < CANDIDATES; i++)
        table[i].key.records = 0;
    search->counting = true;
    TRY(run_pass(search));

    qsort(table, CANDIDATES, sizeof *table, by_weight);
    uint32_t maps = search->dataset->maps, maps_read = (maps - 1) / search->map_step + 1;
    for (; survey->key_count < INSPECT_KEYS && table->key.records > 1; table++) {
        table->key.records = table->key.records * maps / maps_read;
        survey->keys[survey->key_count++] = table->key;
    }
    return FARO_OK;
}

/* A list or a locale changes the order of keys, but not which are equal. A format of dates does. */
static bool groups_alike(const struct partitioning *partitioning, const struct key_spec *spec)
{
    const char *description = (const char *)partitioning->key.data;
    return partitioning_has_key(partitioning, spec) ||
           (strchr(description, '@') && !strstr(description, "@date-format"));
}

faro_status inspect_keys(struct job *job, const struct dataset *dataset,
                         const struct size_survey *sizes, struct key_survey *survey)
{
    const struct schema *schema = &dataset->manifest.schema;
    const struct partitioning *partitioning = &schema->partitioning;
    struct budget *budget = &dataset->engine->budget;
    *survey = (struct key_survey){.values.budget = budget};
    if (!partitioning->key.size || schema->raw || !sizes->largest_count)
        return FARO_OK;

    struct key_search search = {job, dataset, sizes, survey, .keys.budget = budget};
    struct key_options options = {.by =
                                      partitioning->by.size ? (char *)partitioning->by.data : NULL};
    TRY(key_spec_open(&schema->format, &options, &search.spec));
    faro_status status = groups_alike(partitioning, search.spec) ? run_search(&search) : FARO_OK;
    key_spec_close(search.spec);
    key_buffer_free(&search.keys);
    region_free(&search.table);
    region_free(&search.spare);
    return status;
}
