#include "source/arrow_datasets.h"

#include "format/arrow/schema_import.h"

faro_status arrow_datasets_add(struct input *input, const struct operand *operand,
                               const struct dataset *dataset, bool is_first)
{
    struct input_state *state = input->state;
    if (!dataset_holds_arrow(dataset) || (!is_first && !state->stored_schema))
        return fail(FARO_E_ARGUMENT,
                    "only one of %s and %s is a dataset of Arrow rows; convert the other",
                    input->name, operand->name);
    const struct manifest *manifest = &dataset->manifest;
    if (!is_first) {
        faro_status status =
            arrow_schema_compare(&state->stored_schema->rows, &manifest->stored_schema->rows);
        return status ? fail(status, "%s and %s differ: %s; rewrite them with one schema",
                             input->name, operand->name, message_get())
                      : FARO_OK;
    }
    state->stored_schema = stored_schema_hold(manifest->stored_schema);
    state->record_bytes = MAX(manifest->bytes / MAX(manifest->records, 1), 1);
    input->format = manifest->schema.format;
    input->page_codec = PAGE_SNAPPY;
    input->is_arrow = true;
    return FARO_OK;
}
