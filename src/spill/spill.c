#include "spill/spill.h"

#include "sort/gather.h"
#include "sort/partition_sort.h"
#include "spill/large_record.h"
#include "spill/spill_writer.h"

static void count_records(struct spill *spill, size_t count, size_t size)
{
    spill->record_count += count;
    spill->bytes += size;
    spill->largest_load_bytes = MAX(spill->largest_load_bytes, block_load_bytes(size));
}

/*
 * A block being built. Values go straight to their place. Keys and offsets, which come after them,
 * are staged until the block ends.
 */
struct block_draft {
    struct block_header *header;
    size_t room; /* for values, keys and their offsets */
    uint8_t *values, *keys;
    uint32_t *value_at, *key_at;
    size_t count, value_bytes, key_bytes;
};

static faro_status draft_begin(struct spill_writer *writer, struct spill *spill, size_t first_bytes,
                               struct block_draft *draft)
{
    struct block_header *header;
    size_t room;
    TRY(block_list_reserve(writer->worker->job, &spill->blocks, 1));
    TRY(spill_writer_room(writer, first_bytes + BLOCK_OVERHEAD_BYTES, spill->to_disk, &header,
                          &room));
    uint8_t *tables = writer->staging.data + writer->block_bytes_max + SLACK_BYTES;
    *draft = (struct block_draft){
        .header = header,
        .room = room - BLOCK_OVERHEAD_BYTES + 2 * sizeof(uint32_t),
        .values = (uint8_t *)(header + 1),
        .keys = writer->staging.data,
        .value_at = (uint32_t *)tables,
        /* Without keys, value_at may run on over this one. */
        .key_at = (uint32_t *)(tables + writer->block_bytes_max / 2),
    };
    draft->value_at[0] = draft->key_at[0] = 0;
    return FARO_OK;
}

static faro_status draft_end(struct spill_writer *writer, struct spill *spill,
                             const struct block_draft *draft)
{
    struct block_header *header = draft->header;
    *header = (struct block_header){
        .count = draft->count, .value_bytes = draft->value_bytes, .key_bytes = draft->key_bytes};
    size_t size = block_size(header), table_bytes = (draft->count + 1) * sizeof(uint32_t);
    uint8_t *tables = (uint8_t *)header + block_tables_at(header);
    memcpy(draft->values + draft->value_bytes, draft->keys, draft->key_bytes);
    memcpy(tables, draft->value_at, table_bytes);
    if (draft->key_bytes)
        memcpy(tables + table_bytes, draft->key_at, table_bytes);
    TRY(spill_writer_place(writer, header, &spill->blocks.entries[spill->blocks.end]));
    spill->blocks.end++;
    count_records(spill, draft->count, size);
    return FARO_OK;
}

/* Copies records from `index` on while they fit. Returns the index of the first that does not. */
static ALWAYS_INLINE size_t draft_fill(struct block_draft *out, struct selection selection,
                                       size_t index, bool with_keys)
{
    struct block_draft draft = *out; /* a copy that the stores below cannot alias */
    size_t offset_bytes = (with_keys ? 2 : 1) * sizeof(uint32_t);
    for (; index < selection.count; index++) {
        gather_prefetch(&selection, index, with_keys);
        struct bytes value = selection_value(&selection, index);
        struct bytes key = with_keys ? selection_key(&selection, index) : (struct bytes){0};
        size_t cost = value.size + key.size + offset_bytes;
        if (UNLIKELY(cost > draft.room))
            break;
        draft.room -= cost;
        copy_loosely(draft.values + draft.value_bytes, value.data, value.size);
        draft.value_at[++draft.count] = draft.value_bytes += value.size;
        if (with_keys) {
            if (LIKELY(key.size <= 32))
                memcpy(draft.keys + draft.key_bytes, key.data, 32);
            else
                memcpy(draft.keys + draft.key_bytes, key.data, key.size);
            draft.key_at[draft.count] = draft.key_bytes += key.size;
        }
    }
    *out = draft;
    return index;
}

static faro_status append_large(struct spill_writer *writer, struct spill *spill, struct bytes key,
                                struct bytes value)
{
    TRY(large_record_append(writer->worker, &spill->blocks, key, value, spill->to_disk));
    count_records(spill, 1, key.size + value.size + BLOCK_OVERHEAD_BYTES);
    return FARO_OK;
}

static bool any_keys(const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (selection->parts[entry_part(selection->entries[i])].key_at)
            return true;
    return false;
}

static faro_status append_selected(struct spill_writer *writer, struct spill *spill,
                                   const struct selection *selection, bool with_keys)
{
    for (size_t index = 0; index < selection->count;) {
        struct bytes key = selection_key(selection, index);
        struct bytes value = selection_value(selection, index);
        if (key.size + value.size + BLOCK_OVERHEAD_BYTES > spill_writer_block_bytes(writer)) {
            TRY(append_large(writer, spill, key, value));
            index++;
            continue;
        }
        struct block_draft draft;
        TRY(draft_begin(writer, spill, key.size + value.size, &draft));
        index = with_keys ? draft_fill(&draft, *selection, index, true)
                          : draft_fill(&draft, *selection, index, false);
        TRY(draft_end(writer, spill, &draft));
    }
    return FARO_OK;
}

/* Records that are neighbours already are copied a block at a time. */
static faro_status append_all(struct spill_writer *writer, struct spill *spill,
                              const struct records *all)
{
    size_t offset_bytes = (all->key_at ? 2 : 1) * sizeof(uint32_t);
    for (uint32_t begin = 0, end = 1; begin < all->count; begin = end++) {
        struct records rest = records_range(all, begin, end);
        if (records_bytes(&rest) + BLOCK_OVERHEAD_BYTES > spill_writer_block_bytes(writer)) {
            TRY(append_large(writer, spill, records_key(all, begin), records_value(all, begin)));
            continue;
        }
        struct block_draft draft;
        TRY(draft_begin(writer, spill, records_bytes(&rest), &draft));
        for (end = begin; end < all->count; end++) {
            rest.count = end + 1 - begin;
            if (records_bytes(&rest) + rest.count * offset_bytes > draft.room)
                break;
            draft.count = rest.count;
            draft.value_at[draft.count] = draft.value_bytes =
                all->value_at[end + 1] - *rest.value_at;
            if (all->key_at)
                draft.key_at[draft.count] = draft.key_bytes = all->key_at[end + 1] - *rest.key_at;
        }
        memcpy(draft.values, records_value(all, begin).data, draft.value_bytes);
        memcpy(draft.keys, records_key(all, begin).data, draft.key_bytes);
        TRY(draft_end(writer, spill, &draft));
    }
    return FARO_OK;
}

static faro_status compact(struct worker *worker, struct spill *spill)
{
    return spill->will_be_spliced ? FARO_OK : block_list_compact(worker, &spill->blocks, false);
}

faro_status spill_append(struct worker *worker, struct spill *spill,
                         const struct selection *selection)
{
    struct spill_writer *writer;
    TRY(spill_writer_get(worker, &writer));
    TRY(selection->entries ? append_selected(writer, spill, selection, any_keys(selection))
                           : append_all(writer, spill, selection->parts));
    return compact(worker, spill);
}

faro_status spill_append_segments(struct worker *worker, struct spill *spill,
                                  const struct selection *selection)
{
    const size_t piece_overhead = PARTITION_PREFIX_BYTES + 2 * sizeof(uint32_t);
    struct spill_writer *writer;
    TRY(spill_writer_get(worker, &writer));
    struct gather progress = {0};
    for (size_t end = 0; progress.index < selection->count;) {
        struct block_draft draft;
        TRY(draft_begin(writer, spill, piece_overhead, &draft));
        while (progress.index < selection->count && draft.room > piece_overhead) {
            if (progress.index == end)
                end = partition_end(selection, end);
            store_be32(draft.keys + draft.key_bytes, entry_partition(selection->entries[end - 1]));
            size_t size =
                gather_values_until(selection, end, &progress, draft.values + draft.value_bytes,
                                    draft.room - piece_overhead);
            draft.room -= size + piece_overhead;
            draft.value_at[++draft.count] = draft.value_bytes += size;
            draft.key_at[draft.count] = draft.key_bytes += PARTITION_PREFIX_BYTES;
        }
        TRY(draft_end(writer, spill, &draft));
    }
    return compact(worker, spill);
}

faro_status spill_splice(struct job *job, struct spill *spill, struct spill *tail)
{
    TRY(block_list_reserve(job, &spill->blocks, block_list_length(&tail->blocks)));
    while (!spill_has_ended(tail))
        spill->blocks.entries[spill->blocks.end++] = tail->blocks.entries[tail->blocks.begin++];
    spill->record_count += tail->record_count;
    spill->bytes += tail->bytes;
    spill->largest_load_bytes = MAX(spill->largest_load_bytes, tail->largest_load_bytes);

    spill_free(job, tail);
    return FARO_OK;
}

faro_status spill_flush(struct worker *worker)
{
    return worker->spill_writer ? spill_writer_flush(worker->spill_writer) : FARO_OK;
}

void spill_count(struct job *job, struct spill *spill, const struct spill_block *block)
{
    if (spill->counted || !block_is_on_disk(block))
        return;
    spill->counted = true;
    job->stats.spills++;
}

faro_status spill_read_start(struct worker *worker, struct spill *spill, struct region *buffer,
                             struct spill_reading *reading)
{
    struct spill_block *block = &reading->load.block;
    *reading = (struct spill_reading){.load.buffer = buffer};
    TRY(block_list_take(worker, &spill->blocks, buffer, block));
    spill_count(worker->job, spill, block);
    faro_status status = spill_load_start(worker, &reading->load);
    if (!status && block->kind == BLOCK_RECORDS)
        return FARO_OK;
    status = status ?: spill_load_finish(worker, &reading->load, &reading->large);
    block_list_release(worker->job, &spill->blocks, block);
    return status ?: large_record_read(worker, &spill->blocks, buffer, &reading->large);
}

faro_status spill_read_finish(struct worker *worker, const struct spill *spill,
                              struct spill_reading *reading, struct records *records)
{
    *records = reading->large;
    if (records->count)
        return FARO_OK;
    faro_status status = spill_load_finish(worker, &reading->load, records);
    block_list_release(worker->job, &spill->blocks, &reading->load.block);
    return status;
}

faro_status spill_read(struct worker *worker, struct spill *spill, struct region *buffer,
                       struct records *records)
{
    struct spill_reading reading;
    *records = (struct records){0};
    if (spill_has_ended(spill))
        return FARO_OK;
    TRY(spill_read_start(worker, spill, buffer, &reading));
    return spill_read_finish(worker, spill, &reading, records);
}

struct spill spill_view(const struct spill *spill)
{
    return (struct spill){.counted = true, .blocks = block_list_view(&spill->blocks)};
}

/* Goes on to the block that holds the byte at `offset` of the loaded spill. */
static faro_status seek(struct worker *worker, struct block_list *view, struct region *buffer,
                        uint64_t offset)
{
    for (struct spill_block block;;) {
        TRY(block_list_take(worker, view, buffer, &block));
        if (block.kind == BLOCK_PIECE)
            continue;
        if (block.loaded_bytes > offset)
            break;
        offset -= block.loaded_bytes;
    }
    view->begin--;
    return FARO_OK;
}

faro_status spill_sample(struct worker *worker, const struct spill *spill, struct region *buffer,
                         struct records *records)
{
    struct spill view = spill_view(spill);
    faro_status status = seek(worker, &view.blocks, buffer, spill->bytes / 2)
                             ?: spill_read(worker, &view, buffer, records);
    spill_free(worker->job, &view);
    return status;
}

void spill_free(struct job *job, struct spill *spill)
{
    for (size_t at = spill->blocks.begin; at < spill->blocks.end; at++)
        spill_count(job, spill, &spill->blocks.entries[at]);
    block_list_free(job, &spill->blocks);
    *spill = (struct spill){.to_disk = spill->to_disk};
}
