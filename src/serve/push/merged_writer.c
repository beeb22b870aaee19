#include "serve/push/merged_writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* O_RDWR, so that opening a FIFO cannot block. O_NONBLOCK would make io_uring's writes fail. */
#define WRITE_FLAGS (O_RDWR | O_NOCTTY)

struct root_writer {
    struct merged_writer *writer;
    struct root *root;
    struct io_queue *queue;
    struct blocking_task task;
    bool scheduled;
    STAILQ_HEAD(, merged_write) writes;
};

static size_t bytes_of(const struct merged_write *write)
{
    return sizeof *write + write->capacity;
}

static void free_write(struct merged_writer *writer, struct merged_write *write)
{
    budget_release(writer->budget, bytes_of(write));
    free(write);
}

/* These three are under the mutex. */

static struct merged_write *take_spare(struct merged_writer *writer, unsigned width)
{
    struct merged_write *write = STAILQ_FIRST(&writer->spares[width]);
    if (write) {
        STAILQ_REMOVE_HEAD(&writer->spares[width], link);
        writer->spare_bytes -= bytes_of(write);
    }
    return write;
}

static void trim_spares(struct merged_writer *writer, unsigned width, size_t most_bytes)
{
    for (struct merged_write *write;
         writer->spare_bytes > most_bytes && (write = take_spare(writer, width));)
        free_write(writer, write);
}

/* If there are too many spares, frees other sizes first, as they may not be needed again. */
static void keep_spare(struct merged_writer *writer, struct merged_write *write)
{
    unsigned width = bit_width(write->capacity - 1), widths = COUNT_OF(writer->spares);
    writer->spare_bytes += bytes_of(write);
    STAILQ_INSERT_HEAD(&writer->spares[width], write, link);
    for (unsigned i = 1; i <= widths && writer->spare_bytes > writer->spare_bytes_max; i++)
        trim_spares(writer, (width + i) % widths, writer->spare_bytes_max);
}

void merged_writer_tick(struct merged_writer *writer)
{
    if (atomic_exchange(&writer->was_used, false))
        return;
    for (unsigned width = 0; width < COUNT_OF(writer->spares); width++) {
        pthread_mutex_lock(&writer->mutex);
        trim_spares(writer, width, 0);
        pthread_mutex_unlock(&writer->mutex);
    }
}

faro_status merged_write_create(struct merged_writer *writer, struct merged_files *files,
                                const char *suffix, uint64_t offset, size_t capacity,
                                struct merged_write **write)
{
    unsigned width = bit_width(capacity - 1);
    capacity = (size_t)1 << width;
    writer->was_used = true;
    pthread_mutex_lock(&writer->mutex);
    *write = take_spare(writer, width);
    pthread_mutex_unlock(&writer->mutex);
    if (!*write) {
        TRY(budget_charge(writer->budget, sizeof **write + capacity));
        *write = malloc(sizeof **write + capacity);
    }
    if (!*write) {
        budget_release(writer->budget, sizeof **write + capacity);
        return fail_memory();
    }
    **write = (struct merged_write){
        .files = files, .suffix = suffix, .offset = offset, .capacity = capacity};
    return FARO_OK;
}

static const struct served_dir *place_of(const struct merged_write *write, struct file_name *path)
{
    return merged_file_place(write->files->dirs, &write->files->block, write->suffix, path);
}

/* Never writes into a file that was there: a reader may have it open, or it may be a hard link. */
static int create_file(const struct served_dir *dir, const char *name)
{
    int fd = served_dir_open(dir, name, WRITE_FLAGS | O_CREAT | O_EXCL);
    if (fd < 0 && errno == EEXIST && !(errno = served_dir_unlink(dir, name)))
        fd = served_dir_open(dir, name, WRITE_FLAGS | O_CREAT | O_EXCL);
    return fd;
}

static faro_status open_for(struct merged_write *write, int *fd)
{
    struct merged_files *files = write->files;
    struct file_name path;
    struct stat about;
    const struct served_dir *dir = place_of(write, &path);
    *fd =
        write->offset ? served_dir_open(dir, path.text, WRITE_FLAGS) : create_file(dir, path.text);
    if (*fd < 0 || fstat(*fd, &about) != 0)
        return fail_errno("cannot open it");
    if (!write->offset)
        files->inode = about.st_ino;
    else if (about.st_ino != files->inode || (uint64_t)about.st_size != files->written_bytes)
        return fail(FARO_E_CORRUPT, "something else has changed it");
    return FARO_OK;
}

/* Removes the file at once, since the disk may be full. */
static void abandon(struct merged_writer *writer, const struct merged_write *write)
{
    struct file_name path;
    const struct served_dir *dir = place_of(write, &path);
    if (!atomic_exchange(&write->files->failed, true))
        log_limited(writer->log, "%s is left unmerged: %s", served_path(dir, path.text).text,
                    message_get());
    served_dir_unlink(dir, path.text);
}

static void write_batch(struct root_writer *disk, struct merged_write **writes, size_t count)
{
    struct io_op ops[MERGED_WRITER_BATCH];
    /* All are opened before any is written, so that each file's size is known. */
    for (size_t i = 0; i < count; i++) {
        struct merged_write *write = writes[i];
        ops[i] = (struct io_op){.write = true, .fd = -1, write->data, 0, write->offset};
        if (write->files->failed)
            continue;
        if (open_for(write, &ops[i].fd) == FARO_OK)
            ops[i].size = write->size;
        else
            abandon(disk->writer, write);
    }
    for (size_t i = 0; i < count; i++)
        io_enqueue(disk->queue, &ops[i]);
    for (size_t i = count; i--;)
        io_finish(disk->queue, &ops[i]);
    for (size_t i = 0; i < count; i++) {
        int error = ops[i].error;
        if (ops[i].fd >= 0 && close(ops[i].fd) != 0 && !error)
            error = errno;
        writes[i]->files->written_bytes = ops[i].offset + ops[i].done;
        if (error) {
            message_set(error, "cannot write it");
            abandon(disk->writer, writes[i]);
        }
    }
}

/* One batch at a time, so that fetches from this disk get their turns in its pool. */
static void write_some(struct blocking_task *task, struct server_thread *thread)
{
    (void)thread;
    struct root_writer *disk = CONTAINER_OF(task, struct root_writer, task);
    struct merged_writer *writer = disk->writer;
    struct merged_write *writes[MERGED_WRITER_BATCH];
    size_t count = 0;
    pthread_mutex_lock(&writer->mutex);
    for (; count < MERGED_WRITER_BATCH && !STAILQ_EMPTY(&disk->writes); count++) {
        writes[count] = STAILQ_FIRST(&disk->writes);
        STAILQ_REMOVE_HEAD(&disk->writes, link);
    }
    pthread_mutex_unlock(&writer->mutex);

    write_batch(disk, writes, count);

    pthread_mutex_lock(&writer->mutex);
    for (size_t i = 0; i < count; i++) {
        --*writes[i]->files->pending;
        writer->queued_bytes -= bytes_of(writes[i]);
        keep_spare(writer, writes[i]);
    }
    disk->scheduled = !STAILQ_EMPTY(&disk->writes);
    if (disk->scheduled)
        blocking_pool_submit(&disk->root->pool, task);
    pthread_cond_broadcast(&writer->progressed);
    pthread_mutex_unlock(&writer->mutex);
}

void merged_writer_submit(struct merged_writer *writer, struct merged_write *write)
{
    struct file_name path;
    struct root_writer *disk =
        &writer->by_root[place_of(write, &path)->root - writer->roots->items];
    pthread_mutex_lock(&writer->mutex);
    ++*write->files->pending;
    writer->queued_bytes += bytes_of(write);
    STAILQ_INSERT_TAIL(&disk->writes, write, link);
    if (!disk->scheduled)
        blocking_pool_submit(&disk->root->pool, &disk->task);
    disk->scheduled = true;
    pthread_mutex_unlock(&writer->mutex);
}

void merged_writer_await(struct merged_writer *writer, const size_t *pending)
{
    pthread_mutex_lock(&writer->mutex);
    while (*pending)
        pthread_cond_wait(&writer->progressed, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

void merged_writer_await_room(struct merged_writer *writer, size_t bytes)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->queued_bytes > bytes)
        pthread_cond_wait(&writer->progressed, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

faro_status merged_writer_open(struct merged_writer *writer, const struct roots *roots,
                               const struct io_backend *backend, struct budget *budget,
                               size_t spare_bytes_max, struct log *log)
{
    *writer = (struct merged_writer){roots,
                                     budget,
                                     log,
                                     PTHREAD_MUTEX_INITIALIZER,
                                     PTHREAD_COND_INITIALIZER,
                                     .by_root = calloc(roots->count, sizeof *writer->by_root)};
    if (!writer->by_root)
        return fail_memory();
    writer->spare_bytes_max = spare_bytes_max;
    for (size_t i = 0; i < COUNT_OF(writer->spares); i++)
        STAILQ_INIT(&writer->spares[i]);
    for (size_t i = 0; i < roots->count; i++) {
        struct root_writer *disk = &writer->by_root[i];
        *disk = (struct root_writer){writer, &roots->items[i], .task.run = write_some};
        STAILQ_INIT(&disk->writes);
        TRY(io_queue_open(backend, true, &disk->queue));
    }
    return FARO_OK;
}

void merged_writer_close(struct merged_writer *writer)
{
    if (!writer->by_root)
        return;
    merged_writer_await_room(writer, 0);
    writer->was_used = false;
    merged_writer_tick(writer);
    for (size_t i = 0; i < writer->roots->count; i++)
        io_queue_close(writer->by_root[i].queue);
    free(writer->by_root);
}
