#include "spill/large_record.h"

#include "spill/spill_writer.h"

/* A head has this much of the key, and as much of the value. Both fit in the smallest block. */
#define HEAD_BYTES 512

struct record_sizes {
    uint32_t key, value;
};

static struct bytes head_of(struct bytes bytes)
{
    return (struct bytes){bytes.data, MIN(bytes.size, HEAD_BYTES)};
}

static faro_status append_block(struct spill_writer *writer, struct block_list *list,
                                const struct bytes *parts, size_t part_count, bool to_disk)
{
    TRY(block_list_reserve(writer->worker->job, list, 1));
    TRY(spill_writer_put(writer, parts, part_count, to_disk, &list->entries[list->end]));
    list->entries[list->end++].kind = BLOCK_PIECE;
    return FARO_OK;
}

static faro_status append_pieces(struct spill_writer *writer, struct block_list *list,
                                 struct bytes whole, bool to_disk)
{
    for (size_t at = HEAD_BYTES, size; at < whole.size; at += size) {
        size = MIN(whole.size - at, writer->block_bytes_max - BLOCK_OVERHEAD_BYTES);
        TRY(append_block(writer, list, &(struct bytes){whole.data + at, size}, 1, to_disk));
    }
    return FARO_OK;
}

faro_status large_record_append(struct worker *worker, struct block_list *list, struct bytes key,
                                struct bytes value, bool to_disk)
{
    if (key.size + value.size > UINT32_MAX - 2 * IO_ALIGN)
        return fail(FARO_E_LIMIT, "a record with its key cannot exceed 4 GiB");
    struct record_sizes sizes = {key.size, value.size};
    const struct bytes parts[] = {
        {(const uint8_t *)&sizes, sizeof sizes}, head_of(key), head_of(value)};
    struct spill_writer *writer;
    TRY(spill_writer_get(worker, &writer));
    TRY(append_block(writer, list, parts, COUNT_OF(parts), to_disk));
    list->entries[list->end - 1].kind = BLOCK_HEAD;
    list->entries[list->end - 1].loaded_bytes = key.size + value.size + BLOCK_OVERHEAD_BYTES;
    TRY(append_pieces(writer, list, key, to_disk));
    return append_pieces(writer, list, value, to_disk);
}

struct record_head large_record_head(const struct records *block, const struct block_list *list)
{
    struct record_sizes sizes;
    memcpy(&sizes, block->values, sizeof sizes);
    struct bytes key = head_of((struct bytes){block->values + sizeof sizes, sizes.key});
    struct bytes value = head_of((struct bytes){key.data + key.size, sizes.value});
    return (struct record_head){key, value, sizes.key, sizes.value, list};
}

/* Reads the pieces of a key, and then perhaps those of the value. */
struct piece_reader {
    struct worker *worker;
    struct block_list *list;
    struct region *buffer;
    struct bytes unread;
};

/* Loads the next piece if this one is used up. The caller knows that there is one. */
static faro_status refill(struct piece_reader *reader)
{
    if (reader->unread.size)
        return FARO_OK;
    struct records piece;
    TRY(block_list_read(reader->worker, reader->list, reader->buffer, &piece));
    reader->unread = records_value(&piece, 0);
    return FARO_OK;
}

static faro_status copy_pieces(struct piece_reader *reader, uint8_t *out, size_t size)
{
    for (size_t at = HEAD_BYTES; at < size; at += reader->unread.size) {
        reader->unread.size = 0;
        TRY(refill(reader));
        memcpy(out + at, reader->unread.data, reader->unread.size);
    }
    return FARO_OK;
}

faro_status large_record_read(struct worker *worker, struct block_list *list, struct region *buffer,
                              struct records *block)
{
    struct spill_writer *writer;
    uint8_t key_head[HEAD_BYTES], value_head[HEAD_BYTES];
    struct record_head head = large_record_head(block, list);
    memcpy(key_head, head.key.data, head.key.size);
    memcpy(value_head, head.value.data, head.value.size);
    TRY(spill_writer_get(worker, &writer));

    const uint32_t offsets[] = {0, head.value_bytes, 0, head.key_bytes};
    TRY(region_reserve(buffer, worker->job->budget,
                       sizeof offsets + head.key_bytes + head.value_bytes));
    const uint32_t *tables = memcpy(buffer->data, offsets, sizeof offsets);
    uint8_t *key = memcpy(buffer->data + sizeof offsets, key_head, head.key.size);
    uint8_t *value = memcpy(key + head.key_bytes, value_head, head.value.size);
    *block = (struct records){value, tables, key, head.key_bytes ? tables + 2 : NULL, 1};
    struct piece_reader reader = {worker, list, .buffer = &writer->pieces[0]};
    TRY(copy_pieces(&reader, key, head.key_bytes));
    return copy_pieces(&reader, value, head.value_bytes);
}

static faro_status compare_pieces(struct piece_reader readers[2], size_t a_bytes, size_t b_bytes,
                                  int *sign)
{
    struct bytes *a = &readers[0].unread, *b = &readers[1].unread;
    for (size_t left = MIN(a_bytes, b_bytes), size; left; left -= size) {
        TRY(refill(&readers[0]));
        TRY(refill(&readers[1]));
        size = MIN(MIN(a->size, b->size), left);
        *sign = memcmp(a->data, b->data, size);
        if (*sign)
            return FARO_OK;
        *a = (struct bytes){a->data + size, a->size - size};
        *b = (struct bytes){b->data + size, b->size - size};
    }
    *sign = (a_bytes > b_bytes) - (a_bytes < b_bytes);
    return FARO_OK;
}

faro_status large_record_compare(struct worker *worker, const struct order *order,
                                 const struct record_head *a, const struct record_head *b,
                                 int *sign)
{
    struct spill_writer *writer;
    TRY(spill_writer_get(worker, &writer));
    struct block_list views[] = {block_list_view(a->pieces), block_list_view(b->pieces)};
    struct piece_reader readers[] = {{worker, &views[0], &writer->pieces[0], a->key},
                                     {worker, &views[1], &writer->pieces[1], b->key}};
    faro_status status = compare_pieces(readers, a->key_bytes, b->key_bytes, sign);
    if (!status && !*sign && order->by_value) {
        readers[0].unread = a->value;
        readers[1].unread = b->value;
        status = compare_pieces(readers, a->value_bytes - order->value_trim,
                                b->value_bytes - order->value_trim, sign);
    }
    block_list_free(worker->job, &views[0]);
    block_list_free(worker->job, &views[1]);
    if (!status && order->descending)
        *sign = (*sign < 0) - (*sign > 0);
    return status;
}
