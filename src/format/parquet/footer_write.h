/*
 * Writes what follows a file's row groups: the column indexes, the offset indexes and the footer.
 *
 * Each is made from the groups' summaries (format/parquet/group_encoder.h), one at a time, so a
 * file of any size needs little memory.
 */
#ifndef FORMAT_PARQUET_FOOTER_WRITE_H
#define FORMAT_PARQUET_FOOTER_WRITE_H

#include "format/parquet/group_encoder.h"

struct file_ending {
    const struct write_plan *plan;
    struct budget *budget;
    uint64_t offset; /* at which the last row group ends */
    uint64_t group_count, row_count;
    uint64_t first_summary; /* as a cursor */

    void *context;
    /* Gives the summary at *cursor, and moves that on. It lasts until the next. */
    faro_status (*read_summary)(void *context, uint64_t *cursor,
                                const struct group_summary **summary);
    faro_status (*write)(void *context, struct bytes bytes);
};

faro_status footer_write(const struct file_ending *ending);

#endif
