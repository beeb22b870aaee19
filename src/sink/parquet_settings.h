/* Decides how a result is written as Parquet, from the sink's options and the job's memory. */
#ifndef SINK_PARQUET_SETTINGS_H
#define SINK_PARQUET_SETTINGS_H

#include "format/parquet/write_plan.h"
#include "sink/sink.h"

/* sink_options.parquet_codec is an index into these. */
#define PARQUET_CODEC_CHOICES "auto|snappy|zstd|gzip|lz4|brotli|none|uncompressed"
/* Keeps a page's sizes within the format's 31 bits. */
#define ROW_GROUP_BYTES_MAX GIB
#define OPEN_FILES_MAX 64

struct parquet_settings {
    struct write_plan plan;
    size_t group_bytes, group_rows; /* the most of each; a longer row is a group of its own */
    unsigned open_file_count;       /* whose groups are being filled at once */
    unsigned encoder_count;         /* full groups that may be encoded meanwhile */
};

/* Also sets their memory aside. The caller closes the plan, even after a failure. */
faro_status parquet_settings_choose(struct job *job, const struct sink_options *options,
                                    struct parquet_settings *settings);

#endif
