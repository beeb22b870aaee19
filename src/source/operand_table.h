/*
 * Private to the input: what is known of each operand, with each directory's files in its place.
 *
 * There may be millions, so a long table is in a temporary file, and only an operand in use is in
 * memory. One thread adds them all. Then any may read, and update an operand that it has open.
 */
#ifndef SOURCE_OPERAND_TABLE_H
#define SOURCE_OPERAND_TABLE_H

#include <sys/stat.h>

#include "codec/decoder.h"
#include "format/parquet/footer_read.h"
#include "source/operand_list.h"

enum operand_kind {
    OPERAND_FILE,
    OPERAND_PIPE, /* or a terminal, a socket, a device, a caller's function */
    OPERAND_DATASET,
};

struct operand {
    const char *name; /* for messages, and the path unless `is_open` */
    uint64_t name_at; /* among the table's names */
    uint32_t name_bytes;
    enum operand_kind kind;
    enum codec codec;
    int fd;             /* the caller's, or the copy of a pipe */
    faro_read_fn *read; /* in place of a descriptor */
    void *read_context;
    bool is_open; /* it comes as `fd` or `read` */
    bool owns_fd;
    dev_t device;
    ino_t inode;
    struct timespec modified;
    uint64_t begin, end;     /* of a file's bytes: standard input need not stand at 0 */
    uint64_t expected_bytes; /* a guess at its size once decoded; UINT64_MAX for a pipe */

    /* Of Parquet. */
    uint32_t folders_at; /* where the part of its name below a given directory starts, or 0 */
    uint64_t rows;
    struct row_group_list row_groups;
};

static inline const char *operand_folders(const struct operand *operand)
{
    return operand->folders_at ? operand->name + operand->folders_at : "";
}

/* Set the job of both arrays, and zero the rest. */
struct operand_table {
    struct spooled_bytes operands, names;
    bool owns_fds; /* some operand does */
};

/* Looks at an operand without reading it. Any directory is taken for a dataset. */
faro_status operand_describe(const struct operand_origin *origin, struct operand *operand);
bool operand_is_unchanged(const struct operand *operand, const struct stat *now);
/* Copies a pipe to a temporary file, so that it can be read twice. */
faro_status operand_spool(struct job *job, struct operand *operand);

faro_status operand_table_add(struct operand_table *table, struct operand *operand);
/* Leaves the name NULL. */
faro_status operand_table_get(const struct operand_table *table, size_t index,
                              struct operand *operand);
/* With the name. The caller frees *operand, which is NULL after a failure. */
faro_status operand_table_load(const struct operand_table *table, size_t index,
                               struct operand **operand);
faro_status operand_table_update(struct operand_table *table, size_t index,
                                 const struct operand *operand);
void operand_table_free(struct operand_table *table);

#endif
