/*
 * Puts encoded row groups in the files of another sink, and in the end gives each file its footer.
 * One thread at a time uses it. A file costs 40 bytes of the budget, and a group nothing.
 */
#ifndef SINK_PARQUET_FILES_H
#define SINK_PARQUET_FILES_H

#include "format/parquet/group_encoder.h"
#include "sink/append_writer.h"
#include "source/spooled_bytes.h"

/* Set `plan`, zero the rest, and initialize `out` for the other sink. */
struct parquet_files {
    const struct write_plan *plan;
    struct append_writer out;

    struct region totals;           /* of each file */
    struct spooled_bytes summaries; /* of all groups, in a chain for each file */
    struct region summary;          /* the one that was read last */
};

/* `summary` is as the encoder left it, and gets the group's offset. */
faro_status parquet_files_add(struct parquet_files *files, struct worker *worker, uint32_t file,
                              struct bytes group, struct group_summary *summary,
                              size_t summary_bytes);
/* Ends a file, which need not have had any group. */
faro_status parquet_files_end(struct parquet_files *files, struct worker *worker, uint32_t file);
void parquet_files_free(struct parquet_files *files);

#endif
