#include "source/operand_table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "source/spool.h"

/* Text is commonly compressed to about a quarter. */
#define EXPECTED_RATIO 4

static void set_extent(struct operand *operand, uint64_t begin, uint64_t end)
{
    operand->kind = OPERAND_FILE;
    operand->begin = begin;
    operand->end = end;
    operand->expected_bytes = (end - begin) * (operand->codec == CODEC_NONE ? 1 : EXPECTED_RATIO);
}

faro_status operand_describe(const struct operand_origin *origin, struct operand *operand)
{
    bool is_open = origin->fd >= 0 || origin->read;
    const char *name = origin->name;
    struct stat file = {0};
    if (is_open ? !origin->read && fstat(origin->fd, &file)
                : stat(name, &file) || eaccess(name, R_OK))
        return fail_errno("cannot read %s", name);
    bool is_dataset = S_ISDIR(file.st_mode) && !is_open;
    *operand = (struct operand){.name = name,
                                .kind = is_dataset ? OPERAND_DATASET : OPERAND_PIPE,
                                .codec = is_dataset ? CODEC_NONE : codec_of_name(name, NULL),
                                .fd = origin->fd,
                                .read = origin->read,
                                .read_context = origin->context,
                                .is_open = is_open,
                                .device = file.st_dev,
                                .inode = file.st_ino,
                                .modified = file.st_mtim,
                                .end = (uint64_t)file.st_size,
                                .expected_bytes = UINT64_MAX};
    if (!S_ISREG(file.st_mode))
        return FARO_OK;
    off_t cursor = is_open ? lseek(origin->fd, 0, SEEK_CUR) : 0;
    set_extent(operand, CLAMP(cursor, 0, file.st_size), operand->end);
    /* Move to the end, as reading would, so that a second "-" finds nothing. */
    if (is_open)
        lseek(origin->fd, 0, SEEK_END);
    return FARO_OK;
}

bool operand_is_unchanged(const struct operand *operand, const struct stat *now)
{
    return now->st_dev == operand->device && now->st_ino == operand->inode &&
           (uint64_t)now->st_size == operand->end &&
           now->st_mtim.tv_sec == operand->modified.tv_sec &&
           now->st_mtim.tv_nsec == operand->modified.tv_nsec;
}

faro_status operand_spool(struct job *job, struct operand *operand)
{
    if (operand->read)
        return fail(FARO_E_ARGUMENT,
                    "%s: {all-comments} reads its input twice; give a file or a descriptor",
                    operand->name);
    int spool, pipe = operand->is_open ? operand->fd
                                       : open(operand->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (pipe < 0)
        return fail_errno("cannot read %s", operand->name);
    bool was_open = operand->is_open;
    faro_status status = spool_open(job, &spool);
    if (status == FARO_OK) {
        operand->is_open = operand->owns_fd = true;
        operand->fd = spool;
        status = spool_copy(job, pipe, operand->name, spool, SPOOL_NAME);
    }
    if (!was_open)
        close(pipe);
    TRY(status);
    set_extent(operand, 0, (uint64_t)lseek(operand->fd, 0, SEEK_CUR));
    return FARO_OK;
}

faro_status operand_table_add(struct operand_table *table, struct operand *operand)
{
    TRY(operand_check_room(table->operands.size / sizeof *operand));
    operand->name_at = table->names.size;
    operand->name_bytes = strlen(operand->name) + 1;
    TRY(spooled_append(&table->names, operand->name, operand->name_bytes));
    TRY(spooled_append(&table->operands, operand, sizeof *operand));
    table->owns_fds |= operand->owns_fd;
    return FARO_OK;
}

faro_status operand_table_get(const struct operand_table *table, size_t index,
                              struct operand *operand)
{
    TRY(spooled_read(&table->operands, index * sizeof *operand, operand, sizeof *operand));
    operand->name = NULL;
    return FARO_OK;
}

faro_status operand_table_load(const struct operand_table *table, size_t index,
                               struct operand **loaded)
{
    struct operand operand;
    *loaded = NULL;
    TRY(operand_table_get(table, index, &operand));
    struct operand *named = malloc(sizeof operand + operand.name_bytes);
    if (!named)
        return fail_memory();
    *named = operand;
    named->name = (const char *)(named + 1);
    faro_status status =
        spooled_read(&table->names, operand.name_at, named + 1, operand.name_bytes);
    if (status)
        free(named);
    else
        *loaded = named;
    return status;
}

faro_status operand_table_update(struct operand_table *table, size_t index,
                                 const struct operand *operand)
{
    return spooled_overwrite(&table->operands, index * sizeof *operand, operand, sizeof *operand);
}

void operand_table_free(struct operand_table *table)
{
    struct operand operand;
    for (size_t i = 0; table->owns_fds && i < table->operands.size / sizeof operand; i++)
        if (operand_table_get(table, i, &operand) == FARO_OK && operand.owns_fd)
            close(operand.fd);
    spooled_free(&table->operands);
    spooled_free(&table->names);
}
