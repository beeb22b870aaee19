/*
 * A published dataset, open for reading. It never changes, so threads may share it.
 *
 * Files are opened beneath the dataset's directories, and never through a symbolic link. A plain
 * layout looks like a single map, whose segments are the files.
 */
#ifndef SHUFFLE_DATASET_H
#define SHUFFLE_DATASET_H

#include "shuffle/engine.h"
#include "shuffle/manifest.h"

struct dataset {
    struct faro_engine *engine;
    char *path;
    struct manifest manifest;
    uint32_t partitions, maps;
    int dir_fds[MANIFEST_DIRS_MAX];
    char *dir_paths[MANIFEST_DIRS_MAX]; /* where they are now; the first is `path` */
    unsigned dir_count;
};

/* Partitions and maps, each from `begin` up to but not including `end`. */
struct read_range {
    uint32_t partition_begin, partition_end;
    uint32_t map_begin, map_end;
};

/* Checks the manifest, the directories, and that every file is there with the right size. */
faro_status dataset_open(struct faro_engine *engine, const char *path, struct dataset **dataset);
/* Takes NULL. */
void dataset_close(struct dataset *dataset);

static inline struct read_range dataset_whole(const struct dataset *dataset)
{
    return (struct read_range){0, dataset->partitions, 0, dataset->maps};
}

/* FARO_E_ARGUMENT, with the numbers that there are, unless `range` lies within the dataset. */
faro_status dataset_check_range(const struct dataset *dataset, struct read_range range);

/* Sets sizes[i] to the stored bytes of partition `partition_begin + i` in the range's maps. */
faro_status dataset_sizes(const struct dataset *dataset, struct read_range range, uint64_t *sizes);

#endif
