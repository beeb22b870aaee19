/* Private to the input: lists the files beneath a directory, within the memory budget. */
#ifndef SOURCE_DIRECTORY_FILES_H
#define SOURCE_DIRECTORY_FILES_H

#include "source/operand_list.h"

/*
 * Visits the files at any depth, in name order. A dataset, even `path` itself, counts as one file.
 * Names that start with '_' or '.' are passed over.
 */
faro_status directory_each_file(struct job *job, const char *path, operand_visit_fn *visit,
                                void *context);

#endif
