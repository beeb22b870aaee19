/*
 * Collects typed rows until they are a row group, or several small files' groups, and encodes them.
 * One thread uses a buffer at a time.
 *
 *     clear; { begin_group; { add } }; encode; write
 */
#ifndef SINK_PARQUET_BUFFER_H
#define SINK_PARQUET_BUFFER_H

#include "sink/parquet_files.h"
#include "sink/parquet_settings.h"

#define BUFFER_GROUPS_MAX 256

struct buffered_group {
    uint32_t file;
    size_t begin, row_count;
    size_t out_end, summary_end; /* in the encoder */
};

struct group_buffer {
    const struct parquet_settings *settings;
    struct region space; /* the encoder's headroom, and then the rows */
    size_t size, counted_bytes, longest_row;
    struct buffered_group groups[BUFFER_GROUPS_MAX];
    size_t group_count;
    struct group_encoder encoder;
};

/* Takes a zeroed one. */
void group_buffer_init(struct group_buffer *buffer, const struct parquet_settings *settings,
                       struct job *job);
void group_buffer_clear(struct group_buffer *buffer);
/* Gives its memory back. It stays usable. */
void group_buffer_free(struct group_buffer *buffer);

/* Whether it holds so little that another file's group should join it. */
bool group_buffer_can_share(const struct group_buffer *buffer);
void group_buffer_begin_group(struct group_buffer *buffer, uint32_t file);
static inline bool group_buffer_fills(const struct group_buffer *buffer, uint32_t file)
{
    return buffer->group_count && buffer->groups[buffer->group_count - 1].file == file;
}

/* Takes bytes from the front of `rows`, which may be cut anywhere, until it is full. */
faro_status group_buffer_add(struct group_buffer *buffer, struct bytes *rows);
bool group_buffer_is_full(const struct group_buffer *buffer);
/* What it has taken beyond the end of its last group, for the next buffer. */
struct bytes group_buffer_rest(const struct group_buffer *buffer);
/* Whether it has a row so long that encoding it takes the memory of the other buffers. */
bool group_buffer_is_oversize(const struct group_buffer *buffer);

faro_status group_buffer_encode(struct group_buffer *buffer);
faro_status group_buffer_write(const struct group_buffer *buffer, struct parquet_files *files,
                               struct worker *worker);

#endif
