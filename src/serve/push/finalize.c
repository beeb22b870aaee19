#include "serve/push/finalize.h"

#include "serve/push/merge_dirs.h"
#include "serve/push/roaring.h"

static const char *const suffixes[] = {".index", ".meta", ".data"};

static bool is_complete(const struct merged_partition *partition)
{
    return partition->size && !partition->files.failed;
}

/* Fails the partitions of a dir that takes no marker: a restarted server could overwrite them. */
static void mark_dirs(struct partition_memory *memory, const struct block_store *dirs,
                      struct merge_id id, struct merged_partition *first)
{
    for (uint32_t dir = 0; dir < dirs->dir_count; dir++) {
        if (merge_marker_create(dirs, dir, id) == FARO_OK)
            continue;
        log_limited(memory->writer.log, "%s; what belongs there is left unmerged", message_get());
        struct file_name path;
        for (struct merged_partition *at = first; at; at = at->next)
            for (size_t i = 0; i < COUNT_OF(suffixes); i++)
                if (merged_file_place(dirs, &at->files.block, suffixes[i], &path) ==
                    &dirs->dirs[dir])
                    at->files.failed = true;
    }
}

static void remove_files(const struct merged_files *files)
{
    struct file_name path;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        served_dir_unlink(merged_file_place(files->dirs, &files->block, suffixes[i], &path),
                          path.text);
}

static void write_each(struct partition_memory *memory, struct merged_partition *first,
                       faro_status (*write)(struct partition_memory *, struct merged_partition *))
{
    for (struct merged_partition *at = first; at; at = at->next) {
        faro_status status = is_complete(at) ? write(memory, at) : FARO_OK;
        if (status != FARO_OK) {
            block_prefix_message(status, at->files.dirs, &at->files.block);
            log_limited(memory->writer.log, "leaving unmerged: %s", message_get());
            at->files.failed = true;
        }
    }
}

/* The index is written last, so even after a kill it means that the other files are whole. */
void partitions_finalize(struct partition_memory *memory, const struct block_store *dirs,
                         struct merge_id id, struct merged_partition *first, const size_t *pending)
{
    mark_dirs(memory, dirs, id, first);
    merged_writer_await(&memory->writer, pending);
    write_each(memory, first, partition_write_meta);
    merged_writer_await(&memory->writer, pending);
    write_each(memory, first, partition_write_index);
    merged_writer_await(&memory->writer, pending);
    for (struct merged_partition *at = first; at; at = at->next) {
        if (is_complete(at))
            memory->writer.log->metrics[METRIC_MERGED_BYTES] += at->size;
        else
            remove_files(&at->files);
    }
}

uint32_t merge_statuses_put(struct wire_writer *out, struct merge_id id,
                            const struct merged_partition *first, uint32_t most)
{
    wire_put_u8(out, RPC_MERGE_STATUSES);
    wire_put_i32(out, id.shuffle);
    wire_put_i32(out, id.merge);
    struct wire_writer head = *out;
    out->size += sizeof(int32_t);
    uint32_t count = 0;
    const struct merged_partition *end = first;
    for (; end && count < most; end = end->next) {
        if (is_complete(end)) {
            roaring_put(out, merge_table_bytes(&end->maps));
            count++;
        }
    }
    wire_put_i32(&head, count);
    wire_put_i32(out, count);
    for (const struct merged_partition *at = first; at != end; at = at->next)
        if (is_complete(at))
            wire_put_i32(out, block_reduce(&at->files.block));
    wire_put_i32(out, count);
    for (const struct merged_partition *at = first; at != end; at = at->next)
        if (is_complete(at))
            wire_put_i64(out, at->size);
    return count;
}
