#include "source/operand_names.h"

#include <stdlib.h>

#include "source/input_state.h"

faro_status input_each_name(const struct input *input, operand_name_fn *visit, void *context)
{
    for (size_t i = 0; i < input->operand_count; i++) {
        struct operand *operand;
        TRY(job_check(input->job));
        TRY(operand_table_load(input->state->operands, i, &operand));
        visit(context, i, operand->name);
        free(operand);
    }
    return FARO_OK;
}
