#include "serve/fetch/blocks.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "codec/checksum.h"
#include "serve/fetch/dataset_cache.h"

/* Where Spark puts a file: Java's hash of the name picks the dir, then the subdirectory. */
static const struct served_dir *spark_dir(const struct block_store *executor, const char *name,
                                          struct file_name *path)
{
    uint32_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = 31 * hash + (uint8_t)*at;
    hash = (hash >> 31 ? -hash : hash) & INT32_MAX;
    snprintf(path->text, sizeof path->text, "%02x/%s",
             hash / executor->dir_count % executor->subdirs, name);
    return &executor->dirs[hash % executor->dir_count];
}

static struct short_text spark_name(const struct block_id *block, const char *suffix)
{
    struct short_text name;
    if (block->kind == BLOCK_RDD)
        snprintf(name.text, sizeof name.text, "rdd_%d_%" PRId64, block->group, block->item);
    else
        snprintf(name.text, sizeof name.text, "shuffle_%d_%" PRId64 "_0%s", block->group,
                 block->item, suffix);
    return name;
}

const struct served_dir *merged_file_place(const struct block_store *store,
                                           const struct block_id *block, const char *suffix,
                                           struct file_name *path)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, MERGED_PREFIX "%.*s_%d_%d_%d%s", (int)store->app.size,
             (const char *)store->app.data, block->group, block_merge(block), block_reduce(block),
             suffix);
    return spark_dir(store, name, path);
}

static bool is_spark_block(const struct block_id *block)
{
    return block->kind != BLOCK_MEMBER && block->kind != BLOCK_MANIFEST;
}

static const struct served_dir *dir_of(const struct block_store *store,
                                       const struct block_id *block, bool index,
                                       struct file_name *path)
{
    if (block->kind == BLOCK_CHUNK)
        return merged_file_place(store, block, index ? ".index" : ".data", path);
    if (block->kind == BLOCK_BITMAPS)
        return merged_file_place(store, block, ".meta", path);
    if (is_spark_block(block))
        return spark_dir(store, spark_name(block, index ? ".index" : ".data").text, path);
    if (block->kind == BLOCK_MANIFEST) {
        snprintf(path->text, sizeof path->text, MANIFEST_NAME);
        return &store->dirs[0];
    }
    *path = manifest_file_name(&store->manifest, block->item, block->group);
    return &store->dirs[manifest_member(&store->manifest, block->item)->dir];
}

static faro_status get_file(struct file_cache *cache, const struct block_store *store,
                            const struct block_id *block, bool index, struct server_thread *thread,
                            struct open_file **file)
{
    struct file_key key = {store->serial, block->item, block->group, block->kind * 2 + index};
    *file = file_cache_find(cache, key, thread ? thread->arrived_ns : UINT64_MAX);
    if (*file)
        return FARO_OK;
    struct file_name path;
    const struct served_dir *dir = dir_of(store, block, index, &path);
    faro_status status = file_cache_load(cache, dir, path.text, index, thread, file);
    /* A dataset that replaced this one may use the same file names, so check that none has. */
    if (status != DEFERRED && !is_spark_block(block))
        status = dataset_cache_validate(store, thread) ?: status;
    if (status == FARO_OK) {
        file_cache_insert(*file, key);
    } else {
        open_file_release(*file);
        *file = NULL;
    }
    return status;
}

static faro_status read_word(struct open_file *file, uint64_t number, struct server_thread *thread,
                             uint64_t *word)
{
    uint8_t stored[MAP_WORD_BYTES];
    TRY(open_file_read(file, stored, sizeof stored, number * sizeof stored, thread));
    *word = load_be64(stored);
    return FARO_OK;
}

static faro_status read_index(struct open_file *index, const struct block_id *block,
                              struct server_thread *thread, struct block_bytes *bytes,
                              uint64_t *total)
{
    uint64_t words = index->about.st_size / MAP_WORD_BYTES, end;
    if (!words || index->about.st_size % MAP_WORD_BYTES)
        return fail(FARO_E_CORRUPT, "its index is damaged");
    if (block->begin > block->end || block->end >= words)
        return fail(FARO_E_ARGUMENT,
                    block->kind == BLOCK_CHUNK ? "its partition has %" PRIu64 " chunks"
                                               : "its map has %" PRIu64 " partitions",
                    words - 1);
    TRY(read_word(index, block->begin, thread, &bytes->offset));
    TRY(read_word(index, block->end, thread, &end));
    TRY(read_word(index, words - 1, thread, total));
    if (bytes->offset > end || end > *total)
        return fail(FARO_E_CORRUPT, "its index is damaged");
    bytes->size = end - bytes->offset;
    return FARO_OK;
}

static faro_status find_segments(struct file_cache *cache, const struct block_store *executor,
                                 const struct block_id *block, struct server_thread *thread,
                                 struct block_bytes *bytes)
{
    struct open_file *index;
    uint64_t total = 0;
    TRY(get_file(cache, executor, block, true, thread, &index));
    faro_status status = read_index(index, block, thread, bytes, &total);
    open_file_release(index);
    if (status != FARO_OK || !bytes->size)
        return status; /* a map with no records has no data file */
    TRY(get_file(cache, executor, block, false, thread, &bytes->file));
    if ((uint64_t)bytes->file->about.st_size != total)
        return fail(FARO_E_CORRUPT,
                    "its data file has %" PRIu64 " bytes, but its index says %" PRIu64,
                    (uint64_t)bytes->file->about.st_size, total);
    return FARO_OK;
}

static faro_status find_range(struct file_cache *cache, const struct block_store *store,
                              const struct block_id *block, struct server_thread *thread,
                              struct block_bytes *bytes)
{
    const struct manifest *manifest = &store->manifest;
    if (block->kind == BLOCK_MEMBER && (block->item >= manifest->member_count ||
                                        (unsigned)block->group >= manifest_member_files(manifest)))
        return fail(FARO_E_ARGUMENT, "the dataset has no such file");
    TRY(get_file(cache, store, block, false, thread, &bytes->file));
    uint64_t size = bytes->file->about.st_size;
    if (block->kind == BLOCK_MEMBER) {
        uint64_t written = map_file_bytes(block->group, manifest->schema.partitioning.count,
                                          manifest_member(manifest, block->item)->bytes);
        if (size != written)
            return fail(FARO_E_CORRUPT,
                        "it is damaged: it has %" PRIu64 " bytes, but was written with %" PRIu64,
                        size, written);
    }
    bytes->offset = MIN(block->begin, size);
    bytes->size = (is_spark_block(block) ? size : MIN(block->end, size)) - bytes->offset;
    return FARO_OK;
}

faro_status block_find(struct file_cache *cache, const struct block_store *store,
                       const struct block_id *block, struct server_thread *thread,
                       struct block_bytes *bytes)
{
    *bytes = (struct block_bytes){0};
    faro_status status = block->kind == BLOCK_SHUFFLE || block->kind == BLOCK_CHUNK
                             ? find_segments(cache, store, block, thread, bytes)
                             : find_range(cache, store, block, thread, bytes);
    if (status != FARO_OK || !bytes->size)
        block_bytes_release(bytes);
    bytes->found = status == FARO_OK;
    return status;
}

faro_status merged_chunks_count(struct file_cache *cache, const struct block_store *store,
                                struct block_id block, struct server_thread *thread, int32_t *count)
{
    struct open_file *index;
    struct block_bytes first;
    block = (struct block_id){BLOCK_CHUNK, block.group, block.item, 0, 1};
    TRY(block_find(cache, store, &block, thread, &first));
    block_bytes_release(&first);
    TRY(get_file(cache, store, &block, true, thread, &index));
    *count = (int32_t)(index->about.st_size / MAP_WORD_BYTES - 1);
    open_file_release(index);
    return FARO_OK;
}

void block_bytes_release(struct block_bytes *bytes)
{
    open_file_release(bytes->file);
    *bytes = (struct block_bytes){0};
}

faro_status block_prefix_message(faro_status status, const struct block_store *store,
                                 const struct block_id *block)
{
    if (block->kind == BLOCK_SHUFFLE)
        return fail_at(status, "shuffle_%d_%" PRId64 "_%d of executor %s", block->group,
                       block->item, (int32_t)block->begin, quoted_text(store->executor).text);
    if (block->kind == BLOCK_RDD)
        return fail_at(status, "%s of executor %s", spark_name(block, "").text,
                       quoted_text(store->executor).text);
    if (block->kind == BLOCK_CHUNK)
        return fail_at(status, "shuffleChunk_%d_%d_%d_%d", block->group, block_merge(block),
                       block_reduce(block), (int32_t)block->begin);
    if (block->kind == BLOCK_BITMAPS)
        return fail_at(status, MERGED_PREFIX "%d_%d_%d", block->group, block_merge(block),
                       block_reduce(block));
    if (block->kind == BLOCK_MANIFEST ||
        !strncmp(message_get(), WIRE_CHANGED, strlen(WIRE_CHANGED)))
        return status;
    return fail_at(status, "file %" PRId64 "%s of %s", block->item, map_file_suffix(block->group),
                   quoted_text(store->request).text);
}

faro_status block_file_remove(const struct block_store *executor, struct bytes name, bool *removed)
{
    *removed = false;
    if (!is_block_file_name(name))
        return fail(FARO_E_ARGUMENT, "%s is not removed: it is not a shuffle or block file",
                    quoted_text(name).text);
    char text[NAME_MAX + 1];
    struct file_name path;
    snprintf(text, sizeof text, "%.*s", (int)name.size, (const char *)name.data);
    const struct served_dir *dir = spark_dir(executor, text, &path);
    int error = served_dir_unlink(dir, path.text);
    *removed = !error;
    if (error && error != ENOENT)
        return fail_system(error, "cannot remove %s", served_path(dir, path.text).text);
    return FARO_OK;
}

static faro_status read_stored_sum(struct file_cache *cache, const struct block_store *executor,
                                   const struct block_id *block, const char *suffix, uint64_t *sum)
{
    struct file_name path;
    struct open_file *file;
    const struct served_dir *dir = spark_dir(executor, spark_name(block, suffix).text, &path);
    TRY(file_cache_load(cache, dir, path.text, false, NULL, &file));
    faro_status status = read_word(file, block->begin, NULL, sum);
    open_file_release(file);
    return status;
}

static faro_status compute_sum(struct file_cache *cache, const struct block_store *executor,
                               const struct block_id *block, struct segment_sums sums)
{
    uint8_t buffer[64 * KIB];
    struct block_bytes bytes;
    faro_status status = block_find(cache, executor, block, NULL, &bytes);
    segment_sums_reset(&sums, 1);
    for (uint64_t done = 0, size; status == FARO_OK && done < bytes.size; done += size) {
        size = MIN(bytes.size - done, sizeof buffer);
        status = open_file_read(bytes.file, buffer, size, bytes.offset + done, NULL);
        segment_sums_add(&sums, 0, (struct bytes){buffer, size});
    }
    block_bytes_release(&bytes);
    return status;
}

enum corruption_cause block_diagnose(struct file_cache *cache, const struct block_store *executor,
                                     const struct rpc *rpc)
{
    static const char *const suffixes[] = {
        [FARO_CHECKSUM_ADLER32] = ".checksum.ADLER32",
        [FARO_CHECKSUM_CRC32] = ".checksum.CRC32",
        [FARO_CHECKSUM_CRC32C] = ".checksum.CRC32C",
    };
    for (size_t kind = FARO_CHECKSUM_ADLER32; kind < COUNT_OF(suffixes); kind++) {
        if (!bytes_equal(rpc->algorithm, bytes_of_string(strrchr(suffixes[kind], '.') + 1)))
            continue;
        uint64_t stored = 0, computed = 0;
        if (read_stored_sum(cache, executor, &rpc->block, suffixes[kind], &stored) ||
            compute_sum(cache, executor, &rpc->block, (struct segment_sums){kind, &computed}))
            return CAUSE_UNKNOWN;
        if (stored != computed)
            return CAUSE_DISK;
        return stored == (uint64_t)rpc->checksum ? CAUSE_NONE : CAUSE_NETWORK;
    }
    return CAUSE_UNKNOWN_ALGORITHM;
}
