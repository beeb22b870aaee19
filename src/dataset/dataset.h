/*
 * A published dataset, open for reading. It never changes, so threads may share it.
 *
 * Files are opened beneath the dataset's directories, and never through a symbolic link. A plain
 * layout looks like a single map, whose segments are the files.
 */
#ifndef DATASET_DATASET_H
#define DATASET_DATASET_H

#include "dataset/manifest.h"
#include "runtime/job.h"

/* MAP_BLOCK_BYTES of a file, or its last bytes. */
struct remote_block {
    struct bytes bytes;
    bool *checked; /* for the reader to set; false whenever the bytes have arrived anew */
};

/* Gives one reader the files of a dataset on another host. */
struct remote_files {
    /* The block that holds `offset`. It lasts until the next call about that kind of file. */
    faro_status (*get)(struct remote_files *files, uint32_t member, enum map_file file,
                       uint64_t offset, struct remote_block *block);
    /* A hint: the file will be read from `offset` up to `end`. */
    void (*expect)(struct remote_files *files, uint32_t member, enum map_file file, uint64_t offset,
                   uint64_t end);
    /* Drops what it holds of a member whose bytes have failed a check. */
    void (*forget)(struct remote_files *files, uint32_t member);
};

struct dataset {
    struct faro_engine *engine;
    char *path;
    struct manifest manifest;
    uint32_t partitions, maps;
    int dir_fds[MANIFEST_DIRS_MAX];
    char *dir_paths[MANIFEST_DIRS_MAX]; /* where they are now; the first is `path` */
    bool in_kept[MANIFEST_DIRS_MAX];    /* the files, and the descriptor, are in its KEPT_NAME */
    unsigned dir_count;
    struct remote_files *remote; /* if set, there are no descriptors, and paths are for messages */
    uint32_t missing_count, first_missing; /* see dataset_open_remaining() */
    uint64_t missing_records;
};

/* Checks the manifest, the directories, and that every file is there with the right size. */
faro_status dataset_open(struct faro_engine *engine, const char *path, struct dataset **dataset);
/*
 * The same, but shards may have been moved away, since they promise nothing about where a key is.
 * Those count as empty. The caller must then tell the user, with dataset_warn_of_missing().
 */
faro_status dataset_open_remaining(struct faro_engine *engine, const char *path,
                                   struct dataset **dataset);
/* Fails instead if the job has no function for warnings. */
faro_status dataset_warn_of_missing(const struct dataset *dataset, const struct job *job);
/* Fails if a shard in `range` has been moved away. */
faro_status dataset_check_present(const struct dataset *dataset, faro_range range);
/* Opens a dataset from its manifest alone. `path` is its place on `host`. */
faro_status dataset_open_remote(struct faro_engine *engine, const char *host, const char *path,
                                FILE *manifest, struct remote_files *files,
                                struct dataset **dataset);
/* Takes NULL. */
void dataset_close(struct dataset *dataset);

static inline faro_range dataset_whole(const struct dataset *dataset)
{
    return (faro_range){0, dataset->partitions, 0, dataset->maps};
}

/* FARO_E_ARGUMENT, with the numbers that there are, unless `range` lies within the dataset. */
faro_status dataset_check_range(const struct dataset *dataset, faro_range range);

#endif
