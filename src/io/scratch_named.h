/*
 * Scratch space that outlives a kill: one dir, whose files have names. A mark says how long each
 * file was at a moment when all its extents were written, and a later process can go back to it.
 *
 *     name; [ recall ]; { extents as usual; keep }; [ cut_damage | remove ]; scratch_close()
 *
 * These calls are for times when no other thread uses the scratch space.
 */
#ifndef IO_SCRATCH_NAMED_H
#define IO_SCRATCH_NAMED_H

#include "io/scratch.h"

#define SCRATCH_NAMED_FILES 9

struct scratch_mark {
    uint64_t ends[SCRATCH_NAMED_FILES];
};

/* Replaces *scratch, which is unused, by one in `dir` whose files are `stem` and a digit. */
faro_status scratch_name(struct scratch **scratch, const char *dir, const char *stem);

struct scratch_mark scratch_mark_now(struct scratch *scratch);
/* From now on, releasing an extent that exists gives up no space. `sync` flushes the files. */
faro_status scratch_keep(struct scratch *scratch, bool sync);
/* Whether the extent existed at the last keep or recall. */
bool scratch_is_kept(struct extent extent);

/* Whether the files that a mark needs are there, and long enough. */
bool scratch_reaches(struct scratch *scratch, const struct scratch_mark *mark);
/* Opens the files, and drops what was written after the mark. */
faro_status scratch_recall(struct scratch *scratch, const struct scratch_mark *mark);

/* An extent's file, as a number below SCRATCH_NAMED_FILES, and back. */
unsigned scratch_file_number(struct extent extent);
struct extent scratch_extent(struct scratch *scratch, unsigned file, uint64_t offset);

/* Cuts a file short where it was found damaged, so that no mark which needs that part is reached.
 */
void scratch_cut_damage(struct scratch *scratch);
faro_status scratch_remove(struct scratch *scratch);

#endif
