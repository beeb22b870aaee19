#include "serve/push/merge_writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* O_NONBLOCK would make io_uring refuse to wait; read-write never blocks in opening a FIFO. */
#define WRITE_FLAGS (O_RDWR | O_NOCTTY)

struct root_writer {
    struct merge_writer *writer;
    struct root *root;
    struct io_queue *queue;
    struct blocking_task task;
    bool scheduled;
    STAILQ_HEAD(, merge_write) writes;
};

faro_status merge_write_create(struct merge_writer *writer, struct merged_files *files,
                               const char *suffix, uint64_t offset, size_t capacity,
                               struct merge_write **write)
{
    TRY(budget_charge(writer->budget, sizeof **write + capacity));
    *write = malloc(sizeof **write + capacity);
    if (!*write) {
        budget_release(writer->budget, sizeof **write + capacity);
        return fail_memory();
    }
    **write = (struct merge_write){
        .files = files, .suffix = suffix, .offset = offset, .capacity = capacity};
    return FARO_OK;
}

void merge_write_free(struct merge_writer *writer, struct merge_write *write)
{
    budget_release(writer->budget, sizeof *write + write->capacity);
    free(write);
}

static const struct served_dir *place_of(const struct merge_write *write, struct file_name *path)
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

static faro_status open_for(struct merge_write *write, int *fd)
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
static void abandon(struct merge_writer *writer, const struct merge_write *write)
{
    struct file_name path;
    const struct served_dir *dir = place_of(write, &path);
    if (!atomic_exchange(&write->files->failed, true))
        log_limited(writer->log, "%s is left unmerged: %s", served_path(dir, path.text).text,
                    message_get());
    served_dir_unlink(dir, path.text);
}

static void write_batch(struct root_writer *disk, struct merge_write **writes, size_t count)
{
    struct io_op ops[MERGE_WRITER_BATCH];
    /* All are opened before any is written, so that each file's size is known. */
    for (size_t i = 0; i < count; i++) {
        struct merge_write *write = writes[i];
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
    struct merge_writer *writer = disk->writer;
    struct merge_write *writes[MERGE_WRITER_BATCH];
    size_t count = 0;
    pthread_mutex_lock(&writer->mutex);
    for (; count < MERGE_WRITER_BATCH && !STAILQ_EMPTY(&disk->writes); count++) {
        writes[count] = STAILQ_FIRST(&disk->writes);
        STAILQ_REMOVE_HEAD(&disk->writes, link);
    }
    pthread_mutex_unlock(&writer->mutex);

    write_batch(disk, writes, count);

    pthread_mutex_lock(&writer->mutex);
    for (size_t i = 0; i < count; i++) {
        --*writes[i]->files->pending;
        writer->queued_bytes -= sizeof *writes[i] + writes[i]->capacity;
        merge_write_free(writer, writes[i]);
    }
    disk->scheduled = !STAILQ_EMPTY(&disk->writes);
    if (disk->scheduled)
        blocking_pool_submit(&disk->root->pool, task);
    pthread_cond_broadcast(&writer->progressed);
    pthread_mutex_unlock(&writer->mutex);
}

void merge_writer_submit(struct merge_writer *writer, struct merge_write *write)
{
    struct file_name path;
    struct root_writer *disk =
        &writer->by_root[place_of(write, &path)->root - writer->roots->items];
    pthread_mutex_lock(&writer->mutex);
    ++*write->files->pending;
    writer->queued_bytes += sizeof *write + write->capacity;
    STAILQ_INSERT_TAIL(&disk->writes, write, link);
    if (!disk->scheduled)
        blocking_pool_submit(&disk->root->pool, &disk->task);
    disk->scheduled = true;
    pthread_mutex_unlock(&writer->mutex);
}

void merge_writer_await(struct merge_writer *writer, const size_t *pending)
{
    pthread_mutex_lock(&writer->mutex);
    while (*pending)
        pthread_cond_wait(&writer->progressed, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

void merge_writer_await_room(struct merge_writer *writer, size_t bytes)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->queued_bytes > bytes)
        pthread_cond_wait(&writer->progressed, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

faro_status merge_writer_open(struct merge_writer *writer, const struct roots *roots,
                              const struct io_backend *backend, struct budget *budget,
                              struct log *log)
{
    *writer = (struct merge_writer){roots,
                                    budget,
                                    log,
                                    PTHREAD_MUTEX_INITIALIZER,
                                    PTHREAD_COND_INITIALIZER,
                                    .by_root = calloc(roots->count, sizeof *writer->by_root)};
    if (!writer->by_root)
        return fail_memory();
    for (size_t i = 0; i < roots->count; i++) {
        struct root_writer *disk = &writer->by_root[i];
        *disk = (struct root_writer){writer, &roots->items[i], .task.run = write_some};
        STAILQ_INIT(&disk->writes);
        TRY(io_queue_open(backend, true, &disk->queue));
    }
    return FARO_OK;
}

void merge_writer_close(struct merge_writer *writer)
{
    if (!writer->by_root)
        return;
    merge_writer_await_room(writer, 0);
    for (size_t i = 0; i < writer->roots->count; i++)
        io_queue_close(writer->by_root[i].queue);
    free(writer->by_root);
}
