/* The partitioners. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "jobs/partition/job.h"
#include "record/decimal.h"

#define LOT_RECORDS 2048
#define LOT_BYTES (64 * KIB)

/* Values that this worker has met lately, which spares most records the lock around the files. */
#define KNOWN_VALUES 4096
struct known_value {
    uint32_t file;
    uint32_t size; /* 0 while unused; no encoded key is empty */
    uint8_t key[56];
};

/* A very long key came out of the reserve that all workers share. */
static void shed_long_key(struct assigner *assigner)
{
    region_shrink(&assigner->keys.keys, 2 * LOT_BYTES);
    region_shrink(&assigner->keys.spare, LOT_BYTES);
}

faro_status assigner_visit_keys(struct assigner *assigner, const struct records *records,
                                keys_fn *visit, void *context, uint32_t *done)
{
    uint32_t key_at[LOT_RECORDS + 1] = {0};
    assigner->keys.budget = &assigner->job->engine->budget;
    for (*done = 0; *done < records->count;) {
        struct records lot =
            records_range(records, *done, MIN(*done + LOT_RECORDS, records->count));
        struct failure bad_key = {0};
        uint32_t encoded = 0, visited = 0;
        assigner->keys.used = 0;
        failure_keep(&bad_key, key_encode(assigner->job->input->key, &lot, 0, LOT_BYTES,
                                          &assigner->keys, key_at + 1, &encoded));
        lot = (struct records){lot.values, lot.value_at, assigner->keys.keys.data, key_at, encoded};
        faro_status status = visit(assigner, &lot, *done, context, &visited);
        *done += status ? visited : encoded;
        TRY(status ?: failure_raise(&bad_key));
    }
    shed_long_key(assigner);
    return FARO_OK;
}

static faro_status assign_ranges(struct assigner *assigner, const struct records *keyed,
                                 uint32_t first, void *partitions, uint32_t *done)
{
    ranges_find(&assigner->job->ranges, keyed, (uint32_t *)partitions + first);
    *done = keyed->count;
    return FARO_OK;
}

/* JSON's 1, 1.0 and 1e0 are one key, so they must give one name whichever of them comes first. */
static faro_status name_value(struct assigner *assigner, const struct field *field,
                              struct bytes *value)
{
    struct budget *budget = &assigner->job->engine->budget;
    struct decimal number;
    if (field->type != FIELD_NUMBER || decimal_parse(field->raw, &number) != DECIMAL_NUMBER)
        return field_value(field, &assigner->spare, budget, value);
    TRY(region_grow(&assigner->spare, budget, field->raw.size + DECIMAL_EXTRA_BYTES));
    uint8_t *text = assigner->spare.data;
    *value = (struct bytes){text, decimal_spell(&number, text) - text};
    return FARO_OK;
}

static faro_status find_file(struct assigner *assigner, struct bytes record, uint32_t *file)
{
    const struct columns *columns = key_spec_columns(assigner->job->input->key);
    struct field fields[COLUMNS_MAX];
    struct bytes values[COLUMNS_MAX];
    TRY(columns_pick(columns, record, fields));
    assigner->values.budget = &assigner->job->engine->budget;
    arena_clear(&assigner->values);
    for (size_t i = 0; i < columns->count; i++) {
        TRY(name_value(assigner, &fields[i], &values[i]));
        TRY(arena_append(&assigner->values, (struct bytes){0}, values[i]));
    }
    struct records copies = arena_records(&assigner->values);
    for (size_t i = 0; i < columns->count; i++)
        values[i] = records_value(&copies, i);
    return part_files_find(assigner->job->files, values, file);
}

static faro_status assign_values(struct assigner *assigner, const struct records *keyed,
                                 uint32_t first, void *partitions, uint32_t *done)
{
    TRY(region_reserve(&assigner->known_values, &assigner->job->engine->budget,
                       KNOWN_VALUES * sizeof(struct known_value)));
    struct known_value *table = (struct known_value *)assigner->known_values.data;
    uint32_t *files = (uint32_t *)partitions + first;
    for (*done = 0; *done < keyed->count; ++*done) {
        struct bytes key = records_key(keyed, *done);
        struct known_value *known = &table[XXH3_64bits(key.data, key.size) % KNOWN_VALUES];
        if (!bytes_equal(key, (struct bytes){known->key, known->size})) {
            TRY(find_file(assigner, records_value(keyed, *done), &known->file));
            known->size = key.size <= sizeof known->key ? key.size : 0;
            memcpy(known->key, key.data, known->size);
        }
        files[*done] = known->file;
    }
    return FARO_OK;
}

faro_status assign_partitions(struct assigner *assigner, const struct records *records,
                              uint64_t serial, uint32_t *partitions, uint32_t *done)
{
    const struct partition_job *job = assigner->job;
    uint32_t count = job->options->count;
    switch (job->options->partitioner) {
    case PARTITIONER_RANGE:
        return assigner_visit_keys(assigner, records, assign_ranges, partitions, done);
    case PARTITIONER_VALUE:
        return assigner_visit_keys(assigner, records, assign_values, partitions, done);
    case PARTITIONER_ROUND_ROBIN:
        for (uint32_t i = 0, next = serial % count; i < records->count; i++) {
            partitions[i] = next;
            next = next + 1 == count ? 0 : next + 1;
        }
        return FARO_OK;
    default:
        assigner->keys.budget = &job->engine->budget;
        TRY(key_partition(job->input->key, records, count, &assigner->keys, partitions, done));
        shed_long_key(assigner);
        return FARO_OK;
    }
}

void assigner_free(struct assigner *assigner)
{
    key_buffer_free(&assigner->keys);
    region_free(&assigner->known_values);
    region_free(&assigner->spare);
    arena_free(&assigner->values);
}
