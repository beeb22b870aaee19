#include "format/parquet/group_encoder.h"

#include <libdeflate.h>

#include "format/byte_masks.h"
#include "format/parquet/hybrid_write.h"
#include "format/parquet/thrift_write.h"

#define PAGE_HEADER_BYTES_MAX 48
#define LEVELS_SIZE_BYTES 4
/* A dictionary is judged by this many values. Fewer say too little about the rest. */
#define TRIAL_VALUES 4096
#define SAMPLE_LEAST_HITS 4

/* The column chunk that is being encoded. */
struct chunk_draft {
    struct written_column column;
    const struct row_leaf *leaf;
    size_t row_count, done_rows;
    size_t begin; /* in `out` */
    struct chunk_summary summary;
    bool uses_dictionary, was_tried;
    size_t value_count; /* so far, while it has a dictionary */
};

size_t group_encoder_memory_bytes(const struct write_plan *plan)
{
    size_t page = plan->page_bytes, summary = sizeof(struct chunk_summary);
    /* For values, codes, levels and compression, and for a last block that overfills a page. */
    return 3 * page + 2 * row_blocks_headroom(plan) + dictionary_memory_bytes(page) +
           page_compress_memory_bytes(plan->codec, plan->level, 2 * page) +
           plan->column_count * (summary + sizeof(struct page_summary));
}

void group_encoder_init(struct group_encoder *encoder, const struct write_plan *plan,
                        struct budget *budget, const _Atomic bool *cancelled)
{
    *encoder = (struct group_encoder){.plan = plan,
                                      .cancelled = cancelled,
                                      .blocks = {.plan = plan, .budget = budget},
                                      .coder = {.budget = budget, .level = plan->level}};
    encoder->out.budget = encoder->summaries.budget = encoder->header.budget = budget;
}

void group_encoder_free(struct group_encoder *encoder)
{
    region_free(&encoder->out.space);
    region_free(&encoder->summaries.space);
    row_blocks_free(&encoder->blocks);
    region_free(&encoder->dictionary.space);
    region_free(&encoder->codes);
    region_free(&encoder->levels);
    page_coder_free(&encoder->coder);
    region_free(&encoder->header.space);
}

struct page_body {
    enum page_type type;
    enum page_encoding encoding;
    size_t count; /* of levels, or of a dictionary's entries */
    struct bytes plain;
};

static void put_page_header(struct packer *out, const struct page_body *body, struct bytes stored)
{
    struct thrift_writer *header = &(struct thrift_writer){.out = out};
    thrift_put_struct(header, THRIFT_ITEM);
    thrift_put_i32(header, 1, body->type);
    thrift_put_i32(header, 2, (int32_t)body->plain.size);
    thrift_put_i32(header, 3, (int32_t)stored.size);
    thrift_put_i32(header, 4, (int32_t)libdeflate_crc32(0, stored.data, stored.size));
    thrift_put_struct(header, body->type == PAGE_DATA ? 5 : 7);
    thrift_put_i32(header, 1, (int32_t)body->count);
    thrift_put_i32(header, 2, body->encoding);
    if (body->type == PAGE_DATA) {
        thrift_put_i32(header, 3, ENCODING_RLE); /* of the definitions */
        thrift_put_i32(header, 4, ENCODING_RLE); /* of the repetitions */
    }
    thrift_put_end(header);
    thrift_put_end(header);
}

/* Adds a page to `out`. *size is with its header. */
static faro_status put_page(struct group_encoder *encoder, struct chunk_draft *chunk,
                            const struct page_body *body, uint32_t *size)
{
    struct packer *out = &encoder->out, *header = &encoder->header;
    size_t stored_size, most = PAGE_HEADER_BYTES_MAX + page_compress_bound(body->plain.size);
    if (*encoder->cancelled)
        return fail(FARO_E_CANCELLED, "cancelled");
    TRY(region_grow(&out->space, out->budget, out->size + most));
    uint8_t *page = out->space.data + out->size, *stored = page + PAGE_HEADER_BYTES_MAX;
    TRY(page_compress(&encoder->coder, encoder->plan->codec, body->plain, stored, &stored_size));
    header->size = 0;
    put_page_header(header, body, (struct bytes){stored, stored_size});
    TRY(header->status);
    memmove(mempcpy(page, header->space.data, header->size), stored, stored_size);
    out->size += *size = header->size + stored_size;
    chunk->summary.plain_bytes += header->size + body->plain.size;
    return FARO_OK;
}

/* Puts the dictionary in front of the pages that use it. Later ones will not. */
static faro_status end_dictionary(struct group_encoder *encoder, struct chunk_draft *chunk)
{
    const struct plain_values *entries = &encoder->dictionary.entries;
    struct page_body body = {
        PAGE_DICTIONARY, ENCODING_PLAIN, entries->count, {entries->data, entries->size}};
    size_t pages_bytes = encoder->out.size - chunk->begin;
    chunk->uses_dictionary = false;
    chunk->summary.coded_page_count = chunk->summary.page_count;
    if (!pages_bytes)
        return FARO_OK;
    TRY(put_page(encoder, chunk, &body, &chunk->summary.dictionary_bytes));
    struct packer *out = &encoder->out;
    size_t size = chunk->summary.dictionary_bytes;
    TRY(region_grow(&out->space, out->budget, out->size + size));
    uint8_t *begin = out->space.data + chunk->begin;
    memmove(begin + size, begin, pages_bytes + size);
    memcpy(begin, begin + size + pages_bytes, size);
    return FARO_OK;
}

static unsigned code_bits(size_t entry_count)
{
    return MAX(bit_width(MAX(entry_count, 1) - 1), 1);
}

/* Whether the whole chunk is smaller with a dictionary, if it draws on `set` distinct values. */
static bool dictionary_pays(const struct group_encoder *encoder, const struct chunk_draft *chunk,
                            double set)
{
    const struct plain_values *entries = &encoder->dictionary.entries;
    double total = (double)chunk->value_count * (double)chunk->row_count / (double)chunk->done_rows;
    double draws = total / set * (1 + total / set / 2); /* about exp(total / set) - 1 */
    double distinct = (double)entries->count;
    if (chunk->done_rows < chunk->row_count)
        distinct = MAX(distinct, set * draws / (1 + draws));
    /* A codec takes about half of a value away, but leaves a few bytes. */
    double value_bytes = (double)entries->size / (double)entries->count;
    if (encoder->plan->codec != PAGE_UNCOMPRESSED)
        value_bytes = MAX(value_bytes / 2, MIN(value_bytes, 4));
    return (total - distinct) * value_bytes > total * code_bits((size_t)distinct) / 8;
}

/*
 * Estimates the number of distinct values from how often the first ones repeat. Values that recur
 * in a long cycle do not repeat that soon, so it also looks for a sample of later values among
 * them.
 */
static faro_status try_dictionary(struct group_encoder *encoder, const struct chunk_draft *chunk,
                                  const struct column_page *page, bool *pays)
{
    struct dictionary_builder *dictionary = &encoder->dictionary;
    struct plain_values first = page->values;
    first.count = page->is_last ? first.count : MIN(first.count, TRIAL_VALUES);
    *pays = false;
    if (!dictionary_encode(dictionary, &first, (uint32_t *)encoder->codes.data))
        return FARO_OK;
    size_t distinct = dictionary->entries.count;
    size_t repeats = chunk->value_count - page->values.count + first.count - distinct;
    *pays =
        repeats && dictionary_pays(encoder, chunk,
                                   (double)distinct * (1 + (double)distinct / 2 / (double)repeats));
    if (*pays || page->is_last)
        return FARO_OK;
    struct plain_values sample;
    uint32_t codes[ROW_SAMPLE_VALUES];
    size_t hits = 0;
    TRY(row_blocks_sample(&encoder->blocks, chunk->column.leaf, &encoder->levels, &sample));
    if (!dictionary_encode(dictionary, &sample, codes))
        return FARO_OK;
    for (size_t i = 0; i < sample.count; i++)
        hits += codes[i] < distinct;
    *pays = hits >= SAMPLE_LEAST_HITS &&
            dictionary_pays(encoder, chunk, (double)(distinct * sample.count) / (double)hits);
    return FARO_OK;
}

/* Finds the codes of a page's values, or else ends the dictionary. */
static faro_status find_codes(struct group_encoder *encoder, struct chunk_draft *chunk,
                              const struct column_page *page)
{
    struct plain_values before = encoder->dictionary.entries;
    size_t code_bytes = page->values.count * sizeof(uint32_t);
    bool is_coded = code_bytes <= 2 * encoder->plan->page_bytes;
    bool is_whole = page->is_last && !chunk->summary.page_count;
    chunk->value_count += page->values.count;
    if (is_coded)
        TRY(region_grow(&encoder->codes, encoder->out.budget, code_bytes));
    if (is_coded && !chunk->was_tried && (is_whole || chunk->value_count >= TRIAL_VALUES)) {
        chunk->was_tried = true;
        TRY(try_dictionary(encoder, chunk, page, &is_coded));
    }
    if (is_coded &&
        dictionary_encode(&encoder->dictionary, &page->values, (uint32_t *)encoder->codes.data))
        return FARO_OK;
    encoder->dictionary.entries = before;
    return end_dictionary(encoder, chunk);
}

static uint8_t *put_levels(const uint8_t *levels, size_t count, unsigned max, uint8_t *out)
{
    if (!max)
        return out;
    uint8_t *end = hybrid_put_levels(levels, count, bit_width(max), out + LEVELS_SIZE_BYTES);
    store_le32(out, end - out - LEVELS_SIZE_BYTES);
    return end;
}

/* A data page's levels, and then its codes or its values. */
static faro_status make_body(struct group_encoder *encoder, const struct chunk_draft *chunk,
                             struct column_page *page, size_t value_count, struct bytes *body)
{
    const struct row_leaf *leaf = chunk->leaf;
    unsigned width = code_bits(encoder->dictionary.entries.count);
    size_t most =
        2 * (LEVELS_SIZE_BYTES + hybrid_bound(page->level_count, bit_width(leaf->max_definition)));
    most += chunk->uses_dictionary ? 1 + hybrid_bound(value_count, width) : 0;
    TRY(region_grow(&encoder->levels, encoder->out.budget, most));
    uint8_t *begin = encoder->levels.data;
    uint8_t *end = put_levels(page->repetitions, page->level_count, leaf->max_repetition, begin);
    end = put_levels(page->definitions, page->level_count, leaf->max_definition, end);
    if (chunk->uses_dictionary) {
        *end++ = width;
        end = hybrid_put_codes((const uint32_t *)encoder->codes.data, value_count, width, end);
        *body = (struct bytes){begin, end - begin};
        return FARO_OK;
    }
    size_t size = end - begin;
    if (chunk->column.physical == PHYSICAL_BOOLEAN)
        page->values.size = pack_booleans(page->values.data, page->values.count);
    TRY(row_blocks_make_headroom(&encoder->blocks, page, size));
    *body = (struct bytes){memcpy(page->values.data - size, begin, size), size + page->values.size};
    return FARO_OK;
}

static faro_status encode_page(struct group_encoder *encoder, struct chunk_draft *chunk,
                               struct column_page *page)
{
    size_t value_count = page->values.count;
    chunk->done_rows += page->row_count;
    if (chunk->uses_dictionary)
        TRY(find_codes(encoder, chunk, page));
    /* Bounds are found faster among the distinct values, if those are few. */
    if (chunk->uses_dictionary && encoder->dictionary.entries.count < value_count / 16)
        dictionary_keep_distinct(&encoder->dictionary, (const uint32_t *)encoder->codes.data,
                                 &page->values);
    struct page_summary summary = {
        .row_count = page->row_count,
        .level_count = page->level_count,
        .null_count = page->level_count - value_count,
        .bounds = bounds_of_values(chunk->column.order, &page->values),
    };
    struct page_body body = {PAGE_DATA,
                             chunk->uses_dictionary ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN,
                             .count = page->level_count};
    TRY(make_body(encoder, chunk, page, value_count, &body.plain));
    TRY(put_page(encoder, chunk, &body, &summary.stored_bytes));
    chunk->summary.page_count++;
    pack_bytes(&encoder->summaries, (struct bytes){(const uint8_t *)&summary, sizeof summary});
    return encoder->summaries.status;
}

/* Leaves room for a summary that is not known yet, at *offset. */
static faro_status skip_summary(struct packer *summaries, size_t size, size_t *offset)
{
    *offset = summaries->size;
    return region_grow(&summaries->space, summaries->budget, summaries->size += size);
}

static faro_status encode_chunk(struct group_encoder *encoder, struct written_column column,
                                struct group_summary *group)
{
    const struct write_plan *plan = encoder->plan;
    struct chunk_draft chunk = {column, &plan->schema->leaves[column.leaf], group->row_count,
                                .begin = encoder->out.size,
                                .uses_dictionary = column.physical != PHYSICAL_BOOLEAN};
    size_t offset;
    TRY(skip_summary(&encoder->summaries, sizeof chunk.summary, &offset));
    TRY(dictionary_reset(&encoder->dictionary, encoder->out.budget, chunk.leaf->width,
                         plan->page_bytes));
    for (struct column_page page = {0}; !page.is_last;) {
        TRY(row_blocks_next_page(&encoder->blocks, column.leaf, &page));
        TRY(encode_page(encoder, &chunk, &page));
    }
    if (chunk.uses_dictionary)
        TRY(end_dictionary(encoder, &chunk));
    group->stored_bytes += chunk.summary.stored_bytes = encoder->out.size - chunk.begin;
    group->plain_bytes += chunk.summary.plain_bytes;
    memcpy(encoder->summaries.space.data + offset, &chunk.summary, sizeof chunk.summary);
    return FARO_OK;
}

faro_status group_encode(struct group_encoder *encoder, uint8_t *rows, size_t size, size_t count)
{
    struct group_summary group = {.row_count = count};
    size_t offset;
    TRY(skip_summary(&encoder->summaries, sizeof group, &offset));
    TRY(row_blocks_open(&encoder->blocks, rows, size, count));
    for (uint32_t i = 0; i < encoder->plan->column_count; i++)
        TRY(encode_chunk(encoder, encoder->plan->columns[i], &group));
    memcpy(encoder->summaries.space.data + offset, &group, sizeof group);
    return FARO_OK;
}
