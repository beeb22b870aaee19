/*
 * One directory that a dataset is being written to, and the rule for what may be deleted there.
 *
 * A file is ours only if it is in the staging or kept subdirectory, or a *claim* lists it. A claim
 * is a manifest in the directory: _manifest.json itself, or a copy under manifest_claim_name(). It
 * is put in place before the files that it lists, and removed after them, so after a kill at any
 * moment the next run can tell our files from anybody else's.
 */
#ifndef DATASET_OUTPUT_DIR_H
#define DATASET_OUTPUT_DIR_H

#include "dataset/manifest.h"
#include "io/directory.h"

#define STAGING_NAME PRIVATE_PREFIX "staging"

struct claim {
    char id[MANIFEST_ID_DIGITS + 1];
    unsigned dir;   /* this directory's number in that dataset */
    bool published; /* it is _manifest.json */
};

/* A dataset, the one that it replaces and a killed run make three. */
#define CLAIMS_MAX 8

struct output_dir {
    struct budget *budget;
    char *path;      /* as the user gave it */
    char *real_path; /* absolute */
    int fd, staging_fd, lock_fd;
    struct stat about;
    unsigned created; /* how many levels of the path we made */
    struct claim claims[CLAIMS_MAX];
    unsigned claim_count;
    bool staging_is_aside; /* a swap failed half way, and could not move it back */
};

/* Opens `path`, and makes it first if `create`. Close `dir` even after a failure. */
faro_status output_dir_open(struct output_dir *dir, struct budget *budget, const char *path,
                            bool create);
/* Takes the lock without waiting, and finds the claims. */
faro_status output_dir_lock(struct output_dir *dir);
/* Removes the lock file, then the directories that opening it made, as far as they are empty. */
void output_dir_undo_create(struct output_dir *dir);
void output_dir_close(struct output_dir *dir);

/* Makes an empty staging directory, in place of a killed run's. */
faro_status output_dir_stage(struct output_dir *dir);
/* Removes it, if this run made it. */
faro_status output_dir_unstage(struct output_dir *dir);

faro_status output_dir_read_claim(const struct output_dir *dir, const struct claim *claim,
                                  struct manifest *manifest);
/* Fails if the directory holds anything that is not ours. */
faro_status output_dir_check_contents(const struct output_dir *dir);

/* Moves a claim from the staging directory, where it is MANIFEST_NAME, into place. */
faro_status output_dir_claim(struct output_dir *dir, const char *id, unsigned number);
/* Makes the claim of `id` the manifest. The manifest that it replaces stays as a claim. */
faro_status output_dir_publish(struct output_dir *dir, const char *id);
/* Renames the manifest back to a claim, if it is that of `id`. */
faro_status output_dir_unpublish(struct output_dir *dir, const char *id);
/* Deletes the files of dataset `id`, if there are any here, and then its claim. */
faro_status output_dir_purge(struct output_dir *dir, const char *id);
/* The same with the claim's manifest at hand, so that it needs no memory and reads nothing. */
faro_status output_dir_purge_listed(struct output_dir *dir, const char *id,
                                    const struct manifest *manifest);

/*
 * Links all that is claimed here into KEPT_NAME, where readers find it once the manifest is gone.
 * It succeeds, and keeps no whole dataset, if a file is missing or links cannot be made.
 */
faro_status output_dir_keep(const struct output_dir *dir);
/* Opens and locks KEPT_NAME, whose `fd` is -1 if there is none. Close it even after a failure. */
faro_status output_dir_open_kept(const struct output_dir *dir, struct output_dir *kept);
faro_status output_dir_drop_kept(const struct output_dir *dir);

/*
 * Puts the staging directory, which holds a whole dataset, in the place of the directory itself.
 * False, with nothing changed, for a mount point, the working directory, or a parent not ours.
 */
bool output_dir_swap(struct output_dir *dir);
/* Removes what a swap has set aside, in this run or a killed one. */
void output_dir_clear_swapped(const struct output_dir *dir);

#endif
