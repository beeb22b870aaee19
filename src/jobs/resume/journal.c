#include "jobs/resume/journal.h"

#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "codec/checksum.h"
#include "io/directory.h"
#include "io/file.h"

#define MAGIC_BYTES 8
/* An entry is its content's size, its kind, the content, and a checksum of those three. */
#define HEAD_BYTES (2 * sizeof(uint64_t))
#define CHECKSUM_BYTES sizeof(uint64_t)

/* The magic and the version. */
static const uint8_t file_header[JOURNAL_START] = {'F', 'A', 'R', 'O',     'J',
                                                   'R', 'N', 'L', [15] = 2};

static faro_status lock(struct journal *journal, const char *dir)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", dir);
    /* A failure here matters only if the directory is then missing. */
    int making_error = directory_make(parent, &(unsigned){0}) == 0 ? 0 : errno;
    journal->fd = open(journal->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (journal->fd < 0 && errno == ENOENT && making_error)
        return fail_system(making_error, "{resume}: cannot create the directory %s", dir);
    if (journal->fd < 0)
        return fail_errno("{resume}: cannot open %s", journal->path);
    bool locked = flock(journal->fd, LOCK_EX | LOCK_NB) == 0;
    struct stat opened, named;
    if ((!locked && errno != EWOULDBLOCK) || fstat(journal->fd, &opened) != 0)
        return fail_errno("{resume}: cannot lock %s", journal->path);
    /* A job that has just succeeded may have removed the file that we opened. */
    bool present = lstat(journal->path, &named) == 0;
    if (!present && errno != ENOENT)
        return fail_errno("{resume}: cannot lock %s", journal->path);
    if (!locked || !present || !same_file(&opened, &named))
        return fail(FARO_E_ARGUMENT,
                    "another job is using %s; wait for it, or give {resume} another directory",
                    dir);
    journal->size = opened.st_size;
    return FARO_OK;
}

static faro_status sync_dir(const char *dir)
{
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    faro_status status = fd < 0 || fsync(fd) != 0 ? fail_errno("cannot sync %s", dir) : FARO_OK;
    if (fd >= 0)
        close(fd);
    return status;
}

static faro_status check_file_header(struct journal *journal)
{
    uint8_t found[sizeof file_header];
    size_t size;
    TRY(file_read(journal->fd, journal->path, found, sizeof found, 0, &size));
    if (memcmp(found, file_header, MIN(size, MAGIC_BYTES)) != 0)
        return fail(FARO_E_ARGUMENT, "%s is not faro's; give {resume} another directory",
                    journal->path);
    if (memcmp(found, file_header, size) != 0)
        return fail(FARO_E_ARGUMENT,
                    "%s is in another release's format; finish the job with that release, or give "
                    "{resume} another directory",
                    journal->path);
    return FARO_OK;
}

faro_status journal_open(struct journal *journal, struct budget *budget, const char *dir, bool sync)
{
    *journal = (struct journal){.fd = -1, .dir = dir, .sync = sync, .entry = {.budget = budget}};
    if (!*dir)
        return fail(FARO_E_ARGUMENT, "{resume}: the directory's name is empty");
    if (strlen(dir) >= PATH_MAX - NAME_MAX)
        return fail_system(ENAMETOOLONG, "{resume}: cannot use that directory");
    snprintf(journal->path, sizeof journal->path, "%s/" RESUME_PREFIX "journal", dir);
    TRY(lock(journal, dir));
    return check_file_header(journal);
}

void journal_close(struct journal *journal)
{
    if (journal->fd >= 0)
        close(journal->fd);
    region_free(&journal->entry.space);
}

faro_status journal_read(struct journal *journal, uint64_t *offset, enum entry_kind *kind,
                         struct unpacker *content)
{
    *kind = ENTRY_NONE;
    if (journal->size < *offset + HEAD_BYTES + CHECKSUM_BYTES)
        return FARO_OK;
    uint8_t head[HEAD_BYTES] = {0};
    size_t done;
    TRY(file_read(journal->fd, journal->path, head, sizeof head, *offset, &done));
    uint64_t size = load_be64(head), stored_kind = load_be64(head + sizeof size);
    if (size > journal->size - *offset - HEAD_BYTES - CHECKSUM_BYTES)
        return FARO_OK;

    struct region *space = &journal->entry.space;
    size_t covered = HEAD_BYTES + size, whole = covered + CHECKSUM_BYTES;
    TRY(region_reserve(space, journal->entry.budget, whole));
    TRY(file_read(journal->fd, journal->path, space->data, whole, *offset, &done));
    *kind = ENTRY_DAMAGED;
    if (done < whole || load_be64(space->data + covered) != checksum_xxh3(space->data, covered) ||
        stored_kind < ENTRY_JOB || stored_kind > ENTRY_OUTPUT)
        return FARO_OK;
    *kind = stored_kind;
    *content = (struct unpacker){.rest = {space->data + HEAD_BYTES, size}};
    *offset += whole;
    return FARO_OK;
}

faro_status journal_cut(struct journal *journal, uint64_t offset)
{
    region_free(&journal->entry.space);
    if (ftruncate(journal->fd, (off_t)offset) != 0)
        return fail_errno("cannot write %s", journal->path);
    journal->size = offset;
    return FARO_OK;
}

void journal_begin(struct journal *journal, enum entry_kind kind)
{
    journal->entry.size = 0;
    pack_number(&journal->entry, 0);
    pack_number(&journal->entry, kind);
}

static faro_status write_entry(struct journal *journal)
{
    struct packer *entry = &journal->entry;
    TRY(entry->status);
    store_be64(entry->space.data, entry->size - HEAD_BYTES);
    pack_number(entry, checksum_xxh3(entry->space.data, entry->size));
    TRY(entry->status);
    if (!journal->size) {
        TRY(file_write(journal->fd, journal->path, file_header, sizeof file_header, 0));
        journal->size = sizeof file_header;
    }
    /* The entry may be the first to refer to a spill file, whose name must then be on the disk. */
    if (journal->sync)
        TRY(sync_dir(journal->dir));
    TRY(file_write(journal->fd, journal->path, entry->space.data, entry->size, journal->size));
    journal->size += entry->size;
    if (journal->sync && fdatasync(journal->fd) != 0)
        return fail_errno("cannot sync %s", journal->path);
    return FARO_OK;
}

faro_status journal_append(struct journal *journal)
{
    faro_status status = write_entry(journal);
    region_free(&journal->entry.space);
    return status;
}

faro_status journal_remove(struct journal *journal)
{
    if (unlink(journal->path) != 0 && errno != ENOENT)
        return fail_errno("cannot remove %s", journal->path);
    return FARO_OK;
}
