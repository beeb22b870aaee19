/* The names of an input's operands, with each directory's files in its place. */
#ifndef SOURCE_OPERAND_NAMES_H
#define SOURCE_OPERAND_NAMES_H

#include "source/input_info.h"

typedef void operand_name_fn(void *context, size_t index, const char *name);

faro_status input_each_name(const struct input *input, operand_name_fn *visit, void *context);

#endif
