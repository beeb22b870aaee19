#include "format/parquet/footer_read.h"

#include <inttypes.h>

#include "format/parquet/schema_read.h"

#define ENCRYPTED_MAGIC "PARE"
/* The footer's size, and the magic number. */
#define TRAILER_BYTES (sizeof(uint32_t) + PARQUET_MAGIC_BYTES)
#define FOOTER_READ_BYTES (64 * KIB)
/* What the heap takes for a node or an entry, beside its texts. Their arrays grow by doubling. */
#define NODE_BYTES (2 * (sizeof(struct row_node) + sizeof(struct row_leaf)))
#define ENTRY_BYTES (3 * sizeof(struct metadata_entry))

bool parquet_is_magic(const uint8_t *four_bytes)
{
    return memcmp(four_bytes, PARQUET_MAGIC, PARQUET_MAGIC_BYTES) == 0 ||
           memcmp(four_bytes, ENCRYPTED_MAGIC, PARQUET_MAGIC_BYTES) == 0;
}

static faro_status refuse_encrypted(void)
{
    return fail(FARO_E_INPUT, "it is encrypted, which faro cannot read; write a plain copy first");
}

/* Says whether a file without the magic number at its end ever was Parquet. */
static faro_status refuse_ending(struct file_window *file)
{
    struct bytes head = {0};
    if (!file->size)
        return fail(FARO_E_CORRUPT, "it is empty, which no Parquet file is; leave it out");
    if (file->size >= PARQUET_MAGIC_BYTES)
        TRY(window_show(file, 0, PARQUET_MAGIC_BYTES, &head));
    if (head.size && parquet_is_magic(head.data))
        return fail(FARO_E_CORRUPT, "it lacks the footer that ends a Parquet file, so it is cut "
                                    "short or still being written");
    return fail(FARO_E_INPUT, "it is not a Parquet file");
}

static faro_status find_footer(struct file_window *file, uint64_t *offset)
{
    struct bytes trailer;
    if (file->size < PARQUET_MAGIC_BYTES + TRAILER_BYTES)
        return refuse_ending(file);
    TRY(window_show(file, file->size - TRAILER_BYTES, TRAILER_BYTES, &trailer));
    const uint8_t *magic = trailer.data + sizeof(uint32_t);
    if (!parquet_is_magic(magic))
        return refuse_ending(file);
    if (memcmp(magic, ENCRYPTED_MAGIC, PARQUET_MAGIC_BYTES) == 0)
        return refuse_encrypted();
    uint32_t size = load_le32(trailer.data);
    if (size > file->size - TRAILER_BYTES - PARQUET_MAGIC_BYTES)
        return fail(FARO_E_CORRUPT, "the footer is damaged: it would be larger than the file");
    *offset = file->size - TRAILER_BYTES - size;
    return FARO_OK;
}

static faro_status charge(struct parquet_footer *footer, size_t bytes)
{
    TRY(budget_charge(footer->budget, bytes));
    footer->charged_bytes += bytes;
    return FARO_OK;
}

/* Measures the list before it is copied to the heap. Names are held twice. */
static faro_status read_schema(struct thrift_reader *reader, enum thrift_type type,
                               struct parquet_footer *footer)
{
    uint64_t begin = thrift_offset(reader);
    thrift_skip(reader, type);
    TRY(thrift_check(reader, "the schema"));
    TRY(charge(footer, 2 * (thrift_offset(reader) - begin)));
    *reader = thrift_reader_at(reader->window, begin);
    TRY(parquet_schema_read(reader, type, &footer->schema));
    return charge(footer, footer->schema.node_count * NODE_BYTES);
}

static faro_status read_metadata_entry(struct thrift_reader *reader, enum thrift_type type,
                                       struct parquet_footer *footer)
{
    uint64_t begin = thrift_offset(reader);
    thrift_skip(reader, type);
    TRY(thrift_check(reader, "the footer"));
    uint64_t size = thrift_offset(reader) - begin;
    struct thrift_reader entry = {0};
    struct bytes key = bytes_of_string(""), value = {0};
    *reader = thrift_reader_at(reader->window, begin + size);
    TRY(charge(footer, size + ENTRY_BYTES)
            ?: window_show(reader->window, begin, size, &entry.rest));
    FOR_EACH_THRIFT_FIELD (field, &entry, type) {
        if (field.id == 1 || field.id == 2)
            *(field.id == 1 ? &key : &value) = thrift_read_binary(&entry, field.type);
        else
            thrift_skip(&entry, field.type);
    }
    TRY(thrift_check(&entry, "the footer"));
    return row_schema_add_metadata(&footer->schema, key, value);
}

static faro_status read_metadata(struct thrift_reader *reader, enum thrift_type type,
                                 struct parquet_footer *footer)
{
    for (uint32_t count = thrift_read_list(reader, type, &type); count; count--)
        TRY(read_metadata_entry(reader, type, footer));
    return FARO_OK;
}

static void find_row_groups(struct thrift_reader *reader, enum thrift_type type,
                            struct row_group_list *groups)
{
    groups->count = thrift_read_list(reader, type, &type);
    groups->offset = thrift_offset(reader);
    for (uint32_t i = 0; i < groups->count && !reader->bad; i++)
        thrift_skip(reader, THRIFT_STRUCT);
}

static void read_writer(struct thrift_reader *reader, enum thrift_type type,
                        struct short_text *name)
{
    struct bytes text = thrift_read_binary(reader, type);
    size_t size = MIN(text.size, sizeof name->text - 1);
    for (size_t i = 0; i < size; i++)
        name->text[i] = text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?';
    name->text[size] = '\0';
}

/* The count of all rows is passed over: some writers leave it 0. */
faro_status parquet_footer_read(struct file_window *file, bool with_metadata,
                                struct parquet_footer *footer)
{
    uint64_t offset = 0;
    footer->budget = file->budget;
    file->least_bytes = FOOTER_READ_BYTES;
    TRY(find_footer(file, &offset));
    struct thrift_reader reader = thrift_reader_at(file, offset);
    FOR_EACH_THRIFT_FIELD (field, &reader, THRIFT_STRUCT) {
        if (field.id == 2)
            TRY(read_schema(&reader, field.type, footer));
        else if (field.id == 4)
            find_row_groups(&reader, field.type, &footer->groups);
        else if (field.id == 5 && with_metadata)
            TRY(read_metadata(&reader, field.type, footer));
        else if (field.id == 6)
            read_writer(&reader, field.type, &footer->writer);
        else if (field.id == 8)
            return refuse_encrypted();
        else
            thrift_skip(&reader, field.type);
    }
    reader.bad |= !footer->schema.node_count || !footer->groups.offset;
    return thrift_check(&reader, "the footer");
}

void parquet_footer_free(struct parquet_footer *footer)
{
    row_schema_free(&footer->schema);
    if (footer->charged_bytes)
        budget_release(footer->budget, footer->charged_bytes);
    *footer = (struct parquet_footer){0};
}

/* A number that is only a hint, and may be nonsense. */
static uint64_t read_hint(struct thrift_reader *reader, enum thrift_type type)
{
    int64_t number = thrift_read_int(reader, type);
    return CLAMP(number, 0, (int64_t)PARQUET_ROWS_MAX);
}

static uint64_t read_size_statistics(struct thrift_reader *reader, enum thrift_type type)
{
    uint64_t text_bytes = 0;
    FOR_EACH_THRIFT_FIELD (field, reader, type) {
        if (field.id == 1)
            text_bytes = read_hint(reader, field.type);
        else
            thrift_skip(reader, field.type);
    }
    return text_bytes;
}

static void read_column_metadata(struct thrift_reader *reader, enum thrift_type type,
                                 const struct row_leaf *leaf, struct column_chunk *chunk)
{
    int64_t dictionary_offset = 0;
    FOR_EACH_THRIFT_FIELD (field, reader, type) {
        if (field.id == 1) {
            enum physical_type stored = thrift_read_count(reader, field.type, PHYSICAL_FIXED_BYTES);
            reader->bad |=
                stored != PHYSICAL_FIXED_BYTES && parquet_physical_width(stored) != leaf->width;
        } else if (field.id == 4) {
            chunk->codec = thrift_read_count(reader, field.type, INT32_MAX);
        } else if (field.id == 5) {
            chunk->value_count = thrift_read_count(reader, field.type, PARQUET_ROWS_MAX);
        } else if (field.id == 6) {
            chunk->page_bytes = read_hint(reader, field.type);
        } else if (field.id == 9) {
            chunk->offset = thrift_read_count(reader, field.type, INT64_MAX);
        } else if (field.id == 11) {
            dictionary_offset = thrift_read_int(reader, field.type);
        } else if (field.id == 16 && field.type == THRIFT_STRUCT) {
            chunk->text_bytes = read_size_statistics(reader, field.type);
        } else {
            thrift_skip(reader, field.type);
        }
    }
    /* Some writers give 0 for none, and some put the dictionary where the data is said to be. */
    if (dictionary_offset >= PARQUET_MAGIC_BYTES && (uint64_t)dictionary_offset < chunk->offset)
        chunk->offset = dictionary_offset;
}

static faro_status read_chunk(struct thrift_reader *reader, enum thrift_type type,
                              const struct row_leaf *leaf, struct column_chunk *chunk)
{
    *chunk = (struct column_chunk){0};
    FOR_EACH_THRIFT_FIELD (field, reader, type) {
        if (field.id == 3)
            read_column_metadata(reader, field.type, leaf, chunk);
        else if (field.id != 1)
            thrift_skip(reader, field.type);
        else if (thrift_read_binary(reader, field.type).size)
            return fail(FARO_E_INPUT, "its data is in another file; give that one instead");
    }
    return thrift_check(reader, "the footer");
}

static faro_status blame_leaf(const struct row_schema *schema, uint32_t leaf, faro_status status)
{
    return fail_at(status, "column %s", row_schema_path(schema, schema->leaves[leaf].node).text);
}

static faro_status check_counts(const struct row_schema *schema, const struct column_chunk *chunks,
                                uint64_t rows)
{
    for (uint32_t i = 0; i < schema->leaf_count; i++) {
        uint64_t values = chunks[i].value_count;
        if (values < rows || (values > rows && !(rows && schema->leaves[i].max_repetition)))
            return blame_leaf(schema, i,
                              fail(FARO_E_CORRUPT,
                                   "the footer is damaged: it counts %" PRIu64
                                   " values for %" PRIu64 " rows",
                                   values, rows));
    }
    return FARO_OK;
}

faro_status row_group_read(struct file_window *file, const struct row_schema *schema,
                           struct row_group_list *groups, struct column_chunk *chunks,
                           uint64_t *rows)
{
    struct thrift_reader reader = thrift_reader_at(file, groups->offset);
    uint32_t chunk_count = 0;
    *rows = 0;
    file->least_bytes = FOOTER_READ_BYTES;
    FOR_EACH_THRIFT_FIELD (field, &reader, THRIFT_STRUCT) {
        if (field.id == 1) {
            enum thrift_type type;
            chunk_count = thrift_read_list(&reader, field.type, &type);
            reader.bad |= chunk_count != schema->leaf_count;
            for (uint32_t i = 0; i < chunk_count && !reader.bad; i++) {
                faro_status status = read_chunk(&reader, type, &schema->leaves[i], &chunks[i]);
                if (status)
                    return blame_leaf(schema, i, status);
            }
        } else if (field.id == 3) {
            *rows = thrift_read_count(&reader, field.type, PARQUET_ROWS_MAX);
        } else {
            thrift_skip(&reader, field.type);
        }
    }
    reader.bad |= chunk_count != schema->leaf_count || !groups->count;
    TRY(thrift_check(&reader, "the footer"));
    *groups = (struct row_group_list){thrift_offset(&reader), groups->count - 1};
    return check_counts(schema, chunks, *rows);
}
