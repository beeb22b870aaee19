#include "sink/file_sink.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "io/directory.h"
#include "io/file.h"

/* Direct writes that extend a file run one at a time, so its size is set this far ahead. */
#define PREALLOCATION_BYTES (64 * MIB)

/*
 * The output is a stream, a new file of our own, or the caller's regular file. Others may share the
 * last one's cursor, so space in it is claimed with lseek().
 */
struct file_sink {
    struct sink sink;
    struct atomic_file file;
    int fd;
    const char *name;
    char descriptor_name[32];
    bool is_own;                 /* a new file that nobody else can see */
    bool may_stall;              /* a pipe or a socket, whose reader may stop reading */
    _Atomic uint64_t first_hole; /* the earliest offset at which a write failed */

    /* For the writer that has the turn. */
    uint64_t size, allocated;
    uint8_t partial_block[IO_ALIGN];
};

static faro_status write_at_cursor(struct file_sink *file, struct bytes bytes)
{
    struct job *job = file->sink.job;
    file->size += bytes.size;
    if (file->may_stall && !job->engine->whole_process)
        return file_write_cancellably(file->fd, file->name, bytes, &job->cancelled);
    return file_write(file->fd, file->name, bytes.data, bytes.size, FILE_CURSOR);
}

/*
 * Does nothing for our own file, which starts with room for the preamble and gets it at the commit.
 */
static faro_status write_preamble_once(struct file_sink *file)
{
    struct sink *sink = &file->sink;
    if (file->size)
        return FARO_OK;
    sink->job->stats.bytes_out += sink->preamble_bytes;
    return write_at_cursor(file, (struct bytes){sink->preamble.data, sink->preamble_bytes});
}

static faro_status place(struct sink *sink, struct append *append, size_t count)
{
    struct file_sink *file = (struct file_sink *)sink;
    if (!count)
        return FARO_OK;
    TRY(write_preamble_once(file));
    if (sink->is_stream)
        return write_at_cursor(file, (struct bytes){append->data, append->size});
    append->offset = file->size;
    file->size += append->size;
    if (!file->is_own) {
        off_t end = lseek(file->fd, (off_t)append->size, SEEK_CUR);
        append->offset = (uint64_t)end - append->size;
        return end < 0 ? fail_errno("cannot write %s", file->name) : FARO_OK;
    }
    if (sink->direct)
        sink_exchange_block(file->partial_block, append);
    if (sink->direct && file->size > file->allocated) {
        uint64_t end = round_up(file->size + MIN(file->size, PREALLOCATION_BYTES), IO_ALIGN);
        /* Only a hint: if there is no space, the write will say so. */
        (void)fallocate(file->fd, 0, (off_t)file->allocated, (off_t)(end - file->allocated));
        file->allocated = end;
    }
    return FARO_OK;
}

static faro_status begin_write(struct sink *sink, uint32_t unused, int *fd)
{
    (void)unused;
    *fd = ((struct file_sink *)sink)->fd;
    return FARO_OK;
}

static faro_status end_write(struct sink *sink, uint32_t unused, const struct io_op *op,
                             bool dropped)
{
    (void)unused;
    struct file_sink *file = (struct file_sink *)sink;
    if (!op->error)
        return FARO_OK;
    uint64_t hole = op->offset + op->done, first = file->first_hole;
    while (hole < first && !atomic_compare_exchange_weak(&file->first_hole, &first, hole))
        continue;
    return dropped ? FARO_OK : fail_system(op->error, "cannot write %s", file->name);
}

static faro_status complete_own_file(struct file_sink *file)
{
    struct sink *sink = &file->sink;
    const struct publish_hook *publish_hook = &sink->options->publish_hook;
    struct stat about;
    TRY(sink_complete_file(sink, file->fd, file->name, sink->direct ? file->partial_block : NULL,
                           &file->size));
    if ((sink->direct && ftruncate(file->fd, (off_t)file->size) != 0) ||
        (publish_hook->call && fstat(file->fd, &about) != 0))
        return fail_errno("cannot write %s", file->name);
    return publish_hook->call ? publish_hook->call(publish_hook->context, &about) : FARO_OK;
}

static faro_status complete_at_cursor(struct file_sink *file)
{
    TRY(write_preamble_once(file));
    struct bytes trailer = encoder_trailer(file->sink.codec, file->size == 0);
    file->sink.job->stats.bytes_out += trailer.size;
    return write_at_cursor(file, trailer);
}

static faro_status commit(struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    TRY(file->is_own ? complete_own_file(file) : complete_at_cursor(file));
    if (sink->options->paths.count)
        return atomic_commit(&file->file, sink->options->sync);
    /* EINVAL: a pipe or a terminal has nothing to sync. */
    if (sink->options->sync && fsync(file->fd) && errno != EINVAL)
        return fail_errno("cannot sync %s", file->name);
    return FARO_OK;
}

static void close_file(struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    /* Later writes may have landed beyond one that failed, and the caller gets only a prefix. */
    if (!file->is_own && file->first_hole != UINT64_MAX &&
        !ftruncate(file->fd, (off_t)file->first_hole))
        lseek(file->fd, (off_t)file->first_hole, SEEK_SET);
    atomic_close(&file->file);
}

static faro_status open_descriptor(struct file_sink *file)
{
    struct stat about;
    file->fd = file->sink.options->fd;
    snprintf(file->descriptor_name, sizeof file->descriptor_name, "descriptor %d", file->fd);
    file->name = file->fd == STDOUT_FILENO ? "standard output" : file->descriptor_name;
    if (fstat(file->fd, &about))
        return fail_errno("cannot write %s", file->name);
    file->sink.is_stream = !S_ISREG(about.st_mode) || fcntl(file->fd, F_GETFL) & O_APPEND ||
                           lseek(file->fd, 0, SEEK_CUR) < about.st_size;
    file->sink.extends_input =
        S_ISREG(about.st_mode) && about.st_size && sink_replaces_input(&file->sink, &about);
    return sink_set_codec(&file->sink, "");
}

static faro_status open_path(struct file_sink *file, const char *path)
{
    struct sink *sink = &file->sink;
    struct sink_options *options = sink->options;
    TRY(sink_set_codec(sink, path));
    TRY(atomic_open(&file->file, path));
    file->fd = file->file.fd;
    file->name = path;
    sink->is_stream = file->file.in_place;
    if (sink->is_stream)
        return FARO_OK;
    file->is_own = true;
    file->size = sink->preamble_bytes;
    sink->direct = engine_goes_direct(sink->job->engine, options->expected_bytes) &&
                   file_set_direct(file->fd, true);
    struct stat old;
    options->sync |= stat(path, &old) == 0 && sink_replaces_input(sink, &old);
    return FARO_OK;
}

faro_status file_sink_open(struct job *job, struct sink_options *options, struct sink **sink)
{
    static const struct sink_methods methods = {place, begin_write, end_write, commit,
                                                .close = close_file};
    TRY(sink_create(job, options, &methods, sizeof(struct file_sink), sink));
    struct file_sink *file = (struct file_sink *)*sink;
    file->first_hole = UINT64_MAX;
    TRY(options->paths.count ? open_path(file, options->paths.items[0]) : open_descriptor(file));
    file->may_stall = (*sink)->is_stream && !file_device(file->fd, &(dev_t){0});
    file_widen_pipe(file->fd);
    return FARO_OK;
}
