#include "format/conversion.h"

#include "format/scan.h"
#include "sort/gather.h"

size_t conversion_growth(const struct conversion *conversion)
{
    return conversion->text ? MAX(conversion->text->growth, 1) : 1;
}

faro_status conversion_check_found(const struct conversion *conversion)
{
    if (!conversion->has_begun || conversion->from->kind != FORMAT_JSONL)
        return FARO_OK;
    const struct columns *columns = &conversion->projection->columns;
    for (size_t i = 0; i < columns->count; i++)
        if (!(conversion->found >> i & 1))
            return fail(FARO_E_INPUT, "{select}: no record has %s; check its spelling",
                        quoted_text(bytes_of_string(columns->at[i].name)).text);
    return FARO_OK;
}

struct converter converter_for(struct conversion *conversion, struct budget *budget)
{
    return (struct converter){conversion, .made.budget = budget, .projected.budget = budget};
}

void converter_free(struct converter *converter)
{
    record_buffer_free(&converter->made);
    record_buffer_free(&converter->projected);
    row_text_space_free(&converter->space);
}

void converter_trim(struct converter *converter, size_t bytes)
{
    if (converter->made.values.size + converter->projected.values.size > 2 * bytes + MIB)
        converter_free(converter);
}

static ALWAYS_INLINE faro_status convert(struct converter *converter, struct bytes record,
                                         struct bytes key)
{
    const struct conversion *conversion = converter->conversion;
    struct record_buffer *made = &converter->made, *projected = &converter->projected;
    if (!conversion->text) {
        TRY(projection_put(conversion->projection, record, made, &converter->found));
        return value_end(made, key);
    }
    if (conversion->projection) {
        record_buffer_clear(projected);
        TRY(projection_put(conversion->projection, record, projected, &converter->found));
        record = (struct bytes){projected->values.data, projected->partial_bytes};
    }
    TRY(row_text_put(conversion->text, record, &converter->space, made));
    return value_end(made, key);
}

static faro_status note_found(const struct converter *converter)
{
    converter->conversion->has_begun = true;
    converter->conversion->found |= converter->found;
    return FARO_OK;
}

faro_status convert_batch(struct converter *converter, struct records *batch)
{
    record_buffer_clear(&converter->made);
    for (uint32_t i = 0; i < batch->count; i++)
        TRY(convert(converter, records_value(batch, i), (struct bytes){0}));
    if (!converter->conversion->only_checks) {
        struct records made = record_buffer_records(&converter->made);
        batch->values = made.values;
        batch->value_at = made.value_at;
    }
    return note_found(converter);
}

faro_status convert_bytes(struct converter *converter, struct bytes *rest, size_t bytes)
{
    record_buffer_clear(&converter->made);
    while (rest->size && record_buffer_bytes(&converter->made, 0) < bytes) {
        size_t size = scan_first(converter->conversion->from, *rest) ?: rest->size;
        TRY(convert(converter, take_front(rest, size), (struct bytes){0}));
    }
    return note_found(converter);
}

faro_status convert_selection(struct converter *converter, struct selection *rest, bool with_keys,
                              size_t bytes)
{
    size_t done = 0;
    record_buffer_clear(&converter->made);
    for (; done < rest->count && record_buffer_bytes(&converter->made, 0) < bytes; done++) {
        gather_prefetch(rest, done, with_keys);
        TRY(convert(converter, selection_value(rest, done),
                    with_keys ? selection_key(rest, done) : (struct bytes){0}));
    }
    *rest = selection_range(rest, done, rest->count);
    return note_found(converter);
}
