/*
 * Named scratch space survives a kill: it has one dir, whose files have names. A mark gives each
 * file's length at a moment when all its extents were written, and a later process can go back to
 * it. No other thread may use the scratch space during these calls.
 *
 *     open_named; [ recall ]; { extents as usual; keep }; [ cut_damage | remove ]; close
 */
#ifndef IO_SCRATCH_NAMED_H
#define IO_SCRATCH_NAMED_H

#include "io/scratch.h"

struct scratch_mark {
    uint64_t ends[FILES_PER_DIR];
};

/* Opens scratch space like `model`, but in `dir`, whose files are `stem` and a digit. */
faro_status scratch_open_named(const struct scratch *model, const char *dir, const char *stem,
                               struct scratch **scratch);

struct scratch_mark scratch_mark_now(struct scratch *scratch);
/* From now on, releasing an extent that exists gives up no space. `sync` flushes the files. */
faro_status scratch_keep(struct scratch *scratch, bool sync);
/* Whether the extent existed at the last keep or recall. */
bool scratch_is_kept(struct extent extent);

/* Whether the files that a mark needs are there, and long enough. */
bool scratch_reaches(struct scratch *scratch, const struct scratch_mark *mark);
/* Opens the files, and drops what was written after the mark. */
faro_status scratch_recall(struct scratch *scratch, const struct scratch_mark *mark);

/* Truncates a file at its damage, so that scratch_reaches() fails for any mark beyond that. */
void scratch_cut_damage(struct scratch *scratch);
faro_status scratch_remove(struct scratch *scratch);

#endif
