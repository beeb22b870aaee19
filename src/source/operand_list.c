#include "source/operand_list.h"

#include <stdio.h>
#include <stdlib.h>

/* An item is this header; then the struct operand_origin, unless it is a path; then the name. */
struct item_header {
    uint32_t name_bytes : 31, is_stream : 1;
};

faro_status operand_check_room(size_t count)
{
    if (count < OPERANDS_MAX)
        return FARO_OK;
    return fail(FARO_E_LIMIT, "a job takes at most %d inputs; concatenate some of them first",
                OPERANDS_MAX);
}

faro_status operand_list_add(struct operand_list *list, const struct operand_origin *origin)
{
    struct item_header header = {strlen(origin->name) + 1,
                                 origin->fd >= 0 || origin->read || origin->stream};
    uint64_t size = list->items.size;
    TRY(operand_check_room(list->count));
    if (!list->first_name && !(list->first_name = strdup(origin->name)))
        return fail_memory();
    faro_status status = spooled_append(&list->items, &header, sizeof header);
    if (header.is_stream)
        status = status ?: spooled_append(&list->items, origin, sizeof *origin);
    status = status ?: spooled_append(&list->items, origin->name, header.name_bytes);
    if (status) {
        list->items.size = size;
        return status;
    }
    list->count++;
    return FARO_OK;
}

faro_status operand_list_read(struct operand_list *list, struct job *job, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        return fail_errno("cannot open %s", path);
    list->items.job = job;
    char *name = NULL;
    size_t capacity = 0;
    faro_status status = FARO_OK;
    while (!status && getdelim(&name, &capacity, '\0', file) > 0) {
        if (!*name || strcmp(name, "-") == 0)
            status = fail(FARO_E_INPUT, "%s:%zu: '%s' is not allowed as a file name in a list",
                          path, list->count + 1, name);
        status = status ?: job_check(job) ?: operand_list_add(list, &(struct operand_origin){.name = name, .fd = -1});
    }
    if (!status && !feof(file))
        status = fail_errno("cannot read %s", path);
    free(name);
    if (file != stdin)
        fclose(file);
    return status ?: list->count ? FARO_OK : fail(FARO_E_INPUT, "%s names no input", path);
}

void operand_list_free(struct operand_list *list)
{
    spooled_free(&list->items);
    free(list->first_name);
    *list = (struct operand_list){0};
}

faro_status operand_list_each(const struct operand_list *list, operand_visit_fn *visit,
                              void *context)
{
    for (uint64_t at = 0; at < list->items.size;) {
        struct item_header header;
        struct operand_origin origin = {.fd = -1};
        TRY(spooled_read(&list->items, at, &header, sizeof header));
        at += sizeof header;
        if (header.is_stream) {
            TRY(spooled_read(&list->items, at, &origin, sizeof origin));
            at += sizeof origin;
        }
        char *name = malloc(header.name_bytes);
        if (!(origin.name = name))
            return fail_memory();
        faro_status status =
            spooled_read(&list->items, at, name, header.name_bytes) ?: visit(context, &origin);
        free(name);
        TRY(status);
        at += header.name_bytes;
    }
    return FARO_OK;
}
