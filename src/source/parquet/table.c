#include "source/parquet/table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/parquet/rows_read.h"
#include "format/parquet/schema_read.h"
#include "format/row.h"

/* Decoding gets this much even of a tiny budget, which may then be exceeded. */
#define DECODING_LEAST_BYTES (2 * MIB)
/* A codec's state, and the window on the footer. */
#define READER_OWN_BYTES (256 * KIB)
/* Such a page has the rows of several chunks, and each reader would decompress it anew. */
#define HUGE_STORED_BYTES (16 * MIB)
/* Estimates of the rows' size are capped at this, since a footer may claim anything. */
#define ESTIMATE_MAX_BYTES ((uint64_t)1 << 50)

struct footer_scan {
    struct input *input;
    struct parquet_table *table;
    struct file_window window;
    struct region chunks;

    /* The row group with the most bytes in the columns that are read. */
    size_t largest_operand;
    struct row_group_list largest_group;
    uint32_t largest_number;
    uint64_t largest_bytes;
};

typedef faro_status file_visit_fn(struct footer_scan *scan, size_t index, struct operand *operand);

faro_status parquet_file_open(const struct operand *operand, struct file_window *window)
{
    int fd = operand->is_open ? operand->fd : open(operand->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    window_set_file(window, fd, operand->begin, operand->end - operand->begin);
    struct stat now;
    if (fd < 0 || fstat(fd, &now))
        return fail_errno("cannot read %s", operand->name);
    if (!operand_is_unchanged(operand, &now))
        return fail(FARO_E_IO, "%s changed while it was being read; run again when it is at rest",
                    operand->name);
    return FARO_OK;
}

void parquet_file_close(const struct operand *operand, struct file_window *window)
{
    if (window->fd >= 0 && !operand->is_open)
        close(window->fd);
    window->fd = -1;
}

static faro_status visit_file(struct footer_scan *scan, size_t index, file_visit_fn *visit)
{
    struct operand *operand;
    TRY(job_check(scan->input->job));
    TRY(operand_table_load(scan->input->state->operands, index, &operand));
    faro_status status = parquet_file_open(operand, &scan->window) ?: visit(scan, index, operand);
    parquet_file_close(operand, &scan->window);
    free(operand);
    return status;
}

static faro_status compare_with_first(struct footer_scan *scan, const struct operand *operand,
                                      const struct row_schema *schema)
{
    struct parquet_table *table = scan->table;
    faro_status status = parquet_schema_compare(&table->first.schema, schema)
                             ?: hive_columns_note(&table->hive, operand_folders(operand));
    return status ? fail(status, "%s and %s differ: %s; rewrite them with one schema",
                         scan->input->name, operand->name, message_get())
                  : FARO_OK;
}

static faro_status read_footer(struct footer_scan *scan, size_t index, struct operand *operand)
{
    struct parquet_table *table = scan->table;
    struct parquet_footer later = {0}, *footer = index ? &later : &table->first;
    faro_status status = parquet_footer_read(&scan->window, !index, footer);
    if (!status && !index)
        status = hive_columns_note(&table->hive, operand_folders(operand));
    if (status)
        message_prefix("%s", operand->name);
    else if (index)
        status = compare_with_first(scan, operand, &later.schema);
    operand->row_groups = footer->groups;
    parquet_footer_free(&later);
    return status ?: operand_table_update(scan->input->state->operands, index, operand);
}

/* Marks the columns of a list. False if it is faulty, which its job then reports. */
static bool mark_columns(const struct row_schema *schema, const char *list, bool *is_read)
{
    struct columns columns = {.format = format_of_kind(FORMAT_TYPED)};
    columns.format.schema = schema;
    bool is_valid = columns_add(&columns, list, (struct bytes){0}) == FARO_OK;
    for (size_t i = 0; is_valid && i < columns.count; i++) {
        size_t node = columns.at[i].index;
        while (schema->nodes[node].depth > 1)
            node = schema->nodes[node].parent;
        is_read[node] = true;
    }
    columns_free(&columns);
    return is_valid;
}

/* Copies the columns that are read, and an empty struct for each of the others. All for NULL. */
static faro_status copy_schema(const struct row_schema *from, const bool *is_read,
                               struct row_schema *to)
{
    TRY(row_schema_add(to, ROW_ROOT, &from->nodes[ROW_ROOT]));
    FOR_EACH_CHILD (top, from, ROW_ROOT) {
        const struct row_node *node = &from->nodes[top];
        struct row_node empty = {.name = node->name, .kind = NODE_STRUCT};
        TRY(!is_read || is_read[top] ? row_schema_add_column(to, from, top, node)
                                     : row_schema_add(to, ROW_ROOT, &empty));
    }
    return FARO_OK;
}

/* Narrows the schema, and lists the files' leaves that are left. */
static faro_status choose_columns(struct parquet_table *table, const struct input_options *options,
                                  bool *is_read)
{
    struct row_schema whole = table->schema;
    bool narrows = options->reads_only_columns && mark_columns(&whole, options->by, is_read);
    for (size_t i = 0; narrows && i < options->column_count; i++)
        narrows = mark_columns(&whole, options->columns[i], is_read);
    narrows = narrows && mark_columns(&whole, options->select, is_read);
    FOR_EACH_CHILD (top, &table->first.schema, ROW_ROOT)
        for (uint32_t i = 0; (!narrows || is_read[top]) && i < whole.nodes[top].leaf_count; i++)
            table->leaves[table->leaf_count++] = whole.nodes[top].first_leaf + i;
    if (!narrows)
        return FARO_OK;
    table->schema = (struct row_schema){0};
    faro_status status = copy_schema(&whole, is_read, &table->schema);
    /* The folders' columns are the last nodes of both. */
    for (unsigned i = 0; i < table->hive.count; i++)
        if (table->hive.at[i].node)
            table->hive.at[i].node -= whole.node_count - table->schema.node_count;
    row_schema_free(&whole);
    return status;
}

/* Spark, Arrow, Avro and Iceberg keep a schema of their own, and prefer it to Parquet's. */
static bool lists_columns(struct bytes key)
{
    return memmem(key.data, key.size, "schema", strlen("schema")) ||
           bytes_equal(key, bytes_of_string("org.apache.spark.sql.parquet.row.metadata"));
}

/*
 * Moves the metadata, which may be large. Entries that would hide the folders' columns are dropped.
 */
static void move_metadata(struct row_schema *from, struct row_schema *to)
{
    to->metadata = from->metadata;
    for (size_t i = 0; i < from->metadata_count; i++) {
        struct metadata_entry entry = from->metadata[i];
        if (to->leaf_count > from->leaf_count && lists_columns(entry.key))
            free((void *)entry.key.data);
        else
            to->metadata[to->metadata_count++] = entry;
    }
    from->metadata = NULL;
    from->metadata_count = 0;
}

static faro_status make_schema(struct parquet_table *table, const struct input_options *options)
{
    struct row_schema *stored = &table->first.schema, *schema = &table->schema;
    TRY(copy_schema(stored, NULL, schema));
    TRY(hive_columns_add_to(&table->hive, schema));
    bool *is_read = calloc(schema->node_count, sizeof *is_read);
    table->leaves = calloc(stored->leaf_count + 1, sizeof *table->leaves);
    faro_status status =
        is_read && table->leaves ? choose_columns(table, options, is_read) : fail_memory();
    free(is_read);
    if (table->leaf_count == stored->leaf_count) /* else it may describe columns that are gone */
        move_metadata(stored, schema);
    return status;
}

/* The bytes of a chunk's cells, given those of its values of varying size. */
static double cell_bytes(const struct row_leaf *leaf, const struct column_chunk *chunk,
                         uint64_t rows, uint64_t value_bytes)
{
    double entries = chunk->value_count;
    if (leaf->cell_bytes)
        return entries * leaf->cell_bytes;
    double values = leaf->width ? entries * leaf->width : entries + (double)value_bytes;
    return values + (leaf->max_repetition ? 2 * entries + (double)rows : 0);
}

/* Estimates the bytes of a row group's rows from the footer, or from `surveyed_bytes` if given. */
static double estimate_group(const struct parquet_table *table, const struct column_chunk *chunks,
                             uint64_t rows, const uint64_t *surveyed_bytes)
{
    double bytes = (double)rows * ROW_SIZE_BYTES;
    for (uint32_t i = 0; i < table->leaf_count; i++) {
        const struct column_chunk *chunk = &chunks[table->leaves[i]];
        bytes += cell_bytes(&table->first.schema.leaves[table->leaves[i]], chunk, rows,
                            chunk->text_bytes
                                ?: surveyed_bytes ? surveyed_bytes[i]
                                                  : chunk->page_bytes);
    }
    return bytes;
}

static void note_group(struct footer_scan *scan, size_t index, struct row_group_list group,
                       uint32_t number)
{
    struct parquet_table *table = scan->table;
    const struct column_chunk *chunks = (const struct column_chunk *)scan->chunks.data;
    uint64_t bytes = 1;
    for (uint32_t i = 0; i < table->leaf_count; i++) {
        const struct column_chunk *chunk = &chunks[table->leaves[i]];
        if (!table->codecs && chunk->codec < PAGE_CODECS)
            scan->input->page_codec = chunk->codec;
        table->codecs |= 1u << MIN(chunk->codec, PAGE_CODECS);
        bytes += chunk->page_bytes;
    }
    if (bytes <= scan->largest_bytes)
        return;
    scan->largest_operand = index;
    scan->largest_group = group;
    scan->largest_number = number;
    scan->largest_bytes = bytes;
}

static faro_status count_rows(struct footer_scan *scan, size_t index, struct operand *operand)
{
    struct parquet_table *table = scan->table;
    struct column_chunk *chunks = (struct column_chunk *)scan->chunks.data;
    struct row_group_list groups = operand->row_groups;
    uint8_t cells[HIVE_CELLS_BYTES];
    size_t folder_bytes =
        hive_columns_put(&table->hive, &table->schema, operand_folders(operand), cells) - cells;
    double bytes = 0;
    for (uint32_t number = 1; groups.count; number++) {
        struct row_group_list group = groups;
        uint64_t rows;
        TRY_AT(row_group_read(&scan->window, &table->first.schema, &groups, chunks, &rows),
               "%s: row group %u", operand->name, number);
        if ((table->rows += rows) > PARQUET_ROWS_MAX)
            return fail(FARO_E_LIMIT, "%s: more than 2^40 rows, which is the limit", operand->name);
        operand->rows += rows;
        bytes += estimate_group(table, chunks, rows, NULL) + (double)(rows * folder_bytes);
        if (rows)
            note_group(scan, index, group, number);
    }
    table->row_groups += operand->row_groups.count;
    operand->expected_bytes = MIN(bytes, (double)ESTIMATE_MAX_BYTES);
    scan->input->size_bytes =
        MIN(scan->input->size_bytes + operand->expected_bytes, ESTIMATE_MAX_BYTES);
    return operand_table_update(scan->input->state->operands, index, operand);
}

/* Decoding may have half of the job's memory. Fewer decode at once if their pages are large. */
static void set_memory_aside(struct input *input, size_t page_bytes, bool has_huge_page)
{
    struct job *job = input->job;
    struct parquet_table *table = input->state->table;
    size_t most = MAX(job->work_bytes / 2, DECODING_LEAST_BYTES);
    size_t each = page_bytes + page_bytes / 8 + READER_OWN_BYTES +
                  row_decoder_own_bytes(table->first.schema.leaf_count);
    unsigned useful = howmany(job_workers_for(job, input->size_bytes), has_huge_page ? 4 : 1);
    table->readers = CLAMP(most / each, 1, useful);
    table->reader_bytes = MIN(each, most);
    table->pages_fit = each <= most;
    job->work_bytes -= MIN(table->readers * table->reader_bytes, job->work_bytes / 2);
}

/* Only pages' headers tell how large pages are, and how long the texts in a dictionary. */
static faro_status survey_largest(struct footer_scan *scan, size_t index, struct operand *operand)
{
    struct parquet_table *table = scan->table;
    const struct row_schema *schema = &table->first.schema;
    struct column_chunk *chunks = (struct column_chunk *)scan->chunks.data;
    uint64_t *value_bytes = (uint64_t *)(chunks + schema->leaf_count), rows;
    size_t held_bytes = 0, stored_bytes = 0;
    (void)index;
    TRY_AT(row_group_read(&scan->window, schema, &scan->largest_group, chunks, &rows), "%s",
           operand->name);
    for (uint32_t i = 0; i < table->leaf_count; i++) {
        const struct row_leaf *leaf = &schema->leaves[table->leaves[i]];
        struct chunk_survey survey;
        TRY(job_check(scan->input->job));
        TRY_AT(chunk_survey(&scan->window, leaf, &chunks[table->leaves[i]], &survey),
               "%s: row group %u: column %s", operand->name, scan->largest_number,
               row_schema_path(schema, leaf->node).text);
        held_bytes += survey.held_bytes;
        stored_bytes = MAX(stored_bytes, survey.stored_bytes);
        value_bytes[i] = survey.value_bytes;
    }
    table->size_ratio = estimate_group(table, chunks, rows, value_bytes) /
                        estimate_group(table, chunks, rows, NULL);
    double size_bytes = (double)scan->input->size_bytes * MAX(table->size_ratio, 1);
    scan->input->size_bytes = MIN(size_bytes, (double)ESTIMATE_MAX_BYTES);
    set_memory_aside(scan->input, held_bytes + stored_bytes, stored_bytes > HUGE_STORED_BYTES);
    return FARO_OK;
}

static faro_status scan_footers(struct footer_scan *scan)
{
    struct input *input = scan->input;
    struct parquet_table *table = scan->table;
    for (size_t i = 0; i < input->operand_count; i++)
        TRY(visit_file(scan, i, read_footer));
    TRY_AT(make_schema(table, &input->state->options), "%s", input->name);
    TRY(region_reserve(&scan->chunks, input->job->budget,
                       table->first.schema.leaf_count *
                           (sizeof(struct column_chunk) + sizeof(uint64_t))));
    TRY(nesting_check_open(&table->nesting, &table->schema));
    input->format.schema = &table->schema;
    input->page_codec = PAGE_SNAPPY;
    input->size_bytes = 0;
    for (size_t i = 0; i < input->operand_count; i++)
        TRY(visit_file(scan, i, count_rows));
    return table->rows ? visit_file(scan, scan->largest_operand, survey_largest) : FARO_OK;
}

faro_status parquet_table_open(struct input *input)
{
    struct parquet_table *table = input->state->table = calloc(1, sizeof *table);
    if (!table)
        return fail_memory();
    table->readers = 1;
    struct footer_scan scan = {input, table, .window = {input->job->budget, .fd = -1}};
    faro_status status = scan_footers(&scan);
    region_free(&scan.window.buffer);
    region_free(&scan.chunks);
    return status;
}

void parquet_table_close(struct parquet_table *table)
{
    if (!table)
        return;
    parquet_footer_free(&table->first);
    row_schema_free(&table->schema);
    free(table->leaves);
    free(table->nesting.pairs);
    free(table);
}
