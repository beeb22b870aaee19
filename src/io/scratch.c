#include "io/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "io/file.h"
#include "io/space.h"

/* Added to what each dir has taken, so that the first few writes do not rank the dirs. */
#define SMOOTHING_BYTES (4 * MIB)
/* As in io/stream.c: direct writes that extend a file run one at a time. */
#define PREALLOCATE_BYTES (64 * MIB)
/* Less than this in a tmpfs is not worth a warning. */
#define LARGE_BYTES (64 * MIB)
/* In one message, which must have room left for the remedy. */
#define DIRS_NAMED_MAX 4
#define FILES_PER_DIR_MAX 8

struct scratch_dir {
    char *path;
    int error;        /* why it was set aside */
    bool gained_room; /* since then */
    bool warned;
    _Atomic uint64_t queued_bytes;
    _Atomic uint64_t written_bytes;
    struct scratch_file cached[FILES_PER_DIR_MAX], direct;
};

struct scratch {
    pthread_mutex_t mutex;
    struct scratch_options options;
    char stem[32];         /* of the files' names; empty if they have none */
    struct extent damaged; /* one that came back wrong, if any did */
    uint64_t held_bytes, expected_bytes;
    bool is_large;
    unsigned rotation;
    const struct scratch_dir *last_failed;
    struct scratch_dir dirs[];
};

faro_status scratch_open(const struct scratch_options *options, struct scratch **out)
{
    struct scratch *scratch =
        calloc(1, sizeof *scratch + options->dir_count * sizeof(struct scratch_dir));
    if (!scratch)
        return fail_memory();
    pthread_mutex_init(&scratch->mutex, NULL);
    scratch->options = *options;
    scratch->options.dirs = NULL;
    scratch->options.files_per_dir = CLAMP(options->files_per_dir, 1, FILES_PER_DIR_MAX);
    bool whole = true;
    for (unsigned i = 0; i < options->dir_count; i++) {
        struct scratch_dir *dir = &scratch->dirs[i];
        dir->direct = (struct scratch_file){.dir = dir, .fd = -1};
        for (unsigned file = 0; file < FILES_PER_DIR_MAX; file++)
            dir->cached[file] = dir->direct;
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
    free(file->gaps);
}

void scratch_close(struct scratch *scratch)
{
    if (!scratch)
        return;
    for (unsigned i = 0; i < scratch->options.dir_count; i++) {
        struct scratch_dir *dir = &scratch->dirs[i];
        for (unsigned file = 0; file < FILES_PER_DIR_MAX; file++)
            close_file(&dir->cached[file]);
        close_file(&dir->direct);
        free(dir->path);
    }
    pthread_mutex_destroy(&scratch->mutex);
    free(scratch);
}

#define DIRECT_FILE FILES_PER_DIR_MAX
_Static_assert(SCRATCH_NAMED_FILES == DIRECT_FILE + 1, "journals give the files by number");

struct file_path {
    char text[PATH_MAX];
};

static struct scratch_file *file_at(struct scratch *scratch, unsigned number)
{
    return number == DIRECT_FILE ? &scratch->dirs->direct : &scratch->dirs->cached[number];
}

unsigned scratch_file_number(const struct scratch_file *file)
{
    return file == &file->dir->direct ? DIRECT_FILE : file - file->dir->cached;
}

static struct file_path path_of(const struct scratch *scratch, unsigned number)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%u", scratch->dirs->path, scratch->stem, number);
    return path;
}

static int open_named(struct scratch *scratch, const struct scratch_file *file)
{
    return open(path_of(scratch, scratch_file_number(file)).text,
                O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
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

/* When no other is left, a dir that was full is tried again if a merge has since made room. */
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

static struct scratch_gap remove_gap(struct scratch_file *file, size_t at)
{
    struct scratch_gap gap = file->gaps[at];
    memmove(file->gaps + at, file->gaps + at + 1, (--file->gap_count - at) * sizeof gap);
    return gap;
}

/* From the first gap that fits, which leaves the file's tail to come free; or else from the end. */
static uint64_t take_space(struct scratch_file *file, size_t size)
{
    file->held_bytes += size;
    for (size_t at = 0; at < file->gap_count; at++) {
        struct scratch_gap *gap = &file->gaps[at];
        if (gap->size == size)
            return remove_gap(file, at).offset;
        if (gap->size > size) {
            *gap = (struct scratch_gap){gap->offset + size, gap->size - size};
            return gap->offset - size;
        }
    }
    file->end += size;
    return file->end - size;
}

/* A gap that there is no room to list takes no disk, but is not reused until the file is empty. */
static void return_space(struct scratch_file *file, struct scratch_gap gap)
{
    file->held_bytes -= gap.size;
    size_t at = 0;
    while (at < file->gap_count && file->gaps[at].offset + file->gaps[at].size < gap.offset)
        at++;
    while (at < file->gap_count && file->gaps[at].offset <= gap.offset + gap.size) {
        struct scratch_gap next = remove_gap(file, at);
        gap = (struct scratch_gap){MIN(gap.offset, next.offset), gap.size + next.size};
    }
    file->gaps = file->gaps ?: malloc(SCRATCH_GAPS_MAX * sizeof gap);
    if (!file->held_bytes) {
        file->end = file->gap_count = 0;
    } else if (gap.offset + gap.size == file->end) {
        file->end = gap.offset;
    } else if (file->gaps && file->gap_count < SCRATCH_GAPS_MAX) {
        memmove(file->gaps + at + 1, file->gaps + at, (file->gap_count++ - at) * sizeof gap);
        file->gaps[at] = gap;
    }
}

static faro_status allocate(struct scratch *scratch, unsigned worker_index, size_t size,
                            struct extent *extent)
{
    bool direct = scratch->held_bytes >= scratch->options.cached_bytes;
    for (struct scratch_dir *dir; (dir = choose_dir(scratch, size));) {
        struct scratch_file *file =
            direct ? &dir->direct : &dir->cached[worker_index % scratch->options.files_per_dir];
        if (file->fd < 0) {
            file->fd = *scratch->stem ? open_named(scratch, file) : open_nameless(dir->path);
            if (file->fd < 0) {
                set_aside(scratch, dir, errno);
                continue;
            }
            file->direct = direct && file_set_direct(file->fd, true);
        }
        *extent = (struct extent){file, take_space(file, size)};
        /* Reused space lies within the file, so writes to it need no preallocation. */
        if (file->direct && file->end > file->allocated) {
            fallocate(file->fd, 0, (off_t)extent->offset, (off_t)(size + PREALLOCATE_BYTES));
            file->allocated = file->end + PREALLOCATE_BYTES;
        }
        scratch->held_bytes += size;
        scratch->rotation = dir - scratch->dirs;
        warn_of_memory(scratch, scratch->held_bytes);
        return FARO_OK;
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

faro_status scratch_allocate(struct scratch *scratch, unsigned worker_index, size_t size,
                             struct extent *extent)
{
    pthread_mutex_lock(&scratch->mutex);
    faro_status status = allocate(scratch, worker_index, size, extent);
    pthread_mutex_unlock(&scratch->mutex);
    return status;
}

static void release(struct scratch *scratch, struct extent extent, size_t size, bool was_written)
{
    if (extent.offset < extent.file->kept_end)
        return;
    /*
     * The hole comes first, or it could wipe out the next owner's data. Where holes are not
     * supported, the disk gets its space back when the file is closed.
     */
    fallocate(extent.file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent.offset,
              (off_t)size);
    pthread_mutex_lock(&scratch->mutex);
    /* Named files only grow: a journal tells what is kept in them by their ends. */
    if (!*scratch->stem)
        return_space(extent.file, (struct scratch_gap){extent.offset, size});
    scratch->held_bytes -= size;
    extent.file->dir->gained_room |= was_written;
    pthread_mutex_unlock(&scratch->mutex);
}

void scratch_release(struct scratch *scratch, struct extent extent, size_t size)
{
    release(scratch, extent, size, true);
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
    release(scratch, extent, size, false);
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

faro_status scratch_open_named(const struct scratch *model, const char *dir, const char *stem,
                               struct scratch **scratch)
{
    struct scratch_options options = model->options;
    options.dirs = &dir;
    options.dir_count = 1;
    TRY(scratch_open(&options, scratch));
    snprintf((*scratch)->stem, sizeof(*scratch)->stem, "%s", stem);
    return FARO_OK;
}

struct scratch_mark scratch_mark_now(struct scratch *scratch)
{
    struct scratch_mark mark;
    for (unsigned number = 0; number < SCRATCH_NAMED_FILES; number++)
        mark.ends[number] = file_at(scratch, number)->end;
    return mark;
}

faro_status scratch_keep(struct scratch *scratch, bool sync)
{
    for (unsigned number = 0; number < SCRATCH_NAMED_FILES; number++) {
        struct scratch_file *file = file_at(scratch, number);
        if (sync && file->end > file->kept_end && fdatasync(file->fd) != 0)
            return fail_errno("cannot sync %s", path_of(scratch, number).text);
        file->kept_end = file->end;
    }
    return FARO_OK;
}

bool scratch_is_kept(struct extent extent)
{
    return extent.offset < extent.file->kept_end;
}

bool scratch_reaches(struct scratch *scratch, const struct scratch_mark *mark)
{
    for (unsigned number = 0; number < SCRATCH_NAMED_FILES; number++) {
        struct stat about;
        if (!mark->ends[number])
            continue;
        /* Other errors may be temporary. scratch_recall() reports them, and no work is lost. */
        if (lstat(path_of(scratch, number).text, &about) != 0
                ? errno == ENOENT
                : (uint64_t)about.st_size < mark->ends[number])
            return false;
    }
    return true;
}

static faro_status remove_file(const struct scratch *scratch, unsigned number)
{
    struct file_path path = path_of(scratch, number);
    if (unlink(path.text) != 0 && errno != ENOENT)
        return fail_errno("cannot remove %s", path.text);
    return FARO_OK;
}

static faro_status recall_file(struct scratch *scratch, unsigned number, uint64_t end)
{
    struct scratch_file *file = file_at(scratch, number);
    file->fd = open_named(scratch, file);
    if (file->fd < 0 || ftruncate(file->fd, (off_t)end) != 0)
        return fail_errno("cannot reopen %s", path_of(scratch, number).text);
    file->direct = number == DIRECT_FILE && scratch->options.cached_bytes != UINT64_MAX &&
                   file_set_direct(file->fd, true);
    file->end = file->allocated = file->kept_end = end;
    scratch->held_bytes += end;
    return FARO_OK;
}

faro_status scratch_recall(struct scratch *scratch, const struct scratch_mark *mark)
{
    for (unsigned number = 0; number < SCRATCH_NAMED_FILES; number++)
        TRY(mark->ends[number] ? recall_file(scratch, number, mark->ends[number])
                               : remove_file(scratch, number));
    return FARO_OK;
}

struct extent scratch_extent(struct scratch *scratch, unsigned file, uint64_t offset)
{
    return (struct extent){file_at(scratch, file), offset};
}

void scratch_cut_damage(struct scratch *scratch)
{
    struct extent damaged = scratch->damaged;
    if (damaged.file && ftruncate(damaged.file->fd, (off_t)damaged.offset) != 0)
        unlink(path_of(scratch, scratch_file_number(damaged.file)).text);
}

faro_status scratch_remove(struct scratch *scratch)
{
    for (unsigned number = 0; number < SCRATCH_NAMED_FILES; number++)
        TRY(remove_file(scratch, number));
    return FARO_OK;
}
