#include "format/arrow/column_import.h"

#include "format/row.h"

/* A value up to this size is copied as one vector, if that stays within its row and its buffer. */
#define SHORT_VALUE_BYTES 16

void arrow_column_find(struct arrow_column *column, const struct arrow_fields *fields,
                       const struct ArrowArray *batch, uint32_t leaf)
{
    const struct ArrowArray *array = batch;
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
static uint8_t level_of_null(struct arrow_column *column, const struct arrow_field *field)
{
    if (field->is_nullable)
        return field->definition - 1;
    column->fault = "it holds a null, but its schema allows none; declare it nullable";
    return 0;
}

/* Moves a slot of the leaf's array to its value. False for a null. */
static ALWAYS_INLINE bool find_value(struct arrow_column *column, int64_t *slot)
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
static ALWAYS_INLINE struct bytes bytes_at(struct arrow_column *column, int64_t slot)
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

static ALWAYS_INLINE void put_fixed(struct arrow_column *column, const struct arrow_type *type,
                                    const uint8_t *values, int64_t slot, uint8_t *out)
{
    if (type->layout == ARROW_BITS) {
        *out = bit_at(values, slot);
        return;
    }
    const uint8_t *value = values + slot * type->width;
    if (type->form == CELL_SAME && type->width == 8) /* saves a call */
        memcpy(out, value, 8);
    else if (type->form == CELL_SAME)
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

/* Leaves within lists. Each function returns a size, and only measures if `out` is NULL. */

static size_t put_levels(unsigned repetition, unsigned definition, uint8_t *out)
{
    if (out) {
        out[0] = repetition;
        out[1] = definition;
    }
    return 2;
}

static size_t put_element(struct arrow_column *column, int64_t slot, unsigned repetition,
                          uint8_t *out)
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
static int64_t find_elements(struct arrow_column *column, size_t depth, int64_t slot,
                             int64_t *begin)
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
static bool is_dense(const struct arrow_column *column)
{
    return !column->field->index_width && column->field->type.layout != ARROW_NULL &&
           !may_have_nulls(column->values);
}

static size_t put_elements(struct arrow_column *column, size_t depth, int64_t index,
                           unsigned repetition, uint8_t *out)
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
    int64_t slots[ROW_PIECE_ROWS]; /* in column->values, unless null */
    uint8_t definitions[ROW_PIECE_ROWS];
};

static void find_values(struct arrow_column *column, int64_t row, size_t count,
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

/* The commonest columns have loops of their own: those that are not nested, and have no null. */
static bool is_plain(const struct arrow_column *column)
{
    return column->depth == 1 && is_dense(column);
}

static const uint8_t *plain_values(const struct arrow_column *column, int64_t row)
{
    const struct ArrowArray *array = column->values;
    return (const uint8_t *)array->buffers[1] +
           (column->first_slot + array->offset + row) * column->field->type.width;
}

/* A piece reads a little of many arrays, which the hardware prefetcher cannot follow. */
static ALWAYS_INLINE void prefetch_next_piece(const uint8_t *value, size_t width)
{
    __builtin_prefetch(value + ROW_PIECE_ROWS * width, 0, 2);
}

static ALWAYS_INLINE void add_plain_sizes(struct arrow_column *column, unsigned width, int64_t row,
                                          size_t count, uint64_t *restrict sizes)
{
    const uint8_t *offsets = plain_values(column, row);
    uint64_t present = column->field->definition, all = 0;
    for (size_t i = 0; i < count; i++, offsets += width) {
        uint64_t size = offset_at(offsets, width, 1) - offset_at(offsets, width, 0);
        prefetch_next_piece(offsets, width);
        sizes[i] += varint_bytes(present + size) + MIN(size, UINT32_MAX);
        all |= size;
    }
    if ((int64_t)all < 0)
        column->fault = "its offsets go backwards";
}

void arrow_column_measure(struct arrow_column *column, int64_t row, size_t count,
                          uint64_t *restrict sizes)
{
    if (column->leaf->max_repetition) {
        for (size_t i = 0; i < count; i++) {
            size_t size = put_elements(column, 0, column->first_slot + row + (int64_t)i, 0, NULL);
            sizes[i] += varint_bytes(size) + size;
        }
        return;
    }
    if (is_plain(column) && column->field->type.layout == ARROW_BINARY) {
        if (column->field->type.width == 4)
            add_plain_sizes(column, 4, row, count, sizes);
        else
            add_plain_sizes(column, 8, row, count, sizes);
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

static void put_fixed_cells(struct arrow_column *column, const struct found_values *found,
                            struct row_piece *piece)
{
    struct arrow_type type = column->field->type;
    uint8_t present = column->field->definition;
    const uint8_t *values = type.layout == ARROW_NULL ? NULL : column->values->buffers[1];
    for (size_t i = 0, count = piece->count; i < count; i++) {
        uint8_t *out = piece->base + piece->at[i], definition = found->definitions[i];
        *out = definition; /* overwritten if the leaf has no levels */
        out += present > 0;
        piece->at[i] += (present > 0) + type.cell_width;
        if (LIKELY(definition == present && values))
            put_fixed(column, &type, values, found->slots[i], out);
        else
            memset(out, 0, type.cell_width);
    }
}

static ALWAYS_INLINE void put_plain_fixed(struct arrow_column *column, uint32_t width,
                                          uint32_t cell_width, struct row_piece *restrict piece)
{
    const struct arrow_type type = {ARROW_FIXED, width, .cell_width = cell_width,
                                    .form = width == cell_width ? CELL_SAME : CELL_SIGNED};
    const uint8_t *value = plain_values(column, piece->first_row);
    uint8_t present = column->field->definition, *restrict base = piece->base;
    for (size_t i = 0, count = piece->count; i < count; i++, value += width) {
        uint8_t *out = base + piece->at[i];
        piece->at[i] += present + cell_width;
        prefetch_next_piece(value, width);
        *out = present; /* overwritten if the leaf has no levels */
        put_fixed(column, &type, value, 0, out + present);
    }
}

/* The interface gives no buffer's size, but the last value ends within it. */
static uintptr_t readable_end(const struct arrow_column *column)
{
    const struct ArrowArray *values = column->values;
    if (column->field->type.layout != ARROW_BINARY || !values->length)
        return 0;
    return (uintptr_t)values->buffers[2] + offset_at(values->buffers[1], column->field->type.width,
                                                     values->offset + values->length);
}

static ALWAYS_INLINE void put_varying(struct row_piece *restrict piece, size_t i,
                                      unsigned definition, struct bytes value, uintptr_t readable)
{
    uint8_t *base = piece->base, *out = varint_put(base + piece->at[i], definition + value.size);
    if (value.size - 1 < SHORT_VALUE_BYTES &&
        (uintptr_t)value.data + SHORT_VALUE_BYTES <= readable &&
        out + SHORT_VALUE_BYTES <= base + piece->starts[i + 1] - ROW_SIZE_BYTES)
        memcpy(out, value.data, SHORT_VALUE_BYTES);
    else if (value.size)
        memcpy(out, value.data, value.size);
    piece->at[i] = out + value.size - base;
}

static void put_varying_cells(struct arrow_column *column, const struct found_values *found,
                              struct row_piece *restrict piece)
{
    uint8_t present = column->field->definition;
    uintptr_t readable = readable_end(column);
    for (size_t i = 0, count = piece->count; i < count; i++) {
        uint8_t definition = found->definitions[i];
        put_varying(piece, i, definition,
                    definition == present ? bytes_at(column, found->slots[i]) : (struct bytes){0},
                    readable);
    }
}

static ALWAYS_INLINE void put_plain_varying(const struct arrow_column *column, unsigned width,
                                            struct row_piece *restrict piece)
{
    const uint8_t *offsets = plain_values(column, piece->first_row);
    const uint8_t *text = column->values->buffers[2] ?: ""; /* all may be empty */
    uint8_t present = column->field->definition;
    uintptr_t readable = readable_end(column);
    int64_t begin = offset_at(offsets, width, 0);
    for (size_t i = 0, count = piece->count; i < count; i++) {
        int64_t end = offset_at(offsets, width, (int64_t)i + 1);
        prefetch_next_piece(text + begin, sizeof(uint64_t));
        put_varying(piece, i, present, (struct bytes){text + begin, end - begin}, readable);
        begin = end;
    }
}

/* Each call is inlined, and its constants shape the loop. False for a type that has none. */
static bool put_plain_cells(struct arrow_column *column, struct row_piece *piece)
{
    const struct arrow_type *type = &column->field->type;
    if (type->layout == ARROW_BINARY && type->width == 4)
        put_plain_varying(column, 4, piece);
    else if (type->layout == ARROW_BINARY)
        put_plain_varying(column, 8, piece);
    else if (type->form == CELL_SAME && type->width == 4)
        put_plain_fixed(column, 4, 4, piece);
    else if (type->form == CELL_SAME && type->width == 8)
        put_plain_fixed(column, 8, 8, piece);
    else if (type->form == CELL_SIGNED && type->width == 16 && type->cell_width == 8)
        put_plain_fixed(column, 16, 8, piece);
    else
        return false;
    return true;
}

void arrow_column_put(struct arrow_column *column, struct row_piece *piece)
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
    if (is_plain(column) && put_plain_cells(column, piece))
        return;
    struct found_values found;
    find_values(column, piece->first_row, piece->count, &found);
    if (!column->fault)
        (column->leaf->cell_bytes ? put_fixed_cells : put_varying_cells)(column, &found, piece);
}

faro_status arrow_column_check(const struct arrow_fields *fields, const struct arrow_column *column)
{
    if (!column->fault)
        return FARO_OK;
    return arrow_field_blame(fields, column->field, fail(FARO_E_INPUT, "%s", column->fault));
}

faro_status arrow_dictionary_list(const struct arrow_fields *fields, const struct ArrowArray *batch,
                                  uint32_t leaf, size_t most_bytes, struct packer *order)
{
    struct arrow_column column;
    arrow_column_find(&column, fields, batch, leaf);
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
    return order->status ?: arrow_column_check(fields, &column);
}
