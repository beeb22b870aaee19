#include "io/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/profiler.h"
#include "base/text.h"
#include "io/file.h"
#include "io/space.h"

/* Added to each dir's bytes written, so that the first few writes do not rank the dirs. */
#define SMOOTHING_BYTES (4 * MIB)
/* As in io/stream.c: direct writes that extend a file run one at a time. */
#define PREALLOCATE_BYTES (64 * MIB)
/* Less than this in a tmpfs is not worth a warning. */
#define LARGE_BYTES (64 * MIB)
/* In one message, which must have room left for the remedy. */
#define DIRS_NAMED_MAX 4
/* Each worker fills chunks of its own, so that what is read together is released together. */
#define OPEN_CHUNKS_PER_DIR 64

struct open_chunk {
    struct extent next;
    uint64_t end;
};

unsigned scratch_file_number(struct extent extent)
{
    return extent.file->number;
}

struct extent scratch_extent(struct scratch *scratch, unsigned file, uint64_t offset)
{
    return (struct extent){&scratch->dirs[file / FILES_PER_DIR].files[file % FILES_PER_DIR],
                           offset};
}

struct scratch_path scratch_named_path(const struct scratch *scratch, unsigned file)
{
    struct scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%u", scratch->dirs->path, scratch->stem, file);
    return path;
}

int scratch_open_named_file(const struct scratch *scratch, unsigned file)
{
    return open(scratch_named_path(scratch, file).text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                0600);
}

faro_status scratch_open(const struct scratch_options *options, struct scratch **out)
{
    struct scratch *scratch =
        calloc(1, sizeof *scratch + options->dir_count * sizeof(struct scratch_dir));
    if (!scratch)
        return fail_memory();
    pthread_mutex_init(&scratch->mutex, NULL);
    scratch->options = *options;
    scratch->options.dirs = NULL;
    scratch->options.files_per_dir = CLAMP(options->files_per_dir, 1, FILES_PER_DIR - 1);
    /*
     * An aligned write of 2 MiB makes the page cache take a huge page for it. That measures a fifth
     * slower in the kernel than several smaller ones, so such extents begin off the boundary.
     */
    uint64_t skew_bytes = options->extent_bytes_max < 2 * MIB ? 0 : 512 * KIB;
    bool whole = true;
    for (unsigned i = 0; i < options->dir_count; i++) {
        struct scratch_dir *dir = &scratch->dirs[i];
        for (unsigned file = 0; file < FILES_PER_DIR; file++)
            dir->files[file] = (struct scratch_file){
                dir, i * FILES_PER_DIR + file, -1,
                .chunks = {.smallest_bytes = options->extent_bytes_max,
                           .first_offset = file == DIRECT_FILE ? 0 : skew_bytes}};
        dir->path = strdup(options->dirs[i]);
        whole &= dir->path != NULL;
    }
    if (!whole) {
        scratch_close(scratch);
        return fail_memory();
    }
    *out = scratch;
    return FARO_OK;
}

static void close_file(struct scratch_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->chunks.list);
}

void scratch_close(struct scratch *scratch)
{
    if (!scratch)
        return;
    for (unsigned i = 0; i < scratch->options.dir_count; i++) {
        struct scratch_dir *dir = &scratch->dirs[i];
        for (unsigned file = 0; file < FILES_PER_DIR; file++)
            close_file(&dir->files[file]);
        free(dir->path);
    }
    pthread_mutex_destroy(&scratch->mutex);
    free(scratch);
}

static int open_nameless(const char *dir)
{
    int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.faro-XXXXXX", dir);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

/*
 * The dir that would be first to finish `size` more bytes. Busy dirs are written in proportion to
 * their speeds, so one that has taken half as much as another counts as twice as slow. The ratio is
 * rounded down, so that a small chance lead does not grow.
 */
static struct scratch_dir *least_busy(struct scratch *scratch, size_t size)
{
    struct scratch_dir *best = NULL;
    unsigned count = scratch->options.dir_count;
    uint64_t most_written = 0, least_wait = UINT64_MAX;
    for (unsigned i = 0; i < count; i++)
        most_written = MAX(most_written, scratch->dirs[i].written_bytes);
    for (unsigned i = 1; i <= count; i++) {
        struct scratch_dir *dir = &scratch->dirs[(scratch->rotation + i) % count];
        uint64_t slowness =
            (most_written + SMOOTHING_BYTES) / (dir->written_bytes + SMOOTHING_BYTES);
        uint64_t wait = (dir->queued_bytes + size) * MAX(slowness, 1);
        if (!dir->error && wait < least_wait) {
            best = dir;
            least_wait = wait;
        }
    }
    return best;
}

static void warn(const struct scratch *scratch)
{
    if (scratch->options.warn)
        scratch->options.warn(scratch->options.warn_context, message_get());
}

static void set_aside(struct scratch *scratch, struct scratch_dir *dir, int error)
{
    if (dir->error)
        return;
    dir->error = error;
    dir->gained_room = false;
    scratch->last_failed = dir;
    if (dir->warned || !least_busy(scratch, 0))
        return;
    dir->warned = true;
    message_set(error, "going on without the local dir %s", dir->path);
    warn(scratch);
}

/* If no dir is usable, one that was full is tried again, provided that space was freed there. */
static struct scratch_dir *choose_dir(struct scratch *scratch, size_t size)
{
    struct scratch_dir *best = least_busy(scratch, size);
    for (unsigned i = 0; !best && i < scratch->options.dir_count; i++) {
        struct scratch_dir *dir = &scratch->dirs[i];
        if (dir->gained_room && status_of_errno(dir->error) == FARO_E_NO_SPACE) {
            dir->error = 0;
            best = dir;
        }
    }
    return best;
}

/* Fails the current job. An engine may outlive it, so the next job tries every dir again. */
static faro_status give_up(struct scratch *scratch, uint64_t needed_bytes)
{
    faro_status status = status_of_errno(scratch->last_failed->error);
    unsigned count = scratch->options.dir_count, named = MIN(count, DIRS_NAMED_MAX);
    message_set(0, "cannot spill");
    for (unsigned i = 0; i < named; i++)
        message_set(scratch->dirs[i].error, "%s%s to %s", message_get(), i ? ", nor" : "",
                    scratch->dirs[i].path);
    if (count > named)
        message_set(0, "%s, nor to %u more", message_get(), count - named);
    for (unsigned i = 0; i < count; i++) {
        scratch->dirs[i].error = 0;
        scratch->dirs[i].warned = true;
    }
    return fail(status, "%s; %s %s of scratch space is needed: %s", message_get(),
                scratch->expected_bytes > needed_bytes ? "about" : "more than",
                size_text(MAX(scratch->expected_bytes, needed_bytes)).text,
                short_text_of(*scratch->stem ? "make room there, and run the same command again"
                                             : "name a directory with {temporary-directory}")
                    .text);
}

/* Looks once, when the spills are first known to be large. */
static void warn_of_memory(struct scratch *scratch, uint64_t bytes)
{
    if (bytes < LARGE_BYTES || scratch->is_large)
        return;
    scratch->is_large = true;
    for (unsigned i = 0; i < scratch->options.dir_count; i++) {
        if (scratch->dirs[i].error || !space_is_memory(scratch->dirs[i].path))
            continue;
        message_set(0,
                    "%s is a tmpfs, so spills there take memory beyond {memory}; name a "
                    "directory on a disk with %s",
                    scratch->dirs[i].path,
                    short_text_of(*scratch->stem ? "{resume}" : "{temporary-directory}").text);
        warn(scratch);
        return;
    }
}

static faro_status take_space(struct scratch *scratch, struct scratch_user *user,
                              unsigned worker_index, struct scratch_file *file, size_t size,
                              struct extent *extent)
{
    unsigned slot =
        (file->dir - scratch->dirs) * OPEN_CHUNKS_PER_DIR + worker_index % OPEN_CHUNKS_PER_DIR;
    struct open_chunk *open = &user->open[slot];
    struct chunk_table *chunks = &file->chunks;
    if (open->next.file != file || open->next.offset + size > open->end ||
        open->end <= file->kept_end) {
        uint32_t index;
        TRY(chunk_take(chunks, &index));
        chunks->list[index] = (struct scratch_chunk){user, 0, slot};
        *open = (struct open_chunk){{file, chunk_offset(chunks, index)},
                                    chunk_offset(chunks, index + 1)};
        user->chunk_count++;
        scratch->held_bytes += open->end - open->next.offset;
    }
    *extent = open->next;
    open->next.offset += size;
    chunks->list[chunk_at(chunks, extent->offset)].references++;
    file->end = MAX(file->end, open->next.offset);
    return FARO_OK;
}

static faro_status allocate(struct scratch *scratch, struct scratch_user *user,
                            unsigned worker_index, size_t size, struct extent *extent)
{
    user->open =
        user->open ?: calloc(scratch->options.dir_count, OPEN_CHUNKS_PER_DIR * sizeof *user->open);
    if (!user->open)
        return fail_memory();
    bool direct = scratch->held_bytes >= scratch->options.cached_bytes;
    for (struct scratch_dir *dir; (dir = choose_dir(scratch, size));) {
        struct scratch_file *file =
            &dir->files[direct ? DIRECT_FILE : worker_index % scratch->options.files_per_dir];
        if (file->fd < 0) {
            file->fd = *scratch->stem ? scratch_open_named_file(scratch, file->number)
                                      : open_nameless(dir->path);
            if (file->fd < 0) {
                set_aside(scratch, dir, errno);
                continue;
            }
            file->direct = direct && file_set_direct(file->fd, true);
        }
        scratch->rotation = dir - scratch->dirs;
        warn_of_memory(scratch, scratch->held_bytes + size);
        return take_space(scratch, user, worker_index, file, size, extent);
    }
    return give_up(scratch, scratch->held_bytes + size);
}

static faro_status expect(struct scratch *scratch, uint64_t bytes, bool certain)
{
    scratch->expected_bytes = bytes;
    warn_of_memory(scratch, bytes);
    /* Named files are made only when an extent needs them. */
    if (!certain || *scratch->stem)
        return FARO_OK;
    for (unsigned i = 0; i < scratch->options.dir_count; i++) {
        struct scratch_dir *dir = &scratch->dirs[i];
        int fd = open_nameless(dir->path);
        if (fd >= 0)
            close(fd);
        else
            set_aside(scratch, dir, errno);
    }
    return least_busy(scratch, 0) ? FARO_OK : give_up(scratch, 0);
}

faro_status scratch_expect(struct scratch *scratch, uint64_t bytes, bool certain)
{
    pthread_mutex_lock(&scratch->mutex);
    faro_status status = expect(scratch, bytes, certain);
    pthread_mutex_unlock(&scratch->mutex);
    return status;
}

faro_status scratch_allocate(struct scratch *scratch, struct scratch_user *user,
                             unsigned worker_index, size_t size, struct extent *extent)
{
    uint64_t begin = 0, end = 0;
    profiler_lock(&scratch->mutex, HOLD_SCRATCH);
    faro_status status = allocate(scratch, user, worker_index, size, extent);
    /* Reused space lies within the file, so writes to it need no preallocation. */
    if (!status && extent->file->direct && extent->file->end > extent->file->allocated) {
        begin = extent->file->allocated;
        end = extent->file->allocated = extent->file->end + PREALLOCATE_BYTES;
    }
    profiler_unlock(&scratch->mutex);
    if (end)
        fallocate(extent->file->fd, 0, (off_t)begin, (off_t)(end - begin));
    return status;
}

void scratch_retain(struct scratch *scratch, struct extent extent)
{
    struct chunk_table *chunks = &extent.file->chunks;
    profiler_lock(&scratch->mutex, HOLD_SCRATCH);
    if (extent.offset >= extent.file->kept_end)
        chunks->list[chunk_at(chunks, extent.offset)].references++;
    profiler_unlock(&scratch->mutex);
}

/* Called with the mutex, which it releases while it punches the hole. */
static void free_chunk(struct scratch *scratch, struct scratch_file *file, uint32_t index,
                       bool was_written)
{
    struct scratch_chunk *chunk = &file->chunks.list[index];
    struct open_chunk *open = &chunk->user->open[chunk->link];
    uint64_t begin = chunk_offset(&file->chunks, index),
             end = chunk_offset(&file->chunks, index + 1);
    if (open->next.file == file && open->end == end)
        *open = (struct open_chunk){0};
    chunk->user->chunk_count--;
    chunk->user = NULL;
    profiler_unlock(&scratch->mutex);
    /*
     * The hole comes first, or it could wipe out the next owner's data. Where holes are not
     * supported, the disk gets its space back when the file is closed.
     */
    fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)begin,
              (off_t)(end - begin));
    profiler_lock(&scratch->mutex, HOLD_SCRATCH);
    chunk_free(&file->chunks, index);
    scratch->held_bytes -= end - begin;
    file->dir->gained_room |= was_written;
}

static void release(struct scratch *scratch, struct extent extent, bool was_written)
{
    struct scratch_file *file = extent.file;
    if (extent.offset < file->kept_end)
        return;
    uint32_t index = chunk_at(&file->chunks, extent.offset);
    profiler_lock(&scratch->mutex, HOLD_SCRATCH);
    if (!--file->chunks.list[index].references)
        free_chunk(scratch, file, index, was_written);
    profiler_unlock(&scratch->mutex);
}

void scratch_release(struct scratch *scratch, struct extent extent)
{
    release(scratch, extent, true);
}

void scratch_release_user(struct scratch *scratch, struct scratch_user *user)
{
    /* Named files are cut or removed whole. */
    unsigned files = *scratch->stem ? 0 : scratch->options.dir_count * FILES_PER_DIR;
    profiler_lock(&scratch->mutex, HOLD_SCRATCH);
    for (unsigned number = 0; number < files; number++) {
        struct scratch_file *file = scratch_extent(scratch, number, 0).file;
        for (uint32_t index = 0; user->chunk_count && index < file->chunks.count; index++)
            if (file->chunks.list[index].user == user)
                free_chunk(scratch, file, index, true);
    }
    profiler_unlock(&scratch->mutex);
    free(user->open);
    *user = (struct scratch_user){0};
}

struct io_op scratch_op(struct extent extent, bool write, void *data, size_t size, size_t offset)
{
    return (struct io_op){
        .write = write,
        .direct = extent.file->direct,
        .fd = extent.file->fd,
        .data = data,
        .size = size,
        .offset = extent.offset + offset,
        .load = &extent.file->dir->queued_bytes,
    };
}

void scratch_wrote(struct scratch *scratch, struct extent extent, size_t size, int error)
{
    if (!error) {
        extent.file->dir->written_bytes += size;
        return;
    }
    pthread_mutex_lock(&scratch->mutex);
    set_aside(scratch, extent.file->dir, error);
    pthread_mutex_unlock(&scratch->mutex);
    release(scratch, extent, false);
}

faro_status scratch_refuse_damaged(struct scratch *scratch, struct extent extent)
{
    pthread_mutex_lock(&scratch->mutex);
    if (!scratch->damaged.file || extent.offset < scratch->damaged.offset)
        scratch->damaged = extent;
    pthread_mutex_unlock(&scratch->mutex);
    return fail(FARO_E_CORRUPT, "a spill in %s came back damaged; check that disk, %s",
                scratch_dir_of(extent),
                short_text_of(*scratch->stem ? "and run the same command again to redo it"
                                             : "or use {temporary-directory}")
                    .text);
}

const char *scratch_dir_of(struct extent extent)
{
    return extent.file->dir->path;
}

unsigned scratch_dir_count(const struct scratch *scratch)
{
    return scratch->options.dir_count;
}

const char *scratch_dir_path(const struct scratch *scratch, unsigned dir)
{
    return scratch->dirs[dir].path;
}

uint64_t scratch_dir_bytes_written(const struct scratch *scratch, unsigned dir)
{
    return scratch->dirs[dir].written_bytes;
}
