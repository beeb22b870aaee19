#include "io/scratch_named.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"
#include "io/scratch_files.h"

#define DIRECT_FILE FILES_PER_DIR_MAX
_Static_assert(SCRATCH_NAMED_FILES == DIRECT_FILE + 1, "journals give the files by number");

struct file_path {
    char text[PATH_MAX];
};

static struct scratch_file *file_at(struct scratch *scratch, unsigned number)
{
    return number == DIRECT_FILE ? &scratch->dirs->direct : &scratch->dirs->cached[number];
}

static unsigned number_of(const struct scratch_file *file)
{
    return file == &file->dir->direct ? DIRECT_FILE : file - file->dir->cached;
}

static struct file_path path_of(const struct scratch *scratch, unsigned number)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%u", scratch->dirs->path, scratch->stem, number);
    return path;
}

int scratch_open_named_file(struct scratch *scratch, const struct scratch_file *file)
{
    return open(path_of(scratch, number_of(file)).text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                0600);
}

faro_status scratch_name(struct scratch **scratch, const char *dir, const char *stem)
{
    struct scratch_options options = (*scratch)->options;
    options.dirs = &dir;
    options.dir_count = 1;
    struct scratch *named;
    TRY(scratch_open(&options, &named));
    snprintf(named->stem, sizeof named->stem, "%s", stem);
    scratch_close(*scratch);
    *scratch = named;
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
        /* Any other trouble may pass, and is for scratch_recall() to report: it costs no work. */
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
    file->fd = scratch_open_named_file(scratch, file);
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

unsigned scratch_file_number(struct extent extent)
{
    return number_of(extent.file);
}

struct extent scratch_extent(struct scratch *scratch, unsigned file, uint64_t offset)
{
    return (struct extent){file_at(scratch, file), offset};
}

void scratch_cut_damage(struct scratch *scratch)
{
    struct extent damaged = scratch->damaged;
    if (damaged.file && ftruncate(damaged.file->fd, (off_t)damaged.offset) != 0)
        unlink(path_of(scratch, number_of(damaged.file)).text);
}

faro_status scratch_remove(struct scratch *scratch)
{
    for (unsigned number = 0; number < SCRATCH_NAMED_FILES; number++)
        TRY(remove_file(scratch, number));
    return FARO_OK;
}
