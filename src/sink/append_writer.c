#include "sink/append_writer.h"

#include "sort/gather.h"

static faro_status end_write(void *context, struct ring_write *write, bool dropped)
{
    struct sink *sink = context;
    return sink->methods->end_write(sink, write->tag.number, &write->op, dropped);
}

void append_writer_init(struct append_writer *writer, struct sink *sink, struct io_queue *queue,
                        unsigned depth, size_t write_bytes)
{
    *writer = (struct append_writer){
        sink, write_bytes, {.queue = queue, .count = depth, .ended = end_write, .context = sink}};
}

static faro_status start_write(struct append_writer *writer, struct ring_write *write,
                               const struct append *append, const uint8_t *data, uint64_t offset,
                               size_t size)
{
    int fd;
    TRY(writer->sink->methods->begin_write(writer->sink, append->file, &fd));
    write->tag.number = append->file;
    write->op = (struct io_op){.write = true,
                               .direct = append->direct,
                               .fd = fd,
                               .data = (uint8_t *)data,
                               .size = size,
                               .offset = offset};
    io_start(writer->ring.queue, &write->op);
    return FARO_OK;
}

faro_status append_write_copy(struct append_writer *writer, const struct append *append,
                              const struct selection *records)
{
    size_t head_size = append->direct ? append->offset % IO_ALIGN : 0;
    uint64_t end = (append->offset + append->size) & (append->direct ? -IO_ALIGN : UINT64_MAX);
    struct gather progress = {0};
    for (uint64_t at = append->offset - head_size, size; at < end; at += size, head_size = 0) {
        struct ring_write *write;
        size = MIN(end - at, writer->write_bytes);
        TRY(write_ring_take(&writer->ring, &write));
        TRY(region_grow(&write->buffer, writer->sink->job->budget, size));
        uint8_t *to = write->buffer.data;
        if (head_size)
            to = mempcpy(to, append->head, head_size);
        if (records)
            gather_values(records, &progress, to, size);
        else
            memcpy(to, append->data + (at + head_size - append->offset), size - head_size);
        TRY(start_write(writer, write, append, write->buffer.data, at, size));
    }
    return FARO_OK;
}

faro_status append_write_borrowed(struct append_writer *writer, const struct append *append,
                                  const uint8_t *data)
{
    struct ring_write *write;
    TRY(write_ring_take(&writer->ring, &write));
    return start_write(writer, write, append, data, append->offset, append->size);
}

faro_status append_write_buffer(struct append_writer *writer, const struct append *append,
                                struct region *buffer)
{
    struct ring_write *write;
    TRY(write_ring_take(&writer->ring, &write));
    struct region spare = write->buffer;
    write->buffer = *buffer;
    *buffer = spare;
    TRY(start_write(writer, write, append, write->buffer.data, append->offset, append->size));
    if (append->size > writer->write_bytes) { /* an oversize record must not keep its memory */
        TRY(write_ring_drain(&writer->ring));
        region_free(&write->buffer);
    }
    return FARO_OK;
}
