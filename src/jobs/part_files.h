/*
 * The plain files of a dataset under construction, which all workers append to at once.
 *
 * Files are numbered (part-00000.csv; all exist, even if empty) or named after values in Hive's
 * layout (city=Oslo/year=2020/part-00000.csv). Each opens with the same top, and is compressed if
 * its suffix says so. There may be far more of them than descriptors. Making the directories,
 * publishing them and clearing up after a failure are the dataset builder's work.
 *
 *     open, on each worker { port_open, { [ find ], write }, port_drain, port_close },
 *     finish, close
 */
#ifndef JOBS_PART_FILES_H
#define JOBS_PART_FILES_H

#include "jobs/pack.h"
#include "shuffle/dataset_builder.h"
#include "shuffle/worker.h"
#include "sort/entry.h"

/* What the options point to stays the caller's until part_files_close(). */
struct part_files_options {
    struct dataset_builder *builder;
    const struct dataset_target *target; /* as the builder was opened */
    uint32_t count;                      /* of numbered files; 0 for named ones */
    const struct bytes *columns;         /* of named files, outermost first */
    unsigned column_count;
    const char *suffix; /* such as "", ".csv" or ".csv.gz" */
    struct bytes top;   /* comments and header */
};

struct part_files;

/* Charges 16 bytes for a numbered file; for a named one, about 50 and its path. */
faro_status part_files_open(struct faro_engine *engine, const struct part_files_options *options,
                            struct part_files **files);
/* Takes NULL. */
void part_files_close(struct part_files *files);

/*
 * The number, below PARTITIONS_MAX, of the file named after `values`, one for each column; a new
 * file is made if need be. Safe from any thread, but it takes a lock: ask once a batch for each
 * key. FARO_E_INPUT if a value is too long for a file name; add the record's place.
 */
faro_status part_files_find(struct part_files *files, const struct bytes *values, uint32_t *file);

/*
 * Once the ports are drained: makes the empty files, ends the compressed ones, and lists them all
 * with the builder, which is then ready for its commit.
 */
faro_status part_files_finish(struct part_files *files);

/* Records for the end of one file. */
struct part_piece {
    uint32_t file;
    struct selection records;
    bool fragments; /* the values are stretches of bytes, cut anywhere, and count as no records */
};

/*
 * Counts records that will arrive as fragments. The entries are in partition order, and each
 * partition is a file. Safe from any thread.
 */
void part_files_count(struct part_files *files, const struct selection *sorted);

/* The files' names and counted records, before any is written to and while no worker runs. */
void part_files_save(const struct part_files *files, struct packer *packer);
faro_status part_files_restore(struct part_files *files, struct unpacker *unpacker);

/* In place of a ticket, when no other worker writes to the same files. */
#define PART_NO_TICKET UINT64_MAX

/* A worker's way to the files. It adds to the engine's `records_out` and `bytes_out`. */
struct part_port;

/*
 * Holds `memory_bytes`, an encoder, and 32 bytes for each piece of a ticket. 1 MiB is enough for
 * uncompressed files whose tickets each come in one call. Otherwise workers run side by side only
 * while what a ticket stores fits.
 */
faro_status part_port_open(struct part_files *files, struct worker *worker, size_t memory_bytes,
                           struct part_port **port);
/* Waits for writes in flight and drops the rest. Takes NULL. */
void part_port_close(struct part_port *port);

/*
 * Appends the pieces, whose records are free again on return. Every file gets its bytes in the
 * order of the tickets, which count from 0 without gaps. A ticket may take several calls, of which
 * the final one says `last`; `count` may be 0.
 */
faro_status part_port_write(struct part_port *port, uint64_t ticket,
                            const struct part_piece *pieces, size_t count, bool last);
/* Returns when all that was written is in the files. */
faro_status part_port_drain(struct part_port *port);

#endif
