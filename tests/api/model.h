/* A plain model of the library: a list of records that qsort() puts in order. */
#ifndef TESTS_API_MODEL_H
#define TESTS_API_MODEL_H

#include <pthread.h>

#include "support/support.h"

#define SIZED(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})

/* Owns its bytes. All zeroes is an empty list. */
struct list {
    faro_record *records;
    size_t count, capacity;
};

struct recipe {
    size_t count;
    uint64_t distinct_keys;                     /* of 0 to 20 bytes, some with a common prefix */
    size_t least_value_bytes, most_value_bytes; /* of lower-case letters */
    uint32_t partitions;
};

void list_add(struct list *list, const faro_record *record);
void list_generate(struct list *list, struct recipe recipe, uint64_t *seed);
/* Stable: by partition, and then by key unless `compare` is NULL. */
void list_sort(struct list *list, faro_compare_fn *compare);
/* Does to a sorted list what `concatenate` should. */
void list_concatenate(struct list *list);
void list_free(struct list *list);
/* Frees both. */
void assert_lists_equal(struct list *found, struct list *expected, bool with_keys);

int ascending(void *context, faro_bytes a, faro_bytes b);
int descending(void *context, faro_bytes a, faro_bytes b);
/* Associative but not commutative, so it shows any value that is lost or out of place. */
size_t concatenate(void *context, faro_bytes key, const faro_bytes *values, size_t count,
                   void *result, size_t capacity);

faro_engine *open_engine(const struct setting *setting);
faro_engine *open_engine_of(size_t memory_bytes);
faro_usage usage_of(const faro_engine *engine);
/* Asserts that the handles gave all their memory back. */
void close_engine(faro_engine *engine);

/* A host that grants up to a limit, and that asks `victim`, if set, to spill at each request. */
struct host {
    size_t limit_bytes;
    _Atomic size_t granted_bytes, refusals;
    faro_writer *victim;
};

faro_engine *open_hosted_engine(struct host *host);

/* Both put the records singly and in batches. */
faro_writer *fill_writer(faro_engine *engine, const faro_writer_options *options,
                         const struct list *list);
faro_sorter *fill_sorter(faro_engine *engine, const faro_sorter_options *options,
                         const struct list *list);
/* Finishes, reads and closes the sorter. */
struct list drain_sorter(faro_sorter *sorter);

faro_builder *open_builder(faro_engine *engine, const char *path, const faro_writer_options *maps);
/* Commits and closes the writer, and publishes a dataset of that one map. */
void publish_map(faro_engine *engine, const char *path, const faro_writer_options *options,
                 faro_writer *writer);
struct list list_dataset(faro_engine *engine, const char *path, const faro_reader_options *options);

size_t open_descriptors(void);

#endif
