/* What the ports ask of the table of files. Safe from any thread. */
#ifndef JOBS_PART_FILES_TABLE_H
#define JOBS_PART_FILES_TABLE_H

#include <limits.h>

#include "codec/encoder.h"
#include "jobs/part_files.h"

#define PART_NAME_FORMAT "part-%05u%s"

struct part_files {
    struct faro_engine *engine;
    struct part_files_options options;
    enum codec codec;
    struct region top; /* as it is stored */
    size_t top_bytes;
    struct turn turn;

    /* The first files stay open, and are shared. The others are opened for each write. */
    _Atomic int *kept_fds;
    uint32_t kept_count;
    unsigned fds_per_port;

    pthread_mutex_t mutex; /* guards the rest, which moves as it grows */
    uint32_t count;
    struct region totals; /* a struct part_total for each file */
    struct arena paths;   /* of named files, as the values */
    struct region slots;  /* open addressing by path: a file's number plus one, or 0 */
    size_t slot_count;
};

/* A stretch at the end of one file. */
struct part_claim {
    uint32_t file;
    uint64_t records;
    uint64_t size;
    uint64_t offset; /* the result of part_files_claim() */
};

void part_files_claim(struct part_files *files, struct part_claim *claims, size_t count);

/* The caller closes *fd unless the file is one of the kept ones. */
faro_status part_files_descriptor(struct part_files *files, uint32_t file, int *fd);
faro_status part_files_write_top(struct part_files *files, uint32_t file, int fd);
/* Sets the message for `error`, an errno value. */
faro_status part_files_fail(struct part_files *files, uint32_t file, int error);

/* Writes "column=value/" for each column, then the name of the file, with a NUL. */
faro_status part_files_hive_path(const struct part_files_options *options,
                                 const struct bytes *values, char path[PATH_MAX]);

#endif
