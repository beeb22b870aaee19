#include "format/arrow/array_builder.h"

#include <stdlib.h>

#include "base/memory.h"
#include "format/byte_masks.h"
#include "format/row.h"

#define BUFFERS_MAX 4

faro_status heap_buffer_grow(struct heap_buffer *buffer, size_t more)
{
    size_t capacity = MAX(buffer->size + more + 1, 2 * buffer->capacity);
    uint8_t *data = realloc(buffer->data, capacity + SLACK_BYTES);
    if (!data)
        return fail_memory();
    buffer->data = data;
    buffer->capacity = capacity;
    return FARO_OK;
}

static faro_status extend_with_zeroes(struct heap_buffer *buffer, size_t size)
{
    if (size <= buffer->size)
        return FARO_OK;
    TRY(heap_buffer_reserve(buffer, size - buffer->size));
    memset(buffer->data + buffer->size, 0, size - buffer->size);
    buffer->size = size;
    return FARO_OK;
}

faro_status array_builder_set_null(struct array_builder *builder, size_t slot)
{
    TRY(extend_with_zeroes(&builder->nulls, round_up(slot / 8 + 1, 64)));
    builder->nulls.data[slot / 8] |= 1 << slot % 8;
    builder->null_count++;
    return FARO_OK;
}

/* The cell may be of any size. False if its number is too wide. */
static bool put_reversed(struct bytes cell, uint32_t width, uint8_t *out)
{
    uint8_t sign = cell.size && *cell.data >> 7 ? UINT8_MAX : 0;
    bool fits = true;
    for (; cell.size > width; take_front(&cell, 1))
        fits &= *cell.data == sign && cell.data[1] >> 7 == (sign & 1);
    size_t i = 0;
    for (; i + 8 <= cell.size; i += 8)
        store_le64(out + i, load_be64(cell.data + cell.size - 8 - i));
    for (; i < cell.size; i++)
        out[i] = cell.data[cell.size - 1 - i];
    memset(out + i, sign, width - i);
    return fits;
}

static bool put_int96(struct bytes cell, uint8_t *out)
{
    __int128 nanoseconds = scalar_int96_nanoseconds(cell);
    store_le64(out, nanoseconds);
    return nanoseconds == (int64_t)nanoseconds;
}

/* False if the type cannot hold it. */
static ALWAYS_INLINE bool put_fixed(const struct arrow_type *type, struct bytes cell, uint8_t *out)
{
    if (type->form == CELL_SAME)
        return memcpy(out, cell.data, type->width);
    if (type->form == CELL_BIG_ENDIAN)
        return put_reversed(cell, type->width, out);
    if (type->form == CELL_INT96)
        return put_int96(cell, out);
    int64_t number = arrow_load_integer(cell.data, type->cell_width, type->form != CELL_UNSIGNED);
    if (type->form == CELL_MILLISECONDS)
        number /= 1000;
    if (type->form == CELL_DAYS)
        number *= MILLISECONDS_PER_DAY;
    arrow_store_integer(out, type->width, number);
    return true;
}

static faro_status refuse_range(void)
{
    return fail(FARO_E_INPUT,
                "a value is beyond the range of its Arrow type; leave it out with {select}");
}

/* `text` has room for the value. An offset is the value's start. */
static ALWAYS_INLINE void put_varying(const struct arrow_type *type, struct bytes value,
                                      uint8_t *slot, struct heap_buffer *text)
{
    if (type->layout == ARROW_BINARY) {
        arrow_store_integer(slot, type->width, (int64_t)text->size);
    } else {
        store_le32(memset(slot, 0, ARROW_VIEW_BYTES), value.size);
        if (value.size <= ARROW_VIEW_INLINE_BYTES) {
            memcpy(slot + 4, value.data, value.size);
            return;
        }
        memcpy(slot + 4, value.data, 4);
        store_le32(slot + 12, text->size);
    }
    if (value.size <= 16)
        memcpy(text->data + text->size, value.data, 16);
    else
        copy_loosely(text->data + text->size, value.data, value.size);
    text->size += value.size;
}

faro_status array_builder_add(struct array_builder *builder, const struct arrow_type *type,
                              struct bytes cell)
{
    static const uint8_t nothing[SLACK_BYTES];
    TRY(heap_buffer_reserve(&builder->slots, type->width));
    uint8_t *slot = builder->slots.data + builder->slots.size;
    builder->slots.size += type->width;
    builder->length++;
    if (type->layout >= ARROW_BINARY) {
        TRY(heap_buffer_reserve(&builder->text, cell.size));
        put_varying(type, (struct bytes){cell.data ?: nothing, cell.size}, slot, &builder->text);
    } else if (!cell.data) {
        memset(slot, 0, type->width);
    } else if (!put_fixed(type, cell, slot)) {
        return refuse_range();
    }
    return FARO_OK;
}

/* Inlined for the common types, whose constants then shape the loop. */
static ALWAYS_INLINE faro_status add_fixed(struct array_builder *builder, struct arrow_type type,
                                           const struct row_leaf *leaf,
                                           const uint8_t **restrict cells, size_t count)
{
    uint8_t *restrict slot = builder->slots.data + builder->slots.size;
    size_t level_bytes = leaf->max_definition;
    for (size_t i = 0; i < count; i++, slot += type.width) {
        const uint8_t *cell = cells[i];
        cells[i] = cell + level_bytes + type.cell_width;
        if (UNLIKELY(*cell < level_bytes)) {
            memset(slot, 0, type.width);
            TRY(array_builder_set_null(builder, builder->length + i));
        } else if (!put_fixed(&type, (struct bytes){cell + level_bytes, type.cell_width}, slot)) {
            return refuse_range();
        }
    }
    return FARO_OK;
}

static ALWAYS_INLINE faro_status add_varying(struct array_builder *builder, struct arrow_type type,
                                             const struct row_leaf *leaf,
                                             const uint8_t **restrict cells, size_t count)
{
    uint8_t *restrict slot = builder->slots.data + builder->slots.size;
    size_t present = leaf->max_definition;
    struct heap_buffer text = builder->text; /* a copy stays in registers */
    for (size_t i = 0; i < count; i++, slot += type.width) {
        const uint8_t *at = cells[i];
        size_t head = varint_take(&at), size = head - MIN(head, present);
        cells[i] = at + size;
        if (UNLIKELY(head < present))
            TRY(array_builder_set_null(builder, builder->length + i));
        if (UNLIKELY(text.size + size >= text.capacity)) {
            builder->text.size = text.size;
            TRY(heap_buffer_grow(&builder->text, size));
            text = builder->text;
        }
        put_varying(&type, (struct bytes){at, size}, slot, &text);
    }
    builder->text.size = text.size;
    return FARO_OK;
}

static faro_status add_by_type(struct array_builder *builder, const struct arrow_type *type,
                               const struct row_leaf *leaf, const uint8_t **cells, size_t count)
{
#define OF(bytes, cell_bytes, cell_form)                                                           \
    (struct arrow_type)                                                                            \
    {                                                                                              \
        ARROW_FIXED, bytes, .cell_width = (cell_bytes), .form = (cell_form)                        \
    }
    if (type->layout == ARROW_BINARY && type->width == 4)
        return add_varying(builder, (struct arrow_type){ARROW_BINARY, .width = 4}, leaf, cells,
                           count);
    if (type->layout >= ARROW_BINARY)
        return add_varying(builder, *type, leaf, cells, count);
    if (type->form == CELL_SAME && type->width == 4)
        return add_fixed(builder, OF(4, 4, CELL_SAME), leaf, cells, count);
    if (type->form == CELL_SAME && type->width == 8)
        return add_fixed(builder, OF(8, 8, CELL_SAME), leaf, cells, count);
    if (type->form == CELL_SIGNED && type->width == 16 && type->cell_width == 8)
        return add_fixed(builder, OF(16, 8, CELL_SIGNED), leaf, cells, count);
    return add_fixed(builder, *type, leaf, cells, count);
#undef OF
}

faro_status array_builder_add_cells(struct array_builder *builder, const struct arrow_type *type,
                                    const struct row_leaf *leaf, const uint8_t **cells,
                                    size_t count)
{
    TRY(heap_buffer_reserve(&builder->slots, count * type->width));
    TRY(add_by_type(builder, type, leaf, cells, count));
    builder->slots.size += count * type->width;
    builder->length += count;
    return FARO_OK;
}

/* What an array owns. The pointers to its children follow `below`. */
struct owned_array {
    const void *buffers[BUFFERS_MAX];
    void *allocations[BUFFERS_MAX - 1];
    int64_t text_bytes;        /* the last buffer of views */
    struct ArrowArray below[]; /* the children, then the dictionary */
};

static void release_array(struct ArrowArray *array)
{
    struct owned_array *owned = array->private_data;
    for (int64_t i = 0; i <= array->n_children; i++)
        ARROW_RELEASE(&owned->below[i]);
    for (size_t i = 0; i < COUNT_OF(owned->allocations); i++)
        free(owned->allocations[i]);
    free(owned);
    array->release = NULL;
}

/* Of list views, from their offsets. */
static faro_status put_sizes(struct array_builder *builder, uint32_t width)
{
    TRY(heap_buffer_reserve(&builder->text, builder->length * width));
    for (size_t i = 0; i < builder->length; i++, builder->text.size += width) {
        const uint8_t *offset = builder->slots.data + i * width;
        arrow_store_integer(builder->text.data + i * width, width,
                            arrow_load_integer(offset + width, width, true) -
                                arrow_load_integer(offset, width, true));
    }
    return FARO_OK;
}

/* Gives the buffers the form that Arrow has. Consumers may want even an empty one to be there. */
static faro_status complete(struct array_builder *builder, const struct arrow_type *type)
{
    if (builder->null_count) {
        TRY(extend_with_zeroes(&builder->nulls, howmany(builder->length, 8)));
        for (size_t i = 0; i < builder->nulls.size; i++)
            builder->nulls.data[i] ^= UINT8_MAX;
    }
    TRY(heap_buffer_reserve(&builder->slots, 0));
    if (type->layout == ARROW_BITS)
        builder->slots.size = pack_booleans(builder->slots.data, builder->slots.size);
    if (type->layout == ARROW_BINARY) { /* into the slack */
        arrow_store_integer(builder->slots.data + builder->slots.size, type->width,
                            (int64_t)builder->text.size);
        builder->slots.size += type->width;
    }
    if (type->layout == ARROW_LIST_VIEW)
        return put_sizes(builder, type->width);
    bool has_text = type->layout == ARROW_BINARY || type->layout == ARROW_VIEW;
    return has_text ? heap_buffer_reserve(&builder->text, 0) : FARO_OK;
}

static void *take_buffer(struct heap_buffer *buffer)
{
    void *data = buffer->data;
    if (data && buffer->capacity > buffer->size + buffer->size / 4 + PAGE_BYTES)
        data = realloc(data, buffer->size + SLACK_BYTES) ?: data;
    *buffer = (struct heap_buffer){0};
    return data;
}

faro_status array_builder_finish(struct array_builder *builder, const struct arrow_type *type,
                                 uint32_t child_count, bool has_dictionary, struct ArrowArray *out)
{
    TRY(complete(builder, type));
    struct owned_array *owned =
        calloc(1, sizeof *owned + (child_count + 1) * (sizeof *out + sizeof(void *)));
    if (!owned)
        return fail_memory();
    owned->text_bytes = (int64_t)builder->text.size;
    owned->buffers[0] = owned->allocations[0] = take_buffer(&builder->nulls);
    owned->buffers[1] = owned->allocations[1] = take_buffer(&builder->slots);
    owned->buffers[2] = owned->allocations[2] = take_buffer(&builder->text);
    owned->buffers[3] = &owned->text_bytes;
    *out = (struct ArrowArray){
        .length = (int64_t)builder->length,
        .null_count = (int64_t)(type->layout == ARROW_NULL ? builder->length : builder->null_count),
        .n_buffers = arrow_buffer_count(type->layout) + (type->layout == ARROW_VIEW),
        .n_children = child_count,
        .buffers = owned->buffers,
        .children = (struct ArrowArray **)(owned->below + child_count + 1),
        .dictionary = has_dictionary ? owned->below + child_count : NULL,
        .release = release_array,
        .private_data = owned};
    for (uint32_t i = 0; i < child_count; i++)
        out->children[i] = &owned->below[i];
    return FARO_OK;
}

void array_builder_free(struct array_builder *builder)
{
    free(builder->nulls.data);
    free(builder->slots.data);
    free(builder->text.data);
    *builder = (struct array_builder){0};
}
