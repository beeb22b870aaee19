#include "sink/parquet_buffer.h"

#include "format/row.h"

/* Rows are counted while they are still in the cache. */
#define COPY_BYTES (256 * KIB)
/* Small files share a buffer until it holds this much, which is enough work for one worker. */
#define SHARED_BYTES_MAX MIB
/* Bounds the memory for the summaries of a buffer's groups. */
#define SHARED_CHUNKS_MAX 1024

void group_buffer_init(struct group_buffer *buffer, const struct parquet_settings *settings,
                       struct job *job)
{
    buffer->settings = settings;
    group_encoder_init(&buffer->encoder, &settings->plan, job->budget, &job->cancelled);
}

void group_buffer_clear(struct group_buffer *buffer)
{
    buffer->size = buffer->counted_bytes = buffer->longest_row = buffer->group_count = 0;
}

void group_buffer_free(struct group_buffer *buffer)
{
    region_free(&buffer->space);
    group_encoder_free(&buffer->encoder);
}

static uint8_t *rows_of(const struct group_buffer *buffer)
{
    return buffer->space.data + row_blocks_headroom(&buffer->settings->plan);
}

bool group_buffer_can_share(const struct group_buffer *buffer)
{
    const struct parquet_settings *settings = buffer->settings;
    return buffer->size < MIN(SHARED_BYTES_MAX, settings->group_bytes / 4) &&
           buffer->group_count < BUFFER_GROUPS_MAX &&
           buffer->group_count * settings->plan.column_count < SHARED_CHUNKS_MAX;
}

void group_buffer_begin_group(struct group_buffer *buffer, uint32_t file)
{
    buffer->groups[buffer->group_count++] = (struct buffered_group){file, .begin = buffer->size};
}

/* The size of a row group, or that of the first row if it is longer. */
static size_t capacity_of(const struct group_buffer *buffer)
{
    size_t first = buffer->size < ROW_SIZE_BYTES ? 0 : ROW_SIZE_BYTES + load_be32(rows_of(buffer));
    return MAX(buffer->settings->group_bytes, first);
}

bool group_buffer_is_full(const struct group_buffer *buffer)
{
    return buffer->size == capacity_of(buffer) ||
           buffer->groups[buffer->group_count - 1].row_count == buffer->settings->group_rows;
}

static void count_rows(struct group_buffer *buffer)
{
    struct buffered_group *group = &buffer->groups[buffer->group_count - 1];
    const uint8_t *rows = rows_of(buffer);
    size_t at = buffer->counted_bytes, count = group->row_count, longest = buffer->longest_row;
    for (; count < buffer->settings->group_rows && at + ROW_SIZE_BYTES <= buffer->size; count++) {
        size_t size = ROW_SIZE_BYTES + load_be32(rows + at);
        if (size > buffer->size - at)
            break;
        longest = MAX(longest, size);
        at += size;
    }
    buffer->counted_bytes = at;
    buffer->longest_row = longest;
    group->row_count = count;
}

faro_status group_buffer_add(struct group_buffer *buffer, struct bytes *rows)
{
    size_t headroom = row_blocks_headroom(&buffer->settings->plan);
    while (rows->size && !group_buffer_is_full(buffer)) {
        size_t capacity = capacity_of(buffer);
        struct bytes part = take_front(rows, MIN(capacity - buffer->size, COPY_BYTES));
        size_t size = buffer->size + part.size;
        if (headroom + size > buffer->space.size)
            TRY(region_reserve(&buffer->space, buffer->encoder.out.budget,
                               headroom + MIN(2 * size, capacity)));
        memcpy(rows_of(buffer) + buffer->size, part.data, part.size);
        buffer->size = size;
        count_rows(buffer);
    }
    return FARO_OK;
}

struct bytes group_buffer_rest(const struct group_buffer *buffer)
{
    size_t size = buffer->size - buffer->counted_bytes;
    return (struct bytes){size ? rows_of(buffer) + buffer->counted_bytes : NULL, size};
}

bool group_buffer_is_oversize(const struct group_buffer *buffer)
{
    return buffer->longest_row > MAX(buffer->settings->group_bytes / 4, COPY_BYTES);
}

faro_status group_buffer_encode(struct group_buffer *buffer)
{
    struct group_encoder *encoder = &buffer->encoder;
    encoder->out.size = encoder->summaries.size = 0;
    for (size_t i = 0; i < buffer->group_count; i++) {
        struct buffered_group *group = &buffer->groups[i];
        size_t end = i + 1 < buffer->group_count ? group[1].begin : buffer->counted_bytes;
        if (group->row_count)
            TRY(group_encode(encoder, rows_of(buffer) + group->begin, end - group->begin,
                             group->row_count));
        group->out_end = encoder->out.size;
        group->summary_end = encoder->summaries.size;
    }
    return FARO_OK;
}

faro_status group_buffer_write(const struct group_buffer *buffer, struct parquet_files *files,
                               struct worker *worker)
{
    struct bytes out = packed_bytes(&buffer->encoder.out);
    uint8_t *summaries = buffer->encoder.summaries.space.data;
    for (size_t i = 0, out_at = 0, summary_at = 0; i < buffer->group_count; i++) {
        const struct buffered_group *group = &buffer->groups[i];
        if (group->row_count)
            TRY(parquet_files_add(
                files, worker, group->file, take_front(&out, group->out_end - out_at),
                (struct group_summary *)(summaries + summary_at), group->summary_end - summary_at));
        out_at = group->out_end;
        summary_at = group->summary_end;
    }
    return FARO_OK;
}
