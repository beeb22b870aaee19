#include "format/arrow/rows_import.h"

#include "format/row.h"

#define PIECE_ROWS 256
/* Once a piece's rows take this much, it ends. */
#define PIECE_BYTES (256 * KIB)
#define SAMPLES 8
#define SAMPLE_ROWS 8
/* A value up to this size is copied as one vector, if that stays within its row and its buffer. */
#define SHORT_VALUE_BYTES 16

/* One leaf of a batch. A *slot* is a place in an array, with the array's offset added. */
struct column {
    const struct row_leaf *leaf;
    size_t depth;
    const struct arrow_field *path[ARROW_DEPTH_MAX], *field;
    const struct ArrowArray *arrays[ARROW_DEPTH_MAX];
    const struct ArrowArray *values; /* the last of those, or its dictionary */
    int64_t first_slot;              /* of row 0 in the first, before that array's offset */
    const char *fault;               /* the first that was met; work goes on without harm */
};

static void column_find(struct column *column, const struct arrow_fields *fields,
                        const struct ArrowArray *array, uint32_t leaf)
{
    column->leaf = &fields->schema->leaves[leaf];
    column->depth = arrow_fields_path(fields, leaf, column->path);
    column->first_slot = array->offset;
    for (size_t i = 0; i < column->depth; i++)
        column->arrays[i] = array = array->children[column->path[i]->place];
    column->field = &fields->at[fields->of_leaves[leaf]];
    column->values = column->field->index_width ? array->dictionary : array;
    column->fault = NULL;
}

static bool bit_at(const uint8_t *bits, int64_t slot)
{
    return bits[slot >> 3] >> (slot & 7) & 1;
}

static bool may_have_nulls(const struct ArrowArray *array)
{
    return array->null_count && array->n_buffers && array->buffers[0];
}

static bool is_null(const struct ArrowArray *array, int64_t slot)
{
    return may_have_nulls(array) && !bit_at(array->buffers[0], slot);
}

static ALWAYS_INLINE int64_t offset_at(const void *offsets, unsigned width, int64_t slot)
{
    const uint8_t *at = (const uint8_t *)offsets + slot * width;
    return width == 4 ? (int32_t)load_le32(at) : (int64_t)load_le64(at);
}

/* The definition level of a null in `field`. */
static uint8_t level_of_null(struct column *column, const struct arrow_field *field)
{
    if (field->is_nullable)
        return field->definition - 1;
    column->fault = "it holds a null, but its schema allows none; declare it nullable";
    return 0;
}

/* Moves a slot of the leaf's array to its value. False for a null. */
static ALWAYS_INLINE bool find_value(struct column *column, int64_t *slot)
{
    const struct arrow_field *field = column->field;
    const struct ArrowArray *array = column->arrays[column->depth - 1];
    if (field->type.layout == ARROW_NULL || is_null(array, *slot))
        return false;
    if (!field->index_width)
        return true;
    const uint8_t *at = (const uint8_t *)array->buffers[1] + *slot * field->index_width;
    uint64_t index = arrow_load_integer(at, field->index_width, field->index_is_signed);
    if (index >= (uint64_t)column->values->length) {
        column->fault = "an index is beyond its dictionary";
        return false;
    }
    *slot = (int64_t)index + column->values->offset;
    return !is_null(column->values, *slot);
}

/* Of a value whose size varies. */
static ALWAYS_INLINE struct bytes bytes_at(struct column *column, int64_t slot)
{
    const struct arrow_type *type = &column->field->type;
    const void **buffers = column->values->buffers;
    if (type->layout == ARROW_BINARY) {
        int64_t begin = offset_at(buffers[1], type->width, slot);
        uint64_t size = offset_at(buffers[1], type->width, slot + 1) - begin;
        if (UNLIKELY(!size || (int64_t)size < 0)) {
            column->fault = size ? "its offsets go backwards" : column->fault;
            return bytes_of_string("");
        }
        return (struct bytes){(const uint8_t *)buffers[2] + begin, MIN(size, UINT32_MAX)};
    }
    const uint8_t *view = (const uint8_t *)buffers[1] + slot * ARROW_VIEW_BYTES;
    uint32_t size = load_le32(view), buffer = load_le32(view + 8);
    if (size <= ARROW_VIEW_INLINE_BYTES)
        return (struct bytes){view + 4, size};
    if (UNLIKELY(buffer >= column->values->n_buffers - 3)) {
        column->fault = "a view is beyond its buffers";
        return bytes_of_string("");
    }
    return (struct bytes){(const uint8_t *)buffers[2 + buffer] + load_le32(view + 12), size};
}

/* False if it does not fit the cell. */
static ALWAYS_INLINE bool put_integer(const struct arrow_type *type, const uint8_t *value,
                                      uint8_t *out)
{
    int64_t number = arrow_load_integer(value, type->width, type->form != CELL_UNSIGNED);
    bool fits = true;
    for (unsigned i = sizeof number; i < type->width; i += sizeof number)
        fits &= (int64_t)load_le64(value + i) == number >> 63;
    if (type->form == CELL_MILLISECONDS)
        fits = !__builtin_mul_overflow(number, 1000, &number);
    if (type->form == CELL_DAYS) {
        fits = number % MILLISECONDS_PER_DAY == 0;
        number /= MILLISECONDS_PER_DAY;
    }
    arrow_store_integer(out, type->cell_width, number);
    return fits && (type->cell_width == 8 || number == (int32_t)number);
}

static ALWAYS_INLINE void put_fixed(struct column *column, const struct arrow_type *type,
                                    const uint8_t *values, int64_t slot, uint8_t *out)
{
    if (type->layout == ARROW_BITS) {
        *out = bit_at(values, slot);
        return;
    }
    const uint8_t *value = values + slot * type->width;
    if (type->form == CELL_SAME)
        memcpy(out, value, type->width);
    else if (type->form == CELL_BIG_ENDIAN)
        for (unsigned i = 0; i < type->width; i += 8)
            store_be64(out + i, load_le64(value + type->width - 8 - i));
    else if (UNLIKELY(!put_integer(type, value, out)))
        column->fault = type->form == CELL_DAYS ? "a date64 is not a whole day within the range "
                                                  "of date32; cast it to a timestamp"
                        : type->form == CELL_SIGNED
                            ? "a decimal has more digits than its precision; cast it to a wider one"
                            : "a count of seconds is too large for milliseconds; cast it to int64";
}

static size_t varint_bytes(uint64_t number)
{
    return LIKELY(number < 0x80) ? 1 : howmany(bit_width(number), 7);
}

/* ---- Leaves within lists. Each of these returns a size, and only measures if `out` is NULL. ----
 */

static size_t put_levels(unsigned repetition, unsigned definition, uint8_t *out)
{
    if (out) {
        out[0] = repetition;
        out[1] = definition;
    }
    return 2;
}

static size_t put_element(struct column *column, int64_t slot, unsigned repetition, uint8_t *out)
{
    const struct arrow_field *field = column->field;
    if (!find_value(column, &slot))
        return put_levels(repetition, level_of_null(column, field), out);
    size_t size = put_levels(repetition, field->definition, out);
    if (column->leaf->width) {
        if (out)
            put_fixed(column, &field->type, column->values->buffers[1], slot, out + size);
        return size + column->leaf->width;
    }
    struct bytes value = bytes_at(column, slot);
    if (out)
        memcpy(varint_put(out + size, value.size), value.data, value.size);
    return size + varint_bytes(value.size) + value.size;
}

/* Sets where a list's elements start in its child, and returns their count. */
static int64_t find_elements(struct column *column, size_t depth, int64_t slot, int64_t *begin)
{
    const struct arrow_type *type = &column->path[depth]->type;
    const void **buffers = column->arrays[depth]->buffers;
    int64_t count = type->width;
    *begin =
        type->layout == ARROW_FIXED_LIST ? slot * count : offset_at(buffers[1], type->width, slot);
    if (type->layout == ARROW_LIST)
        count = offset_at(buffers[1], type->width, slot + 1) - *begin;
    else if (type->layout == ARROW_LIST_VIEW)
        count = offset_at(buffers[2], type->width, slot);
    if (!count || (*begin >= 0 && count > 0 && count <= column->arrays[depth + 1]->length - *begin))
        return count;
    column->fault = "a list lies beyond its elements";
    return 0;
}

/* Whether every slot of the leaf's array is its own value. */
static bool is_dense(const struct column *column)
{
    return !column->field->index_width && column->field->type.layout != ARROW_NULL &&
           !may_have_nulls(column->values);
}

static size_t put_elements(struct column *column, size_t depth, int64_t index, unsigned repetition,
                           uint8_t *out)
{
    const struct arrow_field *field = column->path[depth];
    int64_t slot = column->arrays[depth]->offset + index, begin;
    if (depth + 1 == column->depth)
        return put_element(column, slot, repetition, out);
    if (is_null(column->arrays[depth], slot))
        return put_levels(repetition, level_of_null(column, field), out);
    if (field->type.layout == ARROW_STRUCT)
        return put_elements(column, depth + 1, slot, repetition, out);
    int64_t count = find_elements(column, depth, slot, &begin);
    if (!count)
        return put_levels(repetition, field->definition, out);
    if (!out && depth + 2 == column->depth && column->leaf->width && is_dense(column))
        return MIN((size_t)count, UINT32_MAX) * (2 + column->leaf->width);
    size_t size = 0;
    for (int64_t i = 0; i < count && size <= UINT32_MAX; i++)
        size += put_elements(column, depth + 1, begin + i, i ? field->lists_above + 1U : repetition,
                             out ? out + size : NULL);
    return size;
}

/* ---- Other leaves ---- */

/* The values of a piece's rows. */
struct found_values {
    int64_t slots[PIECE_ROWS]; /* in column->values, unless null */
    uint8_t definitions[PIECE_ROWS];
};

static void find_values(struct column *column, int64_t row, size_t count,
                        struct found_values *restrict found)
{
    const struct arrow_field *field = column->field;
    uint8_t present = field->definition;
    int64_t first = column->first_slot + row;
    memset(found->definitions, present, count);
    for (size_t depth = 0; depth + 1 < column->depth; depth++) {
        const struct ArrowArray *array = column->arrays[depth];
        first += array->offset;
        for (size_t i = 0; may_have_nulls(array) && i < count; i++)
            if (found->definitions[i] == present && is_null(array, first + (int64_t)i))
                found->definitions[i] = level_of_null(column, column->path[depth]);
    }
    first += column->arrays[column->depth - 1]->offset;
    for (size_t i = 0; i < count; i++)
        found->slots[i] = first + (int64_t)i;
    if (is_dense(column))
        return;
    for (size_t i = 0; i < count; i++)
        if (found->definitions[i] == present && !find_value(column, &found->slots[i]))
            found->definitions[i] = level_of_null(column, field);
}

static void add_sizes(struct column *column, int64_t row, size_t count, uint64_t *restrict sizes)
{
    if (column->leaf->max_repetition) {
        for (size_t i = 0; i < count; i++) {
            size_t size = put_elements(column, 0, column->first_slot + row + (int64_t)i, 0, NULL);
            sizes[i] += varint_bytes(size) + size;
        }
        return;
    }
    struct found_values found;
    find_values(column, row, count, &found);
    uint8_t present = column->field->definition;
    for (size_t i = 0; i < count && !column->fault; i++) {
        size_t size = found.definitions[i] == present ? bytes_at(column, found.slots[i]).size : 0;
        sizes[i] += varint_bytes(found.definitions[i] + size) + size;
    }
}

/* Cell i of the next leaf goes to base + at[i]. */
struct piece {
    int64_t first_row;
    size_t count;
    uint8_t *base;
    uint32_t at[PIECE_ROWS], ends[PIECE_ROWS];
};

/* Inlined for the common types, whose constants then shape the loop. */
static ALWAYS_INLINE void put_fixed_cells_of(struct column *column, struct arrow_type type,
                                             const struct found_values *found,
                                             const struct piece *piece)
{
    uint8_t present = column->field->definition, *restrict base = piece->base;
    const uint8_t *values = type.layout == ARROW_NULL ? NULL : column->values->buffers[1];
    for (size_t i = 0, count = piece->count; i < count; i++) {
        uint8_t *out = base + piece->at[i], definition = found->definitions[i];
        *out = definition; /* overwritten if the leaf has no levels */
        out += present > 0;
        if (LIKELY(definition == present && values))
            put_fixed(column, &type, values, found->slots[i], out);
        else
            memset(out, 0, type.cell_width);
    }
}

static void put_fixed_cells(struct column *column, const struct found_values *found,
                            const struct piece *piece)
{
    const struct arrow_type *type = &column->field->type;
#define OF(bytes, cell_bytes, cell_form)                                                           \
    (struct arrow_type)                                                                            \
    {                                                                                              \
        ARROW_FIXED, bytes, .cell_width = cell_bytes, .form = cell_form                            \
    }
    if (type->form == CELL_SAME && type->width == 4)
        put_fixed_cells_of(column, OF(4, 4, CELL_SAME), found, piece);
    else if (type->form == CELL_SAME && type->width == 8)
        put_fixed_cells_of(column, OF(8, 8, CELL_SAME), found, piece);
    else if (type->form == CELL_SIGNED && type->width == 16 && type->cell_width == 8)
        put_fixed_cells_of(column, OF(16, 8, CELL_SIGNED), found, piece);
    else
        put_fixed_cells_of(column, *type, found, piece);
#undef OF
}

/* The interface gives no buffer's size, but the last value ends within it. */
static uintptr_t readable_end(const struct column *column)
{
    const struct ArrowArray *values = column->values;
    if (column->field->type.layout != ARROW_BINARY || !values->length)
        return 0;
    return (uintptr_t)values->buffers[2] + offset_at(values->buffers[1], column->field->type.width,
                                                     values->offset + values->length);
}

static void put_varying_cells(struct column *column, const struct found_values *found,
                              struct piece *restrict piece)
{
    uint8_t present = column->field->definition, *restrict base = piece->base;
    uintptr_t end = readable_end(column);
    for (size_t i = 0, count = piece->count; i < count; i++) {
        uint8_t definition = found->definitions[i];
        struct bytes value =
            definition == present ? bytes_at(column, found->slots[i]) : bytes_of_string("");
        uint8_t *out = varint_put(base + piece->at[i], definition + value.size);
        if (value.size - 1 < SHORT_VALUE_BYTES &&
            (uintptr_t)value.data + SHORT_VALUE_BYTES <= end &&
            out + SHORT_VALUE_BYTES <= base + piece->ends[i])
            memcpy(out, value.data, SHORT_VALUE_BYTES);
        else
            memcpy(out, value.data, value.size);
        piece->at[i] = out + value.size - base;
    }
}

static void put_cells(struct column *column, struct piece *piece)
{
    if (column->leaf->max_repetition) {
        for (size_t i = 0; i < piece->count; i++) {
            int64_t index = column->first_slot + piece->first_row + (int64_t)i;
            uint8_t *out = piece->base + piece->at[i];
            out = varint_put(out, put_elements(column, 0, index, 0, NULL));
            piece->at[i] = out + put_elements(column, 0, index, 0, out) - piece->base;
        }
        return;
    }
    struct found_values found;
    find_values(column, piece->first_row, piece->count, &found);
    uint32_t cell_bytes = column->leaf->cell_bytes;
    if (column->fault)
        return;
    if (!cell_bytes) {
        put_varying_cells(column, &found, piece);
        return;
    }
    put_fixed_cells(column, &found, piece);
    for (size_t i = 0; i < PIECE_ROWS; i++)
        piece->at[i] += cell_bytes;
}

/* ---- Rows ---- */

static faro_status check_column(const struct arrow_fields *fields, const struct column *column)
{
    if (!column->fault)
        return FARO_OK;
    return arrow_field_blame(fields, column->field, fail(FARO_E_INPUT, "%s", column->fault));
}

static faro_status measure(const struct arrow_fields *fields, const struct ArrowArray *batch,
                           int64_t first, size_t count, uint64_t *sizes)
{
    const struct row_schema *schema = fields->schema;
    uint64_t fixed_bytes = ROW_SIZE_BYTES;
    for (uint32_t i = 0; i < schema->leaf_count; i++)
        fixed_bytes += schema->leaves[i].cell_bytes;
    for (size_t i = 0; i < count; i++)
        sizes[i] = fixed_bytes;
    for (uint32_t i = 0; i < schema->variable_count; i++) {
        struct column column;
        column_find(&column, fields, batch, schema->variables[i]);
        add_sizes(&column, first, count, sizes);
        TRY(check_column(fields, &column));
    }
    return FARO_OK;
}

size_t arrow_batch_row_bytes(const struct arrow_fields *fields, const struct ArrowArray *batch)
{
    uint64_t sizes[SAMPLE_ROWS], bytes = 0, rows = 0;
    int64_t step = MAX(batch->length / SAMPLES, SAMPLE_ROWS);
    for (int64_t first = 0; first < batch->length; first += step) {
        size_t count = MIN(batch->length - first, SAMPLE_ROWS);
        (void)measure(fields, batch, first, count, sizes); /* the import will say what is wrong */
        for (size_t i = 0; i < count; i++, rows++)
            bytes += sizes[i];
    }
    return rows ? howmany(bytes, rows) : 1;
}

/* Sets where each row starts, and writes its size. Lowers the count to the rows that fit. */
static size_t lay_out(struct piece *piece, const uint64_t *sizes, size_t limit_bytes,
                      struct row_output *output)
{
    size_t room = output->end - output->at, used = 0, i = 0;
    for (; i < piece->count && used < PIECE_BYTES; piece->ends[i] = used += sizes[i], i++) {
        if (sizes[i] > MIN(room - used, limit_bytes)) {
            output->next_row_bytes = sizes[i];
            break;
        }
        store_be32(piece->base + used, sizes[i] - ROW_SIZE_BYTES);
        piece->at[i] = used + ROW_SIZE_BYTES;
    }
    piece->count = i;
    return used;
}

faro_status arrow_rows_import(const struct arrow_fields *fields, const struct ArrowArray *batch,
                              int64_t first, size_t row_limit_bytes, struct row_output *output)
{
    struct piece piece = {.first_row = first, .count = PIECE_ROWS};
    uint64_t sizes[PIECE_ROWS];
    for (output->next_row_bytes = 0; output->rows && !output->next_row_bytes;) {
        piece.count = MIN(output->rows, MIN(2 * piece.count, PIECE_ROWS));
        piece.base = output->at;
        TRY(measure(fields, batch, piece.first_row, piece.count, sizes));
        output->at += lay_out(&piece, sizes, row_limit_bytes, output);
        for (uint32_t leaf = 0; leaf < fields->schema->leaf_count; leaf++) {
            struct column column;
            column_find(&column, fields, batch, leaf);
            put_cells(&column, &piece);
            TRY(check_column(fields, &column));
        }
        piece.first_row += (int64_t)piece.count;
        output->rows -= piece.count;
    }
    return output->next_row_bytes > row_limit_bytes ? refuse_long_row(row_limit_bytes) : FARO_OK;
}

faro_status arrow_dictionary_list(const struct arrow_fields *fields, const struct ArrowArray *batch,
                                  uint32_t leaf, size_t most_bytes, struct packer *order)
{
    struct column column;
    column_find(&column, fields, batch, leaf);
    const struct ArrowArray *values = column.values;
    const struct arrow_type *type = &column.field->type;
    for (int64_t slot = values->offset; slot < values->offset + values->length; slot++) {
        uint8_t cell[SCALAR_DECIMAL_BYTES_MAX], size[sizeof(uint32_t)];
        struct bytes value = {cell, type->cell_width};
        if (type->layout == ARROW_NULL || is_null(values, slot))
            continue;
        if (!value.size)
            value = bytes_at(&column, slot);
        else if (value.size > sizeof cell)
            value.data = (const uint8_t *)values->buffers[1] + slot * type->width;
        else
            put_fixed(&column, type, values->buffers[1], slot, cell);
        if (order->size + value.size > most_bytes)
            break;
        store_le32(size, value.size);
        pack_bytes(order, (struct bytes){size, sizeof size});
        pack_bytes(order, value);
    }
    return order->status ?: check_column(fields, &column);
}
