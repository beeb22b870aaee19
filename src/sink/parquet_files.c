#include "sink/parquet_files.h"

#include "format/parquet/footer_write.h"

struct file_total {
    uint64_t bytes, group_count, row_count;
    uint64_t first_link, last_link; /* offsets in `summaries` */
};

/* Stored before each group's summary. `next` is the offset of the file's next one. */
struct summary_link {
    uint64_t next, size;
};

struct file_writer {
    struct parquet_files *files;
    struct worker *worker;
    uint32_t number;
    struct file_total *total;
};

static faro_status append_bytes(const struct file_writer *file, struct bytes bytes, uint64_t rows)
{
    struct append_writer *out = &file->files->out;
    struct sink *target = out->sink;
    TRY(worker_check(file->worker));
    uint8_t head[IO_ALIGN];
    struct append append = {.file = file->number,
                            .records = rows,
                            .size = bytes.size,
                            .head = head,
                            .data = bytes.data};
    TRY(target->methods->place(target, &append, 1));
    file->total->bytes += bytes.size;
    target->job->stats.records_out += rows;
    target->job->stats.bytes_out += bytes.size;
    if (target->is_stream || !bytes.size)
        return FARO_OK;
    /* The ring is idle between calls, so each worker can use it with its own queue. */
    out->ring.queue = file->worker->queue;
    TRY(append.direct ? append_write_copy(out, &append, NULL)
                      : append_write_borrowed(out, &append, bytes.data));
    return write_ring_drain(&out->ring);
}

/* Sets `file->total`, and starts the file with the magic number if it is new. */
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
    TRY(region_grow(&files->summary, files->out.sink->job->budget, link.size));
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
    write_ring_close(&files->out.ring);
}
