/* Tells which operands are Parquet, and adds their files to an input. */
#ifndef SOURCE_PARQUET_OPERANDS_H
#define SOURCE_PARQUET_OPERANDS_H

#include "source/input_state.h"

/* By an option, a name or a manifest. `dataset` is the operand's, if it is one. */
bool operand_is_called_parquet(const struct input_options *options, const struct operand *operand,
                               const struct dataset *dataset);
/* The same, or by its magic number. */
bool operand_is_parquet(const struct input_options *options, const struct operand *operand,
                        const struct dataset *dataset);
/* Whether the directory's first file is Parquet. False for a dataset. */
bool directory_holds_parquet(struct job *job, const char *path);

/* Adds a file, or each of a dataset's. `folders_at` is as in struct operand. */
faro_status parquet_add_operand(struct input *input, struct operand *operand,
                                const struct dataset *dataset, size_t folders_at);
/* Refuses the options that are for text, or clears them if they are another input's too. */
faro_status parquet_check_options(struct input_options *options, const char *name,
                                  const char *kind);

#endif
