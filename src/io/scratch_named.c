#include "io/scratch_named.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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
    for (unsigned number = 0; number < FILES_PER_DIR; number++)
        mark.ends[number] = scratch->dirs->files[number].end;
    return mark;
}

faro_status scratch_keep(struct scratch *scratch, bool sync)
{
    for (unsigned number = 0; number < FILES_PER_DIR; number++) {
        struct scratch_file *file = &scratch->dirs->files[number];
        if (sync && file->end > file->kept_end && fdatasync(file->fd) != 0)
            return fail_errno("cannot sync %s", scratch_named_path(scratch, number).text);
        file->kept_end = chunk_table_skip(&file->chunks, file->end);
    }
    return FARO_OK;
}

bool scratch_is_kept(struct extent extent)
{
    return extent.offset < extent.file->kept_end;
}

bool scratch_reaches(struct scratch *scratch, const struct scratch_mark *mark)
{
    for (unsigned number = 0; number < FILES_PER_DIR; number++) {
        struct stat about;
        if (!mark->ends[number])
            continue;
        /* Other errors may be temporary. scratch_recall() reports them, and no work is lost. */
        if (lstat(scratch_named_path(scratch, number).text, &about) != 0
                ? errno == ENOENT
                : (uint64_t)about.st_size < mark->ends[number])
            return false;
    }
    return true;
}

static faro_status remove_file(const struct scratch *scratch, unsigned number)
{
    struct scratch_path path = scratch_named_path(scratch, number);
    if (unlink(path.text) != 0 && errno != ENOENT)
        return fail_errno("cannot remove %s", path.text);
    return FARO_OK;
}

static faro_status recall_file(struct scratch *scratch, unsigned number, uint64_t end)
{
    struct scratch_file *file = &scratch->dirs->files[number];
    file->fd = scratch_open_named_file(scratch, number);
    if (file->fd < 0 || ftruncate(file->fd, (off_t)end) != 0)
        return fail_errno("cannot reopen %s", scratch_named_path(scratch, number).text);
    file->direct = number == DIRECT_FILE && scratch->options.cached_bytes != UINT64_MAX &&
                   file_set_direct(file->fd, true);
    file->end = file->allocated = end;
    file->kept_end = chunk_table_skip(&file->chunks, end);
    scratch->held_bytes += end;
    return FARO_OK;
}

faro_status scratch_recall(struct scratch *scratch, const struct scratch_mark *mark)
{
    for (unsigned number = 0; number < FILES_PER_DIR; number++)
        TRY(mark->ends[number] ? recall_file(scratch, number, mark->ends[number])
                               : remove_file(scratch, number));
    return FARO_OK;
}

void scratch_cut_damage(struct scratch *scratch)
{
    struct extent damaged = scratch->damaged;
    if (damaged.file && ftruncate(damaged.file->fd, (off_t)damaged.offset) != 0)
        unlink(scratch_named_path(scratch, scratch_file_number(damaged)).text);
}

faro_status scratch_remove(struct scratch *scratch)
{
    for (unsigned number = 0; number < FILES_PER_DIR; number++)
        TRY(remove_file(scratch, number));
    return FARO_OK;
}
