/* Private to the input: puts the files beneath a directory in its place among the operands. */
#ifndef JOBS_INPUT_DIRECTORY_H
#define JOBS_INPUT_DIRECTORY_H

#include "base/records.h"

/*
 * Appends `path` to `paths`, with a NUL; or, for a directory that is no dataset, its files at any
 * depth, in name order. Names that start with '_' or '.' are passed over.
 */
faro_status directory_expand(const char *path, struct arena *paths);

#endif
