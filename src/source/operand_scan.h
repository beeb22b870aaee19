/* Private to the input: looks at every operand before any is read. */
#ifndef SOURCE_OPERAND_SCAN_H
#define SOURCE_OPERAND_SCAN_H

#include "source/input_state.h"
#include "source/operand_list.h"

/*
 * Fills the table of operands, with each directory's files in its place. Sets the input's size, the
 * format that names and manifests imply, and how many operands are read at once.
 */
faro_status input_scan_operands(struct input *input, const struct operand_list *given);

#endif
