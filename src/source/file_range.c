#include "source/file_range.h"

/* Has room for whole blocks, and for a terminator. */
static faro_status fit_buffer(struct worker *worker, struct file_range *range)
{
    size_t size = round_up(range->end - range->base + 1, IO_ALIGN);
    if (range->buffer.size > size + size / 4 && range->end < range->source->operand->end)
        region_shrink(&range->buffer, size);
    return region_reserve(&range->buffer, worker->job->budget, size);
}

static void start_read(struct worker *worker, struct file_range *range, uint64_t begin,
                       uint64_t end)
{
    bool direct = range->source->direct;
    range->read = (struct io_op){.direct = direct,
                                 .fd = range->source->fd,
                                 .data = range_at(range, begin),
                                 .size = direct ? round_up(end - begin, IO_ALIGN) : end - begin,
                                 .offset = begin};
    io_start(worker->queue, &range->read);
}

static faro_status finish_read(struct worker *worker, struct file_range *range)
{
    int error = io_finish(worker->queue, &range->read);
    if (error)
        return fail_system(error, "cannot read %s", range->source->operand->name);
    if (range->read.done < MIN(range->read.size, range->end - range->read.offset))
        return source_refuse_shrunk(range->source);
    return FARO_OK;
}

/* Direct I/O has the whole range in flight at once, since it leaves nothing in cache anyway. */
faro_status range_start(struct worker *worker, struct file_range *range)
{
    TRY(fit_buffer(worker, range));
    if (range->source->direct)
        start_read(worker, range, range->base, range->end);
    return FARO_OK;
}

faro_status range_read(struct worker *worker, struct file_range *range, struct region *summaries)
{
    size_t pieces = (range->end - range->begin) / SOURCE_PIECE_BYTES + 1;
    TRY(region_reserve(summaries, worker->job->budget, pieces * sizeof(struct scan_summary)));
    struct scan_summary *summary = (struct scan_summary *)summaries->data;
    if (range->source->direct)
        TRY(finish_read(worker, range));
    for (uint64_t at = range->begin; at < range->end; at += SOURCE_PIECE_BYTES) {
        struct bytes piece = range_piece_at(range, at);
        if (!range->source->direct) {
            start_read(worker, range, at == range->begin ? range->base : at, at + piece.size);
            TRY(finish_read(worker, range));
        }
        scan_summarize(&range->source->input->format, piece, summary++);
    }
    return FARO_OK;
}

faro_status range_read_back(struct worker *worker, struct file_range *range, uint64_t start)
{
    uint64_t old_base = range->base;
    range->base = start & -IO_ALIGN;
    TRY(region_reserve(&range->buffer, worker->job->budget, range->end + 1 - range->base));
    memmove(range_at(range, old_base), range->buffer.data, range->end + 1 - old_base);
    start_read(worker, range, range->base, old_base);
    return finish_read(worker, range);
}
