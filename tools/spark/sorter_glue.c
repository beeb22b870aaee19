/*
 * The native half of NativeSorter.java. Each sort has an engine of its own. It has no memory
 * callbacks, because a sorter's thread must not wait for Spark's locks. Instead, Java reads the
 * engine's usage after each call.
 *
 * A batch is entries back to back, with sizes in the machine's order. Keys do not come back.
 *
 *     | row size: 4 | key size: 4 | row | key |
 */
#include <stdlib.h>
#include <string.h>

#include "glue.h"

#define NATIVE(name, ...) STATIC_METHOD(NativeSorter, name, __VA_ARGS__)
#define RECORDS_PER_CALL 256

struct entry_header {
    uint32_t row_bytes, key_bytes;
};

struct sort {
    faro_engine *engine;
    faro_sorter *sorter;
    faro_record records[RECORDS_PER_CALL];
    size_t taken, count; /* of `records`, while the sorted rows are read */
    jbyte *batch;
    jint batch_bytes;
};

static struct sort *sort_of(jlong handle)
{
    return (struct sort *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
}

static void close_sort(struct sort *sort)
{
    faro_sorter_close(sort->sorter);
    faro_engine_close(sort->engine);
    free(sort->batch);
    free(sort);
}

JNIEXPORT jlong NATIVE(open, jlong memory_bytes, jbyteArray paths)
{
    struct sort *sort = calloc(1, sizeof *sort);
    if (!sort) {
        throw_out_of_memory(env);
        return 0;
    }
    open_engine(env, (faro_engine_options){0}, memory_bytes, paths, &sort->engine);
    if (sort->engine)
        check(env, faro_sorter_open(sort->engine, NULL, &sort->sorter));
    if (sort->sorter)
        return (jlong)(intptr_t)sort;
    close_sort(sort);
    return 0;
}

JNIEXPORT void NATIVE(put, jlong handle, jbyteArray batch, jint size)
{
    struct sort *sort = sort_of(handle);
    jint capacity = (*env)->GetArrayLength(env, batch);
    if (capacity > sort->batch_bytes) {
        jbyte *larger = realloc(sort->batch, capacity);
        if (!larger) {
            throw_out_of_memory(env);
            return;
        }
        sort->batch = larger;
        sort->batch_bytes = capacity;
    }
    /* A put may wait for a disk, and a pinned array would hold up the collector meanwhile. */
    (*env)->GetByteArrayRegion(env, batch, 0, size, sort->batch);

    faro_status status = FARO_OK;
    for (const jbyte *at = sort->batch, *end = at + size; at < end && !status;) {
        size_t count = 0;
        for (; count < RECORDS_PER_CALL && at < end; count++) {
            struct entry_header header;
            memcpy(&header, at, sizeof header);
            const jbyte *row = at + sizeof header, *key = row + header.row_bytes;
            sort->records[count] =
                (faro_record){.key = {key, header.key_bytes}, .value = {row, header.row_bytes}};
            at = key + header.key_bytes;
        }
        status = faro_sorter_put(sort->sorter, sort->records, count);
    }
    check(env, status);
}

JNIEXPORT void NATIVE(finish, jlong handle)
{
    check(env, faro_sorter_finish(sort_of(handle)->sorter));
}

/* Fills the array that put() was last given, which has room for any row. Returns the size. */
JNIEXPORT jint NATIVE(take, jlong handle, jbyteArray batch)
{
    struct sort *sort = sort_of(handle);
    size_t size = 0;
    for (;; sort->taken++) {
        if (sort->taken == sort->count) {
            sort->taken = 0;
            faro_status status =
                faro_sorter_next(sort->sorter, sort->records, RECORDS_PER_CALL, &sort->count);
            if (status) {
                check(env, status);
                return 0;
            }
            if (!sort->count)
                break;
        }
        faro_bytes row = sort->records[sort->taken].value;
        struct entry_header header = {.row_bytes = row.size};
        if (sizeof header + row.size > sort->batch_bytes - size)
            break;
        memcpy(sort->batch + size, &header, sizeof header);
        if (row.size)
            memcpy(sort->batch + size + sizeof header, row.data, row.size);
        size += sizeof header + row.size;
    }
    (*env)->SetByteArrayRegion(env, batch, 0, (jsize)size, sort->batch);
    return (jint)size;
}

JNIEXPORT void NATIVE(spill, jlong handle)
{
    check(env, faro_sorter_spill(sort_of(handle)->sorter));
}

static faro_usage usage_of(jlong handle)
{
    faro_usage usage = {.size = sizeof usage};
    faro_engine_usage(sort_of(handle)->engine, &usage);
    return usage;
}

JNIEXPORT jlong NATIVE(memoryBytes, jlong handle)
{
    return (jlong)usage_of(handle).memory_bytes;
}

JNIEXPORT jlong NATIVE(spillBytes, jlong handle)
{
    return (jlong)usage_of(handle).spill_bytes;
}

JNIEXPORT void NATIVE(cancel, jlong handle)
{
    faro_sorter_cancel(sort_of(handle)->sorter);
}

JNIEXPORT void NATIVE(close, jlong handle)
{
    close_sort(sort_of(handle));
}
