#include "sink/parquet_files.h"

#include "format/parquet/footer_write.h"
#include "io/queue.h"

#define DIRECT_WRITE_BYTES MIB

struct file_total {
    uint64_t bytes, group_count, row_count;
    uint64_t first_link, last_link; /* offsets in `summaries` */
};

/* It comes before each summary. */
struct summary_link {
    uint64_t next, size;
};

struct file_writer {
    struct parquet_files *files;
    struct worker *worker;
    uint32_t number;
    struct file_total *total;
};

static faro_status write_at(const struct file_writer *file, struct bytes bytes, uint64_t offset,
                            bool direct)
{
    struct sink *target = file->files->target;
    struct io_op op = {.write = true,
                       .direct = direct,
                       .data = (uint8_t *)bytes.data,
                       .size = bytes.size,
                       .offset = offset};
    TRY(target->methods->begin_write(target, file->number, &op.fd));
    io_start(file->worker->queue, &op);
    io_finish(file->worker->queue, &op);
    return target->methods->end_write(target, file->number, &op, false);
}

/* `append->head` is `blocks`. The sink keeps the partial block in which the bytes end. */
static faro_status write_whole_blocks(const struct file_writer *file, const struct append *append)
{
    uint64_t end = (append->offset + append->size) & -IO_ALIGN;
    size_t head = append->offset % IO_ALIGN;
    for (uint64_t at = append->offset - head, size; at < end; at += size, head = 0) {
        size = MIN(end - at, DIRECT_WRITE_BYTES);
        memcpy(append->head + head, append->data + (at + head - append->offset), size - head);
        TRY(write_at(file, (struct bytes){append->head, size}, at, true));
    }
    return FARO_OK;
}

static faro_status append_bytes(const struct file_writer *file, struct bytes bytes, uint64_t rows)
{
    struct parquet_files *files = file->files;
    struct sink *target = files->target;
    TRY(worker_check(file->worker));
    if (target->direct)
        TRY(region_reserve(&files->blocks, target->job->budget, DIRECT_WRITE_BYTES));
    struct append append = {.file = file->number,
                            .records = rows,
                            .size = bytes.size,
                            .head = files->blocks.data,
                            .data = bytes.data};
    TRY(target->methods->place(target, &append, 1));
    file->total->bytes += bytes.size;
    target->job->stats.records_out += rows;
    target->job->stats.bytes_out += bytes.size;
    if (target->is_stream || !bytes.size)
        return FARO_OK;
    return append.direct ? write_whole_blocks(file, &append)
                         : write_at(file, bytes, append.offset, false);
}

/* Set all but `total`. */
static faro_status open_file(struct file_writer *file)
{
    struct region *totals = &file->files->totals;
    TRY(region_grow(totals, file->worker->job->budget, (file->number + 1) * sizeof *file->total));
    file->total = (struct file_total *)totals->data + file->number;
    return file->total->bytes ? FARO_OK : append_bytes(file, bytes_of_string(PARQUET_MAGIC), 0);
}

faro_status parquet_files_add(struct parquet_files *files, struct worker *worker, uint32_t number,
                              struct bytes group, struct group_summary *summary,
                              size_t summary_bytes)
{
    struct file_writer file = {files, worker, .number = number};
    TRY(open_file(&file));
    struct file_total *total = file.total;
    struct spooled_bytes *summaries = &files->summaries;
    struct summary_link link = {.size = summary_bytes};
    uint64_t offset = summaries->size;
    summaries->job = worker->job;
    summary->offset = total->bytes;
    if (total->group_count++)
        TRY(spooled_overwrite(summaries, total->last_link, &offset, sizeof link.next));
    else
        total->first_link = offset;
    total->last_link = offset;
    total->row_count += summary->row_count;
    TRY(spooled_append(summaries, &link, sizeof link));
    TRY(spooled_append(summaries, summary, summary_bytes));
    return append_bytes(&file, group, summary->row_count);
}

static faro_status read_summary(void *file, uint64_t *cursor, const struct group_summary **summary)
{
    struct parquet_files *files = ((struct file_writer *)file)->files;
    struct summary_link link;
    TRY(spooled_read(&files->summaries, *cursor, &link, sizeof link));
    TRY(region_grow(&files->summary, files->target->job->budget, link.size));
    TRY(spooled_read(&files->summaries, *cursor + sizeof link, files->summary.data, link.size));
    *cursor = link.next;
    *summary = (const struct group_summary *)files->summary.data;
    return FARO_OK;
}

static faro_status append_ending(void *file, struct bytes bytes)
{
    return append_bytes(file, bytes, 0);
}

faro_status parquet_files_end(struct parquet_files *files, struct worker *worker, uint32_t number)
{
    struct file_writer file = {files, worker, .number = number};
    TRY(open_file(&file));
    return footer_write(&(struct file_ending){
        .plan = files->plan,
        .budget = worker->job->budget,
        .offset = file.total->bytes,
        .group_count = file.total->group_count,
        .row_count = file.total->row_count,
        .first_summary = file.total->first_link,
        .context = &file,
        .read_summary = read_summary,
        .write = append_ending,
    });
}

void parquet_files_free(struct parquet_files *files)
{
    region_free(&files->totals);
    spooled_free(&files->summaries);
    region_free(&files->summary);
    region_free(&files->blocks);
}
