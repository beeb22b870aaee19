/* The interface gives no buffer's size, so what is in the buffers has to be taken on trust. */
#include "format/arrow/rows_import.h"

static bool has_buffers(const struct ArrowArray *array, enum arrow_layout layout)
{
    int count = arrow_buffer_count(layout);
    if (!array || array->length < 0 || array->offset < 0 || array->n_buffers < count)
        return false;
    if (layout == ARROW_NULL)
        return !array->n_buffers || array->buffers;
    return array->buffers && (count == 1 || !array->length || array->buffers[1]);
}

static bool has_shape(const struct arrow_field *field, const struct ArrowArray *array)
{
    if (field->index_width)
        return has_buffers(array, ARROW_FIXED) &&
               has_buffers(array->dictionary, field->type.layout);
    return has_buffers(array, field->type.layout) && !array->dictionary &&
           array->n_children == field->child_count && (array->children || !field->child_count);
}

static faro_status check_array(const struct arrow_fields *fields, uint32_t index,
                               const struct ArrowArray *array, int64_t least_length)
{
    const struct arrow_field *field = &fields->at[index];
    if (!has_shape(field, array) || array->length < least_length)
        return arrow_field_blame(fields, field,
                                 fail(FARO_E_INPUT, "a batch does not have the stream's schema"));
    bool fills_children = field->type.layout == ARROW_STRUCT && array->length;
    for (uint32_t child = index + 1; child < field->end; child = fields->at[child].end)
        TRY(check_array(fields, child, array->children[fields->at[child].place],
                        fills_children ? array->offset + array->length : 0));
    return FARO_OK;
}

faro_status arrow_batch_check(const struct arrow_fields *fields, const struct ArrowArray *batch)
{
    TRY(check_array(fields, 0, batch, 0));
    const uint8_t *bits = batch->null_count ? batch->buffers[0] : NULL;
    for (int64_t slot = batch->offset; bits && slot < batch->offset + batch->length; slot++)
        if (!(bits[slot >> 3] >> (slot & 7) & 1))
            return fail(FARO_E_INPUT, "a whole row is null; make the struct a column of a table");
    return FARO_OK;
}
