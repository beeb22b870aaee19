#include "source/parquet/operands.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/parquet/constants.h"
#include "source/directory_files.h"

/* How a page's header starts, which follows the magic number in a file with rows. */
#define PAGE_HEADER_START (1 << 4 | THRIFT_I32)

bool operand_is_called_parquet(const struct input_options *options, const struct operand *operand,
                               const struct dataset *dataset)
{
    struct format format;
    if (options->format)
        return format_parse(options->format, &format) == FARO_OK && format.kind == FORMAT_TYPED;
    if (dataset)
        return dataset->manifest.schema.format.kind == FORMAT_TYPED;
    format_from_path(operand->name, &format);
    return format.kind == FORMAT_TYPED;
}

/* Text may start and end with "PAR1" too, but then lacks a plausible footer size before the end. */
static bool has_magic(const struct operand *operand, bool needs_footer)
{
    uint8_t head[PARQUET_MAGIC_BYTES + 1], tail[sizeof(uint32_t) + PARQUET_MAGIC_BYTES];
    uint64_t size = operand->end - operand->begin;
    if (operand->kind != OPERAND_FILE || size < sizeof head + sizeof tail)
        return false;
    int fd = operand->is_open ? operand->fd : open(operand->name, O_RDONLY | O_CLOEXEC);
    bool starts = fd >= 0 && pread(fd, head, sizeof head, operand->begin) == sizeof head &&
                  parquet_is_magic(head);
    bool ends = starts && pread(fd, tail, sizeof tail, operand->end - sizeof tail) == sizeof tail &&
                parquet_is_magic(tail + sizeof(uint32_t)) && load_le32(tail) < size;
    if (fd >= 0 && !operand->is_open)
        close(fd);
    return ends || (starts && !needs_footer && head[PARQUET_MAGIC_BYTES] == PAGE_HEADER_START);
}

/* In a plain sort, a file with another name is taken for Parquet only if it has the footer too. */
bool operand_is_parquet(const struct input_options *options, const struct operand *operand,
                        const struct dataset *dataset)
{
    return operand_is_called_parquet(options, operand, dataset) ||
           (!options->format && has_magic(operand, options->raw));
}

/* It fails on purpose, to end the listing after one file. */
static faro_status test_first_file(void *is_parquet, const struct operand_origin *origin)
{
    struct operand operand;
    TRY(operand_describe(origin, &operand));
    *(bool *)is_parquet = operand.kind == OPERAND_FILE &&
                          operand_is_parquet(&(struct input_options){0}, &operand, NULL);
    return FARO_E_CANCELLED;
}

bool directory_holds_parquet(struct job *job, const char *path)
{
    bool is_parquet = false;
    (void)directory_each_file(job, path, test_first_file, &is_parquet);
    return is_parquet;
}

static faro_status add_file(struct input *input, struct operand *operand, size_t folders_at)
{
    if (operand->kind == OPERAND_PIPE)
        return fail(FARO_E_ARGUMENT,
                    "%s is a pipe, but Parquet is read from its end first; save it to a file",
                    operand->name);
    if (operand->codec != CODEC_NONE && !has_magic(operand, false))
        return fail(FARO_E_ARGUMENT,
                    "%s is compressed as a whole, but Parquet is read from its end first; "
                    "decompress it to a file",
                    operand->name);
    operand->folders_at = folders_at;
    TRY(operand_table_add(input->state->operands, operand));
    input->stored_bytes += operand->end - operand->begin;
    return input->operand_count++ ? FARO_OK : input_set_name(input, operand->name);
}

static faro_status add_member(struct input *input, const struct dataset *dataset, uint32_t index)
{
    unsigned dir = manifest_member(&dataset->manifest, index)->dir;
    const char *name = manifest_member_name(&dataset->manifest, index);
    struct operand operand;
    char *path;
    if (asprintf(&path, "%s/%s%s", dataset->dir_paths[dir],
                 dataset->in_kept[dir] ? KEPT_NAME "/" : "", name) < 0)
        return fail_memory();
    faro_status status = operand_describe(&(struct operand_origin){path, .fd = -1}, &operand)
                             ?: add_file(input, &operand, strlen(path) - strlen(name) - 1);
    free(path);
    return status;
}

faro_status parquet_add_operand(struct input *input, struct operand *operand,
                                const struct dataset *dataset, size_t folders_at)
{
    if (!dataset)
        return add_file(input, operand, folders_at);
    const struct manifest *manifest = &dataset->manifest;
    if (manifest->schema.format.kind != FORMAT_TYPED || manifest->schema.layout == LAYOUT_MAPS)
        return fail(FARO_E_ARGUMENT, "%s does not hold Parquet files", operand->name);
    if (!input->operand_count)
        TRY(input_set_name(input, operand->name));
    for (uint32_t i = 0; i < manifest->member_count; i++)
        TRY(add_member(input, dataset, i));
    return FARO_OK;
}

faro_status parquet_check_options(struct input_options *options, const char *name, const char *kind)
{
    const struct {
        bool is_given;
        const char *name;
    } for_text[] = {
        {options->rejects, "{rejects}"},
        {options->separator_given, "{field-separator}"},
        {options->zero_terminated, "{zero-terminated}"},
        {options->header == INPUT_HEADER_PRESENT, "{header}"},
        {options->header == INPUT_HEADER_ABSENT, "{no-header}"},
        {options->comments.count, "{comment}"},
        {options->all_comments, "{all-comments}"},
        {options->nulls.count, "{null}"},
        {options->skip_lines, "{skip-lines}"},
        {options->escape, "{escape}"},
        {options->encoding, "{encoding}"},
        {options->number_format, "{number-format}"},
    };
    /*
     * --rejects, the first, is refused even if shared: its file would silently lack this input's.
     */
    for (size_t i = 0; i < (options->are_shared ? 1 : COUNT_OF(for_text)); i++)
        if (for_text[i].is_given)
            return fail(FARO_E_ARGUMENT, "%s is %s, and %s is for text; drop it", name, kind,
                        spell_options(for_text[i].name).text);
    options->comments = (struct text_list){0};
    options->skip_lines = options->all_comments = options->raw = false;
    return FARO_OK;
}
