#include "serve/push/finalize.h"

#include "serve/push/merge_dirs.h"
#include "serve/push/roaring.h"

static const char *const suffixes[] = {".index", ".meta", ".data"};

static void give_up(struct partition_memory *memory, struct merged_partition *partition,
                    faro_status status)
{
    struct merged_files *files = &partition->files;
    block_prefix_message(status, files->dirs, &files->block);
    log_limited(memory->writer.log, "leaving unmerged: %s", message_get());
    files->failed = true;
}

static bool is_complete(const struct merged_partition *partition)
{
    return partition->size && !partition->files.failed;
}

/* In a dir with no marker, a later server could replace a file while it is being read. */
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

/* Markers, data, bitmaps, indexes: whatever a kill interrupts, an index means that the rest is
 * whole. */
void partitions_finalize(struct partition_memory *memory, const struct block_store *dirs,
                         struct merge_id id, struct merged_partition *first, const size_t *pending)
{
    mark_dirs(memory, dirs, id, first);
    merge_writer_await(&memory->writer, pending);
    for (int indexes = 0; indexes < 2; indexes++) {
        for (struct merged_partition *at = first; at; at = at->next) {
            if (!is_complete(at))
                continue;
            faro_status status =
                indexes ? partition_write_table(memory, at, &at->index, ".index")
                        : partition_end_chunk(memory, at)
                              ?: partition_write_table(memory, at, &at->meta, ".meta");
            if (status != FARO_OK)
                give_up(memory, at, status);
        }
        merge_writer_await(&memory->writer, pending);
    }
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
            roaring_put(out, (struct bytes){end->maps.data, end->maps.size});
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
