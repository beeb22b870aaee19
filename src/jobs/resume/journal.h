/*
 * The journal in a --resume directory: a locked file of checksummed entries (docs/formats.md).
 * It ends at the first entry that is incomplete or damaged, so a kill in mid-write loses only that.
 *
 *     open; { read }; cut; { begin, pack into `entry`, append }; [ remove ]; close
 */
#ifndef JOBS_RESUME_JOURNAL_H
#define JOBS_RESUME_JOURNAL_H

#include <limits.h>

#include "base/pack.h"

/* What the names of all our files start with. */
#define RESUME_PREFIX "faro-resume."
/* Where the first entry is. */
#define JOURNAL_START 16

enum entry_kind {
    ENTRY_JOB = 1,
    ENTRY_CHECKPOINT,
    ENTRY_OUTPUT,
    /* Never stored: what reading may find at the end. */
    ENTRY_NONE,
    ENTRY_DAMAGED, /* whole, but with a wrong checksum */
};

struct journal {
    const char *dir; /* the caller's */
    char path[PATH_MAX];
    int fd;
    bool sync;
    uint64_t size;
    struct packer entry; /* the one being read or written */
};

/* Makes the directory and the journal if need be, and locks it. Close it even after a failure. */
faro_status journal_open(struct journal *journal, struct budget *budget, const char *dir,
                         bool sync);
void journal_close(struct journal *journal);

/* Reads the entry at *offset and moves past it. *content lasts until the journal's next call. */
faro_status journal_read(struct journal *journal, uint64_t *offset, enum entry_kind *kind,
                         struct unpacker *content);
/* Drops all from `offset` on. */
faro_status journal_cut(struct journal *journal, uint64_t offset);

void journal_begin(struct journal *journal, enum entry_kind kind);
faro_status journal_append(struct journal *journal);
faro_status journal_remove(struct journal *journal);

#endif
