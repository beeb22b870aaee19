/* The numbers of the fields are those of parquet.thrift. */
#include "format/parquet/footer_write.h"

#include "format/parquet/thrift_write.h"

#define WRITE_BYTES (256 * KIB)

enum boundary_order {
    BOUNDS_UNORDERED,
    BOUNDS_ASCENDING,
    BOUNDS_DESCENDING,
};

/* A column chunk, with what its pages add up to. */
struct placed_chunk {
    const struct written_column *column;
    const struct chunk_summary *summary;
    const struct page_summary *pages, *pages_end;
    uint64_t offset, level_count, null_count;
    struct value_bounds bounds;
};

typedef void index_fn(struct thrift_writer *thrift, const struct placed_chunk *chunk);

struct footer {
    const struct file_ending *ending;
    struct thrift_writer thrift;
    struct packer out, scratch;
    uint64_t offset; /* of `out` in the file */
    /* Of the next chunk's two indexes, while the footer is being written. */
    uint64_t column_index_offset, offset_index_offset;
};

/* Moves to a group's next chunk, or from zeroes to its first. False after the last. */
static bool next_chunk(const struct write_plan *plan, const struct group_summary *group,
                       struct placed_chunk *chunk)
{
    bool is_first = !chunk->column;
    *chunk = (struct placed_chunk){
        .column = is_first ? plan->columns : chunk->column + 1,
        .summary = is_first ? (const void *)(group + 1) : chunk->pages_end,
        .offset = is_first ? group->offset : chunk->offset + chunk->summary->stored_bytes,
    };
    if (chunk->column == plan->columns + plan->column_count)
        return false;
    chunk->pages = (const struct page_summary *)(chunk->summary + 1);
    chunk->pages_end = chunk->pages + chunk->summary->page_count;
    for (const struct page_summary *page = chunk->pages; page < chunk->pages_end; page++) {
        chunk->level_count += page->level_count;
        chunk->null_count += page->null_count;
        bounds_widen(chunk->column->order, &chunk->bounds, &page->bounds);
    }
    return true;
}

static enum boundary_order boundary_order_of(const struct placed_chunk *chunk)
{
    const struct value_bounds *last = NULL;
    bool rises = false, falls = false;
    for (const struct page_summary *page = chunk->pages; page < chunk->pages_end; page++) {
        if (!page->bounds.has_values)
            continue;
        int min = last ? bounds_compare(chunk->column->order, &page->bounds.min, &last->min) : 0;
        int max = last ? bounds_compare(chunk->column->order, &page->bounds.max, &last->max) : 0;
        rises |= min > 0 || max > 0;
        falls |= min < 0 || max < 0;
        last = &page->bounds;
    }
    return !falls ? BOUNDS_ASCENDING : !rises ? BOUNDS_DESCENDING : BOUNDS_UNORDERED;
}

static void put_column_index(struct thrift_writer *thrift, const struct placed_chunk *chunk)
{
    size_t count = chunk->summary->page_count;
    if (chunk->bounds.are_unknown || chunk->column->order == ORDER_UNDEFINED)
        return;
    thrift_put_struct(thrift, THRIFT_ITEM);
    thrift_put_list(thrift, 1, THRIFT_TRUE, count);
    for (size_t i = 0; i < count; i++)
        thrift_put_bool(thrift, THRIFT_ITEM, !chunk->pages[i].bounds.has_values);
    thrift_put_list(thrift, 2, THRIFT_BINARY, count);
    for (size_t i = 0; i < count; i++)
        thrift_put_binary(thrift, THRIFT_ITEM, bound_bytes(&chunk->pages[i].bounds.min));
    thrift_put_list(thrift, 3, THRIFT_BINARY, count);
    for (size_t i = 0; i < count; i++)
        thrift_put_binary(thrift, THRIFT_ITEM, bound_bytes(&chunk->pages[i].bounds.max));
    thrift_put_i32(thrift, 4, boundary_order_of(chunk));
    thrift_put_list(thrift, 5, THRIFT_I64, count);
    for (size_t i = 0; i < count; i++)
        thrift_put_i64(thrift, THRIFT_ITEM, chunk->pages[i].null_count);
    thrift_put_end(thrift);
}

static void put_offset_index(struct thrift_writer *thrift, const struct placed_chunk *chunk)
{
    int64_t offset = (int64_t)(chunk->offset + chunk->summary->dictionary_bytes), row = 0;
    thrift_put_struct(thrift, THRIFT_ITEM);
    thrift_put_list(thrift, 1, THRIFT_STRUCT, chunk->summary->page_count);
    for (const struct page_summary *page = chunk->pages; page < chunk->pages_end; page++) {
        thrift_put_struct(thrift, THRIFT_ITEM);
        thrift_put_i64(thrift, 1, offset);
        thrift_put_i32(thrift, 2, (int32_t)page->stored_bytes);
        thrift_put_i64(thrift, 3, row);
        thrift_put_end(thrift);
        offset += page->stored_bytes;
        row += page->row_count;
    }
    thrift_put_end(thrift);
}

/* An index's offset and size, as fields `id` and the next. Making it again tells its size. */
static void put_index_place(struct footer *footer, int id, index_fn *put_index,
                            const struct placed_chunk *chunk, uint64_t *offset)
{
    footer->scratch.size = 0;
    put_index(&(struct thrift_writer){.out = &footer->scratch}, chunk);
    if (!footer->scratch.size)
        return;
    thrift_put_i64(&footer->thrift, id, (int64_t)*offset);
    thrift_put_i32(&footer->thrift, id + 1, (int32_t)footer->scratch.size);
    *offset += footer->scratch.size;
}

static void put_path(struct thrift_writer *thrift, const struct row_schema *schema, uint32_t node)
{
    const char *names[ROW_DEPTH_MAX];
    size_t depth = 0;
    for (; node != ROW_ROOT; node = schema->nodes[node].parent)
        names[depth++] = schema->nodes[node].name;
    thrift_put_list(thrift, 3, THRIFT_BINARY, depth);
    while (depth--)
        thrift_put_binary(thrift, THRIFT_ITEM, bytes_of_string(names[depth]));
}

static void put_statistics(struct thrift_writer *thrift, const struct placed_chunk *chunk)
{
    const struct value_bounds *bounds = &chunk->bounds;
    thrift_put_struct(thrift, 12);
    thrift_put_i64(thrift, 3, (int64_t)chunk->null_count);
    if (bounds->has_values && !bounds->are_unknown) {
        thrift_put_binary(thrift, 5, bound_bytes(&bounds->max));
        thrift_put_binary(thrift, 6, bound_bytes(&bounds->min));
        thrift_put_bool(thrift, 7, bounds->max.is_exact);
        thrift_put_bool(thrift, 8, bounds->min.is_exact);
    }
    thrift_put_end(thrift);
}

static void put_page_count(struct thrift_writer *thrift, enum page_type type,
                           enum page_encoding encoding, uint32_t count)
{
    if (!count)
        return;
    thrift_put_struct(thrift, THRIFT_ITEM);
    thrift_put_i32(thrift, 1, type);
    thrift_put_i32(thrift, 2, encoding);
    thrift_put_i32(thrift, 3, (int32_t)count);
    thrift_put_end(thrift);
}

static void put_column_metadata(struct thrift_writer *thrift, const struct write_plan *plan,
                                const struct placed_chunk *chunk)
{
    const struct chunk_summary *summary = chunk->summary;
    uint32_t plain_pages = summary->page_count - summary->coded_page_count;
    bool has_dictionary = summary->dictionary_bytes;
    thrift_put_struct(thrift, 3);
    thrift_put_i32(thrift, 1, chunk->column->physical);
    thrift_put_list(thrift, 2, THRIFT_I32, 2 + has_dictionary);
    thrift_put_i32(thrift, THRIFT_ITEM, ENCODING_PLAIN);
    thrift_put_i32(thrift, THRIFT_ITEM, ENCODING_RLE);
    if (has_dictionary)
        thrift_put_i32(thrift, THRIFT_ITEM, ENCODING_RLE_DICTIONARY);
    put_path(thrift, plan->schema, plan->schema->leaves[chunk->column->leaf].node);
    thrift_put_i32(thrift, 4, plan->codec);
    thrift_put_i64(thrift, 5, (int64_t)chunk->level_count);
    thrift_put_i64(thrift, 6, (int64_t)summary->plain_bytes);
    thrift_put_i64(thrift, 7, (int64_t)summary->stored_bytes);
    thrift_put_i64(thrift, 9, (int64_t)(chunk->offset + summary->dictionary_bytes));
    if (has_dictionary)
        thrift_put_i64(thrift, 11, (int64_t)chunk->offset);
    put_statistics(thrift, chunk);
    thrift_put_list(thrift, 13, THRIFT_STRUCT, 2 * has_dictionary + (plain_pages > 0));
    put_page_count(thrift, PAGE_DICTIONARY, ENCODING_PLAIN, has_dictionary);
    put_page_count(thrift, PAGE_DATA, ENCODING_RLE_DICTIONARY, summary->coded_page_count);
    put_page_count(thrift, PAGE_DATA, ENCODING_PLAIN, plain_pages);
    thrift_put_end(thrift);
}

static void put_sorting_columns(struct thrift_writer *thrift, const struct sorting_column *columns,
                                unsigned count)
{
    if (count)
        thrift_put_list(thrift, 4, THRIFT_STRUCT, count);
    for (unsigned i = 0; i < count; i++) {
        thrift_put_struct(thrift, THRIFT_ITEM);
        thrift_put_i32(thrift, 1, (int32_t)columns[i].column);
        thrift_put_bool(thrift, 2, columns[i].descends);
        thrift_put_bool(thrift, 3, !columns[i].descends); /* nulls first */
        thrift_put_end(thrift);
    }
}

static void put_row_group(struct footer *footer, const struct group_summary *group)
{
    const struct write_plan *plan = footer->ending->plan;
    struct thrift_writer *thrift = &footer->thrift;
    unsigned sorting_count = plan->sorting_count;
    thrift_put_struct(thrift, THRIFT_ITEM);
    thrift_put_list(thrift, 1, THRIFT_STRUCT, plan->column_count);
    for (struct placed_chunk chunk = {0}; next_chunk(plan, group, &chunk);) {
        thrift_put_struct(thrift, THRIFT_ITEM);
        thrift_put_i64(thrift, 2, 0); /* required, and no longer used */
        put_column_metadata(thrift, plan, &chunk);
        put_index_place(footer, 4, put_offset_index, &chunk, &footer->offset_index_offset);
        put_index_place(footer, 6, put_column_index, &chunk, &footer->column_index_offset);
        thrift_put_end(thrift);
        /* The specification gives NaN no place in an order. */
        bool has_nan = chunk.column->order == ORDER_FLOAT && chunk.bounds.are_unknown;
        for (unsigned i = 0; has_nan && i < sorting_count; i++)
            if (&plan->columns[plan->sorting[i].column] == chunk.column)
                sorting_count = i;
    }
    thrift_put_i64(thrift, 2, (int64_t)group->plain_bytes);
    thrift_put_i64(thrift, 3, (int64_t)group->row_count);
    put_sorting_columns(thrift, plan->sorting, sorting_count);
    thrift_put_i64(thrift, 5, (int64_t)group->offset);
    thrift_put_i64(thrift, 6, (int64_t)group->stored_bytes);
    thrift_put_end(thrift);
}

static faro_status flush(struct footer *footer)
{
    struct bytes bytes = packed_bytes(&footer->out);
    TRY(footer->out.status ?: footer->scratch.status);
    footer->offset += bytes.size;
    footer->out.size = 0;
    return footer->ending->write(footer->ending->context, bytes);
}

/* Writes one kind of index for every chunk or, for NULL, the footer's row groups. */
static faro_status write_groups(struct footer *footer, index_fn *put_index)
{
    const struct file_ending *ending = footer->ending;
    for (uint64_t i = 0, cursor = ending->first_summary; i < ending->group_count; i++) {
        const struct group_summary *group;
        TRY(ending->read_summary(ending->context, &cursor, &group));
        if (!put_index)
            put_row_group(footer, group);
        for (struct placed_chunk chunk = {0}; put_index && next_chunk(ending->plan, group, &chunk);)
            put_index(&footer->thrift, &chunk);
        if (footer->out.size >= WRITE_BYTES)
            TRY(flush(footer));
    }
    return FARO_OK;
}

static faro_status write_file_metadata(struct footer *footer)
{
    const struct write_plan *plan = footer->ending->plan;
    struct thrift_writer *thrift = &footer->thrift;
    thrift_put_struct(thrift, THRIFT_ITEM);
    thrift_put_i32(thrift, 1, 1); /* the version that the specification asks all writers for */
    thrift_put_list(thrift, 2, THRIFT_STRUCT, plan->element_count);
    pack_bytes(&footer->out, packed_bytes(&plan->elements));
    thrift_put_i64(thrift, 3, (int64_t)footer->ending->row_count);
    thrift_put_list(thrift, 4, THRIFT_STRUCT, footer->ending->group_count);
    TRY(write_groups(footer, NULL));
    if (plan->metadata_count)
        thrift_put_list(thrift, 5, THRIFT_STRUCT, plan->metadata_count);
    pack_bytes(&footer->out, packed_bytes(&plan->metadata));
    thrift_put_binary(thrift, 6, bytes_of_string("faro version " FARO_VERSION));
    thrift_put_list(thrift, 7, THRIFT_STRUCT, plan->column_count);
    for (uint32_t i = 0; i < plan->column_count; i++) { /* each is ordered as its type says */
        thrift_put_struct(thrift, THRIFT_ITEM);
        thrift_put_struct(thrift, 1);
        thrift_put_end(thrift);
        thrift_put_end(thrift);
    }
    thrift_put_end(thrift);
    return FARO_OK;
}

static uint64_t next_offset(const struct footer *footer)
{
    return footer->offset + footer->out.size;
}

static faro_status write_all(struct footer *footer)
{
    footer->column_index_offset = next_offset(footer);
    TRY(write_groups(footer, put_column_index));
    footer->offset_index_offset = next_offset(footer);
    TRY(write_groups(footer, put_offset_index));
    uint64_t begin = next_offset(footer);
    TRY(write_file_metadata(footer));
    if (next_offset(footer) - begin > INT32_MAX)
        return fail(FARO_E_LIMIT, "the Parquet footer takes over 2 GiB, which is the format's "
                                  "limit; raise {row-group-size} and {memory}");
    uint8_t size[sizeof(uint32_t)];
    store_le32(size, next_offset(footer) - begin);
    pack_bytes(&footer->out, (struct bytes){size, sizeof size});
    pack_bytes(&footer->out, bytes_of_string(PARQUET_MAGIC));
    return flush(footer);
}

faro_status footer_write(const struct file_ending *ending)
{
    struct footer footer = {ending,
                            {.out = &footer.out},
                            {.budget = ending->budget},
                            {.budget = ending->budget},
                            .offset = ending->offset};
    faro_status status = write_all(&footer);
    region_free(&footer.out.space);
    region_free(&footer.scratch.space);
    return status;
}
