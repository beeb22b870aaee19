#include "api/model.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

static faro_bytes joined(faro_bytes front, faro_bytes back)
{
    uint8_t *data = malloc(front.size + back.size + 1);
    if (!data)
        abort();
    if (front.size)
        memcpy(data, front.data, front.size);
    if (back.size)
        memcpy(data + front.size, back.data, back.size);
    return (faro_bytes){data, front.size + back.size};
}

void list_add(struct list *list, const faro_record *record)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->records = reallocarray(list->records, list->capacity, sizeof *record);
        if (!list->records)
            abort();
    }
    faro_bytes none = {0};
    list->records[list->count++] =
        (faro_record){joined(record->key, none), joined(record->value, none), record->partition};
}

void list_generate(struct list *list, struct recipe recipe, uint64_t *seed)
{
    char key[20], *value = malloc(recipe.most_value_bytes + 1);
    cr_assert(value);
    for (size_t i = 0; i < recipe.count; i++) {
        uint64_t id = random_below(seed, recipe.distinct_keys), mixed = id * 0x9e3779b97f4a7c15;
        size_t key_size = id ? 8 + id % 13 : 0;
        memset(key, id % 2 ? 0xff : 0, sizeof key);
        if (id)
            memcpy(key + key_size - sizeof mixed, &mixed, sizeof mixed);
        size_t size = recipe.least_value_bytes +
                      random_below(seed, recipe.most_value_bytes - recipe.least_value_bytes + 1);
        for (size_t at = 0; at < size; at++)
            value[at] = 'a' + random_below(seed, 26);
        uint32_t partition = recipe.partitions ? random_below(seed, recipe.partitions) : 0;
        list_add(list, &(faro_record){{key, key_size}, {value, size}, partition});
    }
    free(value);
}

int ascending(void *context, faro_bytes a, faro_bytes b)
{
    (void)context;
    int sign = memcmp(a.data, b.data, MIN(a.size, b.size));
    return sign ? sign : (a.size > b.size) - (a.size < b.size);
}

int descending(void *context, faro_bytes a, faro_bytes b)
{
    return ascending(context, b, a);
}

size_t concatenate(void *context, faro_bytes key, const faro_bytes *values, size_t count,
                   void *result, size_t capacity)
{
    (void)context, (void)key;
    size_t size = 0;
    for (size_t i = 0; i < count; size += values[i++].size)
        if (size + values[i].size <= capacity)
            memcpy((char *)result + size, values[i].data, values[i].size);
    return size;
}

struct ranked {
    faro_record record;
    size_t rank;
};

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked *a = left, *b = right;
    faro_compare_fn **compare = context;
    if (a->record.partition != b->record.partition)
        return a->record.partition < b->record.partition ? -1 : 1;
    int sign = *compare ? (*compare)(NULL, a->record.key, b->record.key) : 0;
    return sign ? sign : (a->rank > b->rank) - (a->rank < b->rank);
}

void list_sort(struct list *list, faro_compare_fn *compare)
{
    struct ranked *ranked = calloc(list->count + 1, sizeof *ranked);
    cr_assert(ranked);
    for (size_t i = 0; i < list->count; i++)
        ranked[i] = (struct ranked){list->records[i], i};
    qsort_r(ranked, list->count, sizeof *ranked, compare_ranked, &compare);
    for (size_t i = 0; i < list->count; i++)
        list->records[i] = ranked[i].record;
    free(ranked);
}

void list_concatenate(struct list *list)
{
    struct list folded = {0};
    for (size_t i = 0; i < list->count; i++) {
        const faro_record *record = &list->records[i];
        if (!i || record[-1].partition != record->partition ||
            ascending(NULL, record[-1].key, record->key) != 0) {
            list_add(&folded, record);
            continue;
        }
        faro_bytes *value = &folded.records[folded.count - 1].value, old = *value;
        *value = joined(old, record->value);
        free((void *)old.data);
    }
    list_free(list);
    *list = folded;
}

void list_free(struct list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((void *)list->records[i].key.data);
        free((void *)list->records[i].value.data);
    }
    free(list->records);
    *list = (struct list){0};
}

void assert_lists_equal(struct list *found, struct list *expected, bool with_keys)
{
    size_t same = 0;
    for (; same < MIN(found->count, expected->count); same++) {
        const faro_record *a = &found->records[same], *b = &expected->records[same];
        if (a->partition != b->partition || ascending(NULL, a->value, b->value) != 0 ||
            (with_keys ? ascending(NULL, a->key, b->key) != 0 : a->key.size != 0))
            break;
    }
    cr_assert(same == found->count && same == expected->count,
              "%zu records for %zu, of which the first %zu agree", found->count, expected->count,
              same);
    list_free(found);
    list_free(expected);
}

static faro_engine *open_with(const faro_engine_options *options)
{
    faro_engine *engine;
    assert_ok(faro_engine_open(options, &engine));
    return engine;
}

faro_engine *open_engine(const struct setting *setting)
{
    const struct engine_options *options = &setting->options;
    return open_with(SIZED(faro_engine_options, .memory_bytes = options->memory_bytes,
                           .threads = options->workers, .io = options->io,
                           .direct = options->direct, .spill_codec = options->spill_codec));
}

faro_engine *open_engine_of(size_t memory_bytes)
{
    return open_with(SIZED(faro_engine_options, .memory_bytes = memory_bytes, .threads = 2));
}

faro_usage usage_of(const faro_engine *engine)
{
    faro_usage usage = {.size = sizeof usage};
    assert_ok(faro_engine_usage(engine, &usage));
    return usage;
}

void close_engine(faro_engine *engine)
{
    cr_assert_eq(usage_of(engine).memory_bytes, 0);
    faro_engine_close(engine);
}

static int acquire(void *context, size_t bytes)
{
    struct host *host = context;
    if (host->victim)
        faro_writer_spill(host->victim);
    if (atomic_fetch_add(&host->granted_bytes, bytes) + bytes <= host->limit_bytes)
        return 1;
    host->granted_bytes -= bytes;
    host->refusals++;
    return 0;
}

static void release(void *context, size_t bytes)
{
    ((struct host *)context)->granted_bytes -= bytes;
}

faro_engine *open_hosted_engine(struct host *host)
{
    return open_with(SIZED(faro_engine_options, .memory_bytes = 64 * MIB, .threads = 2,
                           .acquire = acquire, .release = release, .context = host));
}

static size_t batch_at(const struct list *list, size_t at)
{
    return MIN(at % 3 ? 1 : 1 + at % 1000, list->count - at);
}

faro_writer *fill_writer(faro_engine *engine, const faro_writer_options *options,
                         const struct list *list)
{
    faro_writer *writer;
    assert_ok(faro_writer_open(engine, options, &writer));
    for (size_t at = 0; at < list->count; at += batch_at(list, at))
        faro_writer_put(writer, list->records + at, batch_at(list, at));
    assert_ok(faro_writer_put(writer, NULL, 0));
    return writer;
}

faro_sorter *fill_sorter(faro_engine *engine, const faro_sorter_options *options,
                         const struct list *list)
{
    faro_sorter *sorter;
    assert_ok(faro_sorter_open(engine, options, &sorter));
    for (size_t at = 0; at < list->count; at += batch_at(list, at))
        faro_sorter_put(sorter, list->records + at, batch_at(list, at));
    assert_ok(faro_sorter_put(sorter, NULL, 0));
    return sorter;
}

struct list drain_sorter(faro_sorter *sorter)
{
    struct list found = {0};
    faro_record records[300];
    size_t count;
    assert_ok(faro_sorter_finish(sorter));
    while (faro_sorter_next(sorter, records, 1 + found.count % 300, &count) == FARO_OK && count)
        for (size_t i = 0; i < count; i++)
            list_add(&found, &records[i]);
    assert_ok(faro_sorter_next(sorter, records, 1, &count));
    cr_assert_eq(count, 0);
    faro_sorter_close(sorter);
    return found;
}

faro_builder *open_builder(faro_engine *engine, const char *path, const faro_writer_options *maps)
{
    faro_builder *builder;
    assert_ok(faro_builder_open(
        engine, SIZED(faro_builder_options, .dirs = &path, .dir_count = 1, .replace = 1), maps,
        &builder));
    return builder;
}

void publish_map(faro_engine *engine, const char *path, const faro_writer_options *options,
                 faro_writer *writer)
{
    faro_builder *builder = open_builder(engine, path, options);
    assert_ok(faro_writer_commit(writer, builder, 0));
    faro_writer_close(writer);
    assert_ok(faro_builder_publish(builder, 1));
    faro_builder_close(builder);
}

struct list list_dataset(faro_engine *engine, const char *path, const faro_reader_options *options)
{
    struct list found = {0};
    faro_dataset *dataset;
    faro_reader *reader;
    faro_record records[300];
    size_t count;
    assert_ok(faro_dataset_open(engine, path, &dataset));
    assert_ok(faro_reader_open(dataset, options, &reader));
    while (faro_reader_next(reader, records, 1 + found.count % 300, &count) == FARO_OK && count)
        for (size_t i = 0; i < count; i++)
            list_add(&found, &records[i]);
    assert_ok(faro_reader_next(reader, records, 1, &count));
    cr_assert_eq(count, 0);
    faro_reader_close(reader);
    faro_dataset_close(dataset);
    return found;
}

size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *dir = opendir("/proc/self/fd");
    if (!dir)
        abort();
    while (readdir(dir))
        count++;
    closedir(dir);
    return count;
}
