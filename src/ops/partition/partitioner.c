

#include "ops/partition/partitioner.h"
#include "format/decimal.h"
#include "key/partition_hash.h"
#include "sink/files_sink.h"

#define GROUP_RECORDS 2048
#define GROUP_BYTES (64 * KIB)

/* Values that this worker has met lately, which spares most records the lock around the files. */
#define KNOWN_VALUES 4096
struct known_value {
    uint32_t file;
    uint32_t size; /* 0 while unused; no encoded key is empty */
    uint8_t key[56];
};

/* Sees some records and their keys, from ordinal `first`. *done counts the good ones. */
typedef faro_status keys_fn(struct assigner *assigner, const struct records *keyed, uint32_t first,
                            void *context, uint32_t *done);

/* Encodes the partitioning keys in groups that stay in the processor's cache. */
static faro_status visit_keys(struct assigner *assigner, const struct records *records,
                              keys_fn *visit, void *context, uint32_t *done)
{
    uint32_t key_at[GROUP_RECORDS + 1] = {0};

    for (*done = 0; *done < records->count;) {
        struct records group =
            records_range(records, *done, MIN(*done + GROUP_RECORDS, records->count));
        struct failure bad_key = {0};
        uint32_t encoded = 0, visited = 0;
        assigner->worker->keys.used = 0;
        failure_keep(&bad_key, key_encode(assigner->partition->input->key, &group, 0, GROUP_BYTES,
                                          &assigner->worker->keys, key_at + 1, &encoded));
        group = (struct records){group.values, group.value_at, assigner->worker->keys.keys.data,
                                 key_at, encoded};
        faro_status status = visit(assigner, &group, *done, context, &visited);
        *done += status ? visited : encoded;
        TRY(status ?: failure_raise(&bad_key));
    }

    return FARO_OK;
}

static faro_status sample_group(struct assigner *assigner, const struct records *keyed,
                                uint32_t first, void *context, uint32_t *done)
{
    struct position position = *(const struct position *)context;
    position.record += first;
    *done = 0;
    return ranges_sample(&assigner->partition->ranges, keyed, position);
}

faro_status sample_keys(struct assigner *assigner, const struct records *records,
                        struct position first, uint32_t *done)
{
    return visit_keys(assigner, records, sample_group, &first, done);
}

static faro_status assign_ranges(struct assigner *assigner, const struct records *keyed,
                                 uint32_t first, void *partitions, uint32_t *done)
{
    ranges_find(&assigner->partition->ranges, keyed, (uint32_t *)partitions + first);
    *done = keyed->count;
    return FARO_OK;
}

/* JSON's 1, 1.0 and 1e0 are one key, so they must give one name whichever of them comes first. */
static faro_status name_value(struct assigner *assigner, const struct field *field,
                              struct bytes *value)
{
    struct budget *budget = assigner->partition->job->budget;
    struct decimal number;
    if (field->type != FIELD_NUMBER || decimal_parse(field->raw, &number) != DECIMAL_NUMBER)
        return field_value(field, &assigner->worker->text, budget, value);
    TRY(region_grow(&assigner->worker->text, budget, field->raw.size + DECIMAL_EXTRA_BYTES));
    uint8_t *text = assigner->worker->text.data;
    *value = (struct bytes){text, decimal_spell(&number, text) - text};
    return FARO_OK;
}

static faro_status find_file(struct assigner *assigner, struct bytes record, uint32_t *file)
{
    const struct columns *columns = key_spec_columns(assigner->partition->input->key);
    struct field fields[COLUMNS_MAX];
    struct bytes values[COLUMNS_MAX];
    TRY(columns_pick(columns, record, fields));

    record_buffer_clear(&assigner->worker->rows);
    for (size_t i = 0; i < columns->count; i++) {
        TRY(name_value(assigner, &fields[i], &values[i]));
        TRY(record_buffer_append(&assigner->worker->rows, (struct bytes){0}, values[i]));
    }
    struct records copies = record_buffer_records(&assigner->worker->rows);
    for (size_t i = 0; i < columns->count; i++)
        values[i] = records_value(&copies, i);
    return files_sink_find(assigner->partition->sink, values, file);
}

static faro_status assign_values(struct assigner *assigner, const struct records *keyed,
                                 uint32_t first, void *partitions, uint32_t *done)
{
    TRY(region_reserve(&assigner->known_values, assigner->partition->job->budget,
                       KNOWN_VALUES * sizeof(struct known_value)));
    struct known_value *table = (struct known_value *)assigner->known_values.data;
    uint32_t *files = (uint32_t *)partitions + first;
    for (*done = 0; *done < keyed->count; ++*done) {
        struct bytes key = records_key(keyed, *done);
        struct known_value *known = &table[partition_of_key(key, KNOWN_VALUES)];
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
    const struct partition *partition = assigner->partition;
    uint32_t count = partition->count;
    switch (partition->partitioner) {
    case PARTITIONER_RANGE:
        return visit_keys(assigner, records, assign_ranges, partitions, done);
    case PARTITIONER_VALUE:
        return visit_keys(assigner, records, assign_values, partitions, done);
    case PARTITIONER_ROUND_ROBIN:
        for (uint32_t i = 0, next = serial % count; i < records->count; i++) {
            partitions[i] = next;
            next = next + 1 == count ? 0 : next + 1;
        }
        return FARO_OK;
    default:
        return key_partition(partition->input->key, records, count, &assigner->worker->keys,
                             partitions, done);
    }
}
