#include "format/arrow/rows_export.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/arrow/array_builder.h"
#include "format/row.h"

#define PIECE_ROWS 128
#define PREFETCH_BYTES (2 * KIB)
#define FIRST_BUCKETS 64

struct dictionary_entry {
    struct bytes cell; /* in a row, or in the field's description; NULL in an empty bucket */
    uint64_t index;
};

struct field_builder {
    struct array_builder array;
    size_t last_slot_bytes, last_text_bytes; /* the next batch is likely to need as much */

    struct array_builder dictionary;
    struct dictionary_entry *buckets; /* at most half full */
    size_t bucket_count;
};

/* One try at a batch. */
struct attempt {
    struct arrow_exporter *exporter;
    size_t padding_bytes;
    bool overflows;
};

static struct field_builder *builder_of(const struct arrow_exporter *exporter,
                                        const struct arrow_field *field)
{
    return &exporter->builders[field - exporter->fields->at];
}

static struct dictionary_entry *find_bucket(const struct field_builder *builder, struct bytes cell)
{
    for (size_t at = XXH3_64bits(cell.data, cell.size);; at++) {
        struct dictionary_entry *entry = &builder->buckets[at & (builder->bucket_count - 1)];
        if (!entry->cell.data || bytes_equal(entry->cell, cell))
            return entry;
    }
}

static faro_status grow_buckets(struct field_builder *builder)
{
    struct dictionary_entry *old = builder->buckets;
    size_t old_count = builder->bucket_count, count = MAX(2 * old_count, FIRST_BUCKETS);
    struct dictionary_entry *buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return fail_memory();
    builder->buckets = buckets;
    builder->bucket_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].cell.data)
            *find_bucket(builder, old[i].cell) = old[i];
    free(old);
    return FARO_OK;
}

/* Adds the value if it is new. */
static faro_status look_up(struct field_builder *builder, const struct arrow_field *field,
                           struct bytes cell, uint64_t *index)
{
    if (2 * builder->dictionary.length >= builder->bucket_count)
        TRY(grow_buckets(builder));
    struct dictionary_entry *entry = find_bucket(builder, cell);
    if (!entry->cell.data) {
        *entry = (struct dictionary_entry){cell, builder->dictionary.length};
        TRY(array_builder_add(&builder->dictionary, &field->type, cell));
    }
    *index = entry->index;
    return FARO_OK;
}

static faro_status add_integer(struct array_builder *array, unsigned width, uint64_t number)
{
    TRY(heap_buffer_reserve(&array->slots, width));
    arrow_store_integer(array->slots.data + array->slots.size, width, (int64_t)number);
    array->slots.size += width;
    return FARO_OK;
}

/* A NULL `data` gives any valid index: it is for a null, or is beneath one. */
static faro_status add_index(struct attempt *attempt, const struct arrow_field *field,
                             struct bytes cell)
{
    struct field_builder *builder = builder_of(attempt->exporter, field);
    size_t known = builder->dictionary.length;
    uint64_t index = 0;
    if (cell.data)
        TRY(look_up(builder, field, cell, &index));
    if (cell.data && index == known && arrow_field_is_ordered(field))
        attempt->exporter->disordered = field;
    attempt->overflows |= bit_width(index) > 8U * field->index_width - field->index_is_signed;
    builder->array.length++;
    return add_integer(&builder->array, field->index_width, index);
}

static faro_status add_slot(struct attempt *attempt, const struct arrow_field *field,
                            const struct leaf_value *value)
{
    struct field_builder *builder = builder_of(attempt->exporter, field);
    struct array_builder *array = &builder->array;
    bool is_present = value->definition >= field->definition;
    if (!is_present && field->is_nullable)
        TRY(array_builder_set_null(array, array->length));
    if (field->type.layout < ARROW_STRUCT) {
        struct bytes cell = is_present ? value->bytes : (struct bytes){0};
        return field->index_width ? add_index(attempt, field, cell)
                                  : array_builder_add(array, &field->type, cell);
    }
    array->length++;
    if (field->type.layout == ARROW_STRUCT || field->type.layout == ARROW_FIXED_LIST)
        return FARO_OK;
    return add_integer(array, field->type.width, builder[1].array.length);
}

/*
 * Adds the slots that a value begins, from its column down. A list or a struct gets them only from
 * its first leaf. A null list of fixed size still has its elements.
 */
static faro_status add_value(struct attempt *attempt, const struct arrow_field **path, size_t depth,
                             const struct leaf_value *value)
{
    const struct arrow_field *leaf = path[depth - 1];
    size_t slots = 1;
    for (size_t i = 0; i < depth; i++) {
        const struct arrow_field *field = path[i];
        if (value->repetition > field->lists_above)
            continue;
        for (size_t n = 0; n < slots && field->first_leaf == leaf->first_leaf; n++)
            TRY(add_slot(attempt, field, value));
        if (field->type.layout <= ARROW_STRUCT || value->definition > field->definition)
            continue;
        if (field->type.layout != ARROW_FIXED_LIST)
            break;
        if ((slots *= field->type.width) > INT32_MAX)
            return fail(FARO_E_LIMIT, "a null list has over 2^31 elements, which is the limit");
        attempt->padding_bytes += slots * leaf->type.width;
    }
    return FARO_OK;
}

static faro_status add_cell(struct attempt *attempt, const struct row_leaf *leaf,
                            const struct arrow_field **path, size_t depth, const uint8_t **cell)
{
    if (!leaf->max_repetition) {
        struct leaf_value value = cell_take(leaf, cell);
        return add_value(attempt, path, depth, &value);
    }
    for (struct bytes elements = cell_take_elements(cell); elements.size;) {
        struct leaf_value value = element_take(leaf, &elements);
        TRY(add_value(attempt, path, depth, &value));
    }
    return FARO_OK;
}

/* If a row overflows the batch, lowers *count to those before it. */
static faro_status add_cells(struct attempt *attempt, uint32_t index, const uint8_t **cells,
                             size_t *count)
{
    const struct arrow_fields *fields = attempt->exporter->fields;
    const struct row_leaf *leaf = &fields->schema->leaves[index];
    const struct arrow_field *field = &fields->at[fields->of_leaves[index]], *path[ARROW_DEPTH_MAX];
    if (!field->parent && !field->index_width && (leaf->width || field->type.layout > ARROW_FIXED))
        return array_builder_add_cells(&builder_of(attempt->exporter, field)->array, &field->type,
                                       leaf, cells, *count);
    size_t depth = arrow_fields_path(fields, index, path);
    for (size_t i = 0; i < *count; i++) {
        TRY(add_cell(attempt, leaf, path, depth, &cells[i]));
        bool is_first = !i && !attempt->exporter->builders->array.length;
        attempt->overflows |=
            !is_first && attempt->padding_bytes > attempt->exporter->padding_limit_bytes;
        if (attempt->overflows)
            *count = i;
    }
    return FARO_OK;
}

static void clear_builders(struct arrow_exporter *exporter)
{
    for (uint32_t i = 0; exporter->builders && i < exporter->fields->count; i++) {
        struct field_builder *builder = &exporter->builders[i];
        array_builder_free(&builder->array);
        array_builder_free(&builder->dictionary);
        free(builder->buckets);
        builder->buckets = NULL;
        builder->bucket_count = 0;
    }
}

static faro_status start_builder(struct field_builder *builder, const struct arrow_field *field)
{
    if (builder->last_slot_bytes)
        TRY(heap_buffer_grow(&builder->array.slots, builder->last_slot_bytes / 16 * 17));
    if (builder->last_text_bytes)
        TRY(heap_buffer_grow(&builder->array.text, builder->last_text_bytes / 16 * 17));
    for (struct bytes order = field->description.order; order.size;) {
        uint64_t index;
        uint32_t size = load_le32(take_front(&order, sizeof size).data);
        TRY(look_up(builder, field, take_front(&order, size), &index));
    }
    return FARO_OK;
}

/* Adds up to `most` rows. After an overflow, the first builder's length is how many did fit. */
static faro_status add_rows(struct attempt *attempt, struct bytes *rows, size_t most)
{
    const struct arrow_fields *fields = attempt->exporter->fields;
    size_t *added = &attempt->exporter->builders->array.length;
    for (uint32_t i = 0; i < fields->count; i++)
        TRY(start_builder(&attempt->exporter->builders[i], &fields->at[i]));
    while (rows->size && *added < most && !attempt->overflows) {
        const uint8_t *cells[PIECE_ROWS];
        size_t count = 0;
        while (rows->size && count < MIN(most - *added, PIECE_ROWS)) {
            for (size_t line = 0; line < 3; line++) /* another core may have written the rows */
                __builtin_prefetch(rows->data + MIN(PREFETCH_BYTES + 64 * line, rows->size));
            cells[count++] =
                take_front(rows, ROW_SIZE_BYTES + load_be32(rows->data)).data + ROW_SIZE_BYTES;
        }
        for (uint32_t leaf = 0; leaf < fields->schema->leaf_count && !attempt->overflows; leaf++) {
            faro_status status = add_cells(attempt, leaf, cells, &count);
            if (status)
                return arrow_field_blame(fields, &fields->at[fields->of_leaves[leaf]], status);
        }
        *added += count;
    }
    return FARO_OK;
}

static faro_status end_list(struct field_builder *builder, const struct arrow_type *type)
{
    size_t elements = builder[1].array.length;
    if (type->layout == ARROW_FIXED_LIST)
        return elements == builder->array.length * type->width
                   ? FARO_OK
                   : fail(FARO_E_CORRUPT, "a list of fixed size has another");
    if (type->width == 4 && elements > INT32_MAX)
        return fail(FARO_E_LIMIT, "a list has over 2^31 elements, which is the limit");
    return add_integer(&builder->array, type->width, elements);
}

static faro_status finish_dictionary(struct field_builder *builder, const struct arrow_field *field,
                                     struct ArrowArray *out)
{
    struct arrow_type indexes = {ARROW_FIXED, .width = field->index_width};
    if (!builder->dictionary.length && builder->array.length > builder->array.null_count)
        TRY(array_builder_add(&builder->dictionary, &field->type, (struct bytes){0}));
    TRY(array_builder_finish(&builder->array, &indexes, 0, true, out));
    return array_builder_finish(&builder->dictionary, &field->type, 0, false, out->dictionary);
}

static faro_status finish(struct arrow_exporter *exporter, uint32_t index, struct ArrowArray *out)
{
    const struct arrow_fields *fields = exporter->fields;
    const struct arrow_field *field = &fields->at[index];
    struct field_builder *builder = &exporter->builders[index];
    builder->last_slot_bytes = builder->array.slots.size;
    builder->last_text_bytes = MIN(builder->array.text.size, exporter->padding_limit_bytes);
    if (field->index_width)
        return finish_dictionary(builder, field, out);
    faro_status status =
        field->type.layout > ARROW_STRUCT ? end_list(builder, &field->type) : FARO_OK;
    if (status)
        return arrow_field_blame(fields, field, status);
    TRY(array_builder_finish(&builder->array, &field->type, field->child_count, false, out));
    for (uint32_t child = index + 1; child < field->end; child = fields->at[child].end)
        TRY(finish(exporter, child, out->children[fields->at[child].place]));
    return FARO_OK;
}

/* Arrays cannot be cut back within a row, so after an overflow it starts again with fewer rows. */
static faro_status build(struct arrow_exporter *exporter, struct bytes *rows,
                         struct ArrowArray *batch)
{
    for (size_t most = exporter->row_limit ?: SIZE_MAX; most; clear_builders(exporter)) {
        struct attempt attempt = {.exporter = exporter};
        struct bytes rest = *rows;
        TRY(add_rows(&attempt, &rest, most));
        if (!attempt.overflows) {
            exporter->row_limit = rest.size ? 2 * most : exporter->row_limit;
            *rows = rest;
            return finish(exporter, 0, batch);
        }
        most = exporter->builders->array.length;
    }
    return fail(FARO_E_LIMIT, "one row has more values than its dictionary's indexes can number; "
                              "cast the column to wider indexes");
}

faro_status arrow_rows_export(struct arrow_exporter *exporter, struct bytes *rows,
                              struct ArrowArray *batch)
{
    batch->release = NULL;
    if (!exporter->builders &&
        !(exporter->builders = calloc(exporter->fields->count, sizeof *exporter->builders)))
        return fail_memory();
    faro_status status = build(exporter, rows, batch);
    clear_builders(exporter);
    if (status)
        ARROW_RELEASE(batch);
    return status;
}

void arrow_exporter_free(struct arrow_exporter *exporter)
{
    free(exporter->builders);
    exporter->builders = NULL;
}
