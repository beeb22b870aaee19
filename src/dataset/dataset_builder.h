/*
 * Builds a dataset in a hidden directory, and publishes it with one rename.
 *
 *     open; from any threads { place, open_file, add }; commit; close
 *
 * Map outputs go through dataset/map_output.h, which makes the middle calls. The directories stay
 * locked until the builder is closed, so a second job aimed at them is refused.
 */
#ifndef DATASET_DATASET_BUILDER_H
#define DATASET_DATASET_BUILDER_H

#include "dataset/manifest.h"
#include "io/atomic.h"
#include "runtime/engine.h"

struct dataset_builder;

struct dataset_target {
    const char *const *dirs; /* each new or empty; the first holds the manifest */
    unsigned dir_count;
    bool force; /* they may hold a dataset instead, which lasts until the commit */
    bool sync;  /* the dataset survives power loss */
    struct publish_hook publish_hook; /* of the manifest */
};

/* Makes the directories, and clears what a killed run left in them. */
faro_status dataset_builder_open(struct faro_engine *engine, const struct dataset_target *target,
                                 struct dataset_builder **builder);
/* Without a commit, removes all that it made. Takes NULL. */
void dataset_builder_close(struct dataset_builder *builder);

/* Picks a directory (dataset/placement.h), and counts `expected_bytes` (or 0) against it. */
unsigned dataset_builder_place(struct dataset_builder *builder, uint64_t expected_bytes);
/* For messages. */
const char *dataset_builder_path(const struct dataset_builder *builder, unsigned dir);

/*
 * Opens the file `name` for writing at offset 0, making it and its parent directories unless they
 * are there. It is not truncated, so it may be reopened to write on. The caller closes *fd.
 */
faro_status dataset_builder_open_file(struct dataset_builder *builder, unsigned dir,
                                      const char *name, int *fd);

/* Renames a file that has not been added yet, within its parent directory. */
faro_status dataset_builder_rename(struct dataset_builder *builder, unsigned dir, const char *from,
                                   const char *to);

struct dataset_part {
    const char *name; /* copied; for a map output, without its suffixes */
    unsigned dir;
    /* Parts are numbered in this order, ties by name. LAYOUT_HIVE leaves it as zeroes. */
    struct position position;
    uint64_t bytes, records;
    uint64_t expected_bytes; /* as it was given to dataset_builder_place() */
    bool continues;          /* a plain file that is in the partition of the part before it */
};

/* Lists a finished part. The plain layouts need one at least for each partition. */
faro_status dataset_builder_add(struct dataset_builder *builder, const struct dataset_part *part);
/* A number that no other call gets, for naming a map output until the commit numbers it. */
uint64_t dataset_builder_ticket(struct dataset_builder *builder);

/* For LAYOUT_HIVE, the partitions are counted from the parts, whatever `schema` says. */
faro_status dataset_builder_commit(struct dataset_builder *builder, const struct schema *schema);

/*
 * For a process that is ending on a signal; they apply to the one builder of its `whole_process`
 * engine. After interrupt(), which is safe in a handler, the builder's next open, commit or close
 * never returns. abandon() waits for any such call that has begun, then removes what is
 * unpublished.
 */
void dataset_builder_interrupt(void);
void dataset_builder_abandon(void);

#endif
