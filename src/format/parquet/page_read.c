#include "format/parquet/page_read.h"

#include <libdeflate.h>

#include "format/parquet/thrift_read.h"

/* Enough for a header with short statistics, and for the whole of a tiny page. */
#define HEADER_READ_BYTES KIB
/* A window that has grown beyond this for one page is given back. */
#define WINDOW_KEPT_BYTES (4 * MIB)

/* The three kinds of header, as one. */
struct stored_page {
    enum page_type type;
    uint64_t offset; /* of what follows the header */
    uint32_t size, stored_size;
    bool has_crc, is_compressed;
    uint32_t crc;
    uint32_t count;
    enum page_encoding encoding;
    enum page_encoding repetition_encoding, definition_encoding; /* in version 1 */
    uint32_t repetition_bytes, definition_bytes;                 /* in version 2 */
};

void page_source_free(struct page_source *source)
{
    window_trim(&source->file, 0);
    page_coder_free(&source->coder);
}

static uint32_t read_size(struct thrift_reader *reader, struct thrift_field field)
{
    return thrift_read_count(reader, field.type, INT32_MAX);
}

static void read_details(struct thrift_reader *reader, enum thrift_type type, enum page_type kind,
                         struct stored_page *page)
{
    FOR_EACH_THRIFT_FIELD (field, reader, type) {
        if (field.id == 1)
            page->count = read_size(reader, field);
        else if (field.id == (kind == PAGE_DATA_V2 ? 4 : 2))
            page->encoding = read_size(reader, field);
        else if (kind == PAGE_DATA && field.id == 3)
            page->definition_encoding = read_size(reader, field);
        else if (kind == PAGE_DATA && field.id == 4)
            page->repetition_encoding = read_size(reader, field);
        else if (kind == PAGE_DATA_V2 && field.id == 5)
            page->definition_bytes = read_size(reader, field);
        else if (kind == PAGE_DATA_V2 && field.id == 6)
            page->repetition_bytes = read_size(reader, field);
        else if (kind == PAGE_DATA_V2 && field.id == 7 && field.type == THRIFT_FALSE)
            page->is_compressed = false;
        else
            thrift_skip(reader, field.type);
    }
}

static bool is_data(const struct stored_page *page)
{
    return page->type == PAGE_DATA || page->type == PAGE_DATA_V2;
}

/* Moves *offset past the page, and takes its entries off *later_count. */
static faro_status read_header(struct file_window *file, uint64_t *offset, uint64_t *later_count,
                               struct stored_page *page)
{
    struct thrift_reader from = thrift_reader_at(file, *offset), *reader = &from;
    enum page_type detailed = PAGE_INDEX;
    file->least_bytes = HEADER_READ_BYTES;
    *page = (struct stored_page){.is_compressed = true};
    FOR_EACH_THRIFT_FIELD (field, reader, THRIFT_STRUCT) {
        if (field.id == 1) {
            page->type = read_size(reader, field);
        } else if (field.id == 2 || field.id == 3) {
            *(field.id == 2 ? &page->size : &page->stored_size) = read_size(reader, field);
        } else if (field.id == 4) {
            page->crc = thrift_read_int(reader, field.type);
            page->has_crc = true;
        } else if (field.id == 5 || field.id == 7 || field.id == 8) {
            detailed = field.id == 5 ? PAGE_DATA : field.id == 7 ? PAGE_DICTIONARY : PAGE_DATA_V2;
            read_details(reader, field.type, detailed, page);
        } else {
            thrift_skip(reader, field.type);
        }
    }
    page->offset = thrift_offset(reader);
    *offset = page->offset + page->stored_size;
    uint32_t count = is_data(page) ? page->count : 0;
    reader->bad |=
        *offset > file->size || count > *later_count ||
        detailed != (page->type > PAGE_DATA_V2 ? PAGE_INDEX : page->type) ||
        page->repetition_bytes + page->definition_bytes > MIN(page->size, page->stored_size);
    TRY(thrift_check(reader, "a page's header"));
    *later_count -= count;
    return FARO_OK;
}

/* Puts the page's bytes in `buffer`, which gets `room_bytes` or more. */
static faro_status load(struct page_cursor *cursor, const struct stored_page *page,
                        struct region *buffer, size_t room_bytes)
{
    struct page_source *source = cursor->source;
    struct bytes stored;
    if (buffer->size / 2 > MAX(room_bytes, MIB))
        region_free(buffer);
    TRY_AT(region_reserve(buffer, source->file.budget, room_bytes), "a page of %s",
           size_text(page->size).text);
    TRY(window_show(&source->file, page->offset, page->stored_size, &stored));
    stored.size = page->stored_size;
    if (page->has_crc && libdeflate_crc32(0, stored.data, stored.size) != page->crc)
        return fail(FARO_E_CORRUPT, "a page is damaged: it fails its checksum");

    size_t level_bytes = page->repetition_bytes + page->definition_bytes;
    memcpy(buffer->data, take_front(&stored, level_bytes).data, level_bytes);
    TRY(page_decompress(&source->coder, page->is_compressed ? cursor->codec : PAGE_UNCOMPRESSED,
                        stored, buffer->data + level_bytes, page->size - level_bytes));
    window_trim(&source->file, WINDOW_KEPT_BYTES);
    return FARO_OK;
}

static faro_status load_dictionary(struct page_cursor *cursor, const struct stored_page *page)
{
    struct value_decoder *values = &cursor->values;
    if (!cursor->expects_dictionary ||
        (page->encoding != ENCODING_PLAIN && page->encoding != ENCODING_PLAIN_DICTIONARY))
        return fail(FARO_E_CORRUPT, "the dictionary is damaged");
    cursor->expects_dictionary = false;
    TRY(load(cursor, page, &values->dictionary,
             dictionary_bytes(values->leaf, page->size, page->count)));
    return values_use_dictionary(values, page->size, page->count);
}

/* Cuts them off the front of a page of version 1. */
static bool start_levels(struct bytes *rest, enum page_encoding encoding, unsigned max,
                         uint64_t count, struct rle_decoder *levels)
{
    unsigned bits = bit_width(max);
    if (!max)
        return true;
    if (encoding == ENCODING_BIT_PACKED) {
        *levels = rle_decoder_of_packed(take_front(rest, howmany(count * bits, 8)), bits, true);
        return true;
    }
    if (encoding != ENCODING_RLE || rest->size < sizeof(uint32_t))
        return false;
    size_t size = load_le32(take_front(rest, sizeof(uint32_t)).data);
    *levels = (struct rle_decoder){take_front(rest, size), .bits = bits};
    return levels->rest.size == size;
}

static faro_status load_data(struct page_cursor *cursor, const struct stored_page *page)
{
    const struct row_leaf *leaf = cursor->values.leaf;
    TRY(load(cursor, page, &cursor->page, page->size));
    struct bytes rest = {cursor->page.data, page->size};
    if (page->type == PAGE_DATA_V2) {
        cursor->repetitions = (struct rle_decoder){take_front(&rest, page->repetition_bytes),
                                                   .bits = bit_width(leaf->max_repetition)};
        cursor->definitions = (struct rle_decoder){take_front(&rest, page->definition_bytes),
                                                   .bits = bit_width(leaf->max_definition)};
    } else if (!start_levels(&rest, page->repetition_encoding, leaf->max_repetition, page->count,
                             &cursor->repetitions) ||
               !start_levels(&rest, page->definition_encoding, leaf->max_definition, page->count,
                             &cursor->definitions)) {
        return fail(FARO_E_CORRUPT, "a page's levels are damaged");
    }
    TRY(values_start(&cursor->values, page->encoding, rest, page->count));
    cursor->left = page->count;
    return FARO_OK;
}

void page_cursor_start(struct page_cursor *cursor, const struct column_chunk *chunk)
{
    cursor->codec = chunk->codec;
    cursor->offset = chunk->offset;
    cursor->later_count = chunk->value_count;
    cursor->expects_dictionary = true;
    cursor->left = cursor->values.entry_count = 0;
}

void page_cursor_free(struct page_cursor *cursor)
{
    region_free(&cursor->page);
    value_decoder_free(&cursor->values);
}

faro_status page_cursor_next(struct page_cursor *cursor, uint64_t *skip_count)
{
    for (;;) {
        struct stored_page page;
        TRY(read_header(&cursor->source->file, &cursor->offset, &cursor->later_count, &page));
        if (page.type == PAGE_DICTIONARY)
            TRY(load_dictionary(cursor, &page));
        else if (is_data(&page) && page.count > *skip_count)
            return load_data(cursor, &page);
        else if (is_data(&page))
            *skip_count -= page.count;
    }
}

faro_status chunk_survey(struct file_window *file, const struct row_leaf *leaf,
                         const struct column_chunk *chunk, struct chunk_survey *survey)
{
    size_t dictionary = 0, entry_bytes = 0, largest = 0;
    *survey = (struct chunk_survey){0};
    for (uint64_t offset = chunk->offset, later_count = chunk->value_count; later_count;) {
        struct stored_page page;
        TRY(read_header(file, &offset, &later_count, &page));
        survey->stored_bytes = MAX(survey->stored_bytes, page.stored_size);
        if (page.type == PAGE_DICTIONARY) {
            dictionary = dictionary_bytes(leaf, page.size, page.count) + PAGE_BYTES;
            entry_bytes = page.size / MAX(page.count, 1);
            entry_bytes -= MIN(entry_bytes, sizeof(uint32_t) - 1);
        } else if (is_data(&page)) {
            bool has_indices = page.encoding == ENCODING_PLAIN_DICTIONARY ||
                               page.encoding == ENCODING_RLE_DICTIONARY;
            bool joins = page.encoding == ENCODING_DELTA_BYTE_ARRAY;
            largest = MAX(largest, page.size + (joins ? DECODE_COPY_BYTES : 0));
            survey->value_bytes += has_indices ? (uint64_t)page.count * entry_bytes : page.size;
        }
    }
    survey->held_bytes = dictionary + largest + PAGE_BYTES;
    return FARO_OK;
}
