#include "name_list.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/file.h"

/* Leaves a NUL after the text, as a region's unused bytes are zeroes. */
static faro_status read_to_end(int fd, const char *path, struct region *text, struct budget *budget,
                               size_t *size)
{
    do {
        size_t done;
        TRY(region_grow(text, budget, *size + PAGE_BYTES));
        TRY(file_read(fd, path, text->data + *size, text->size - *size, FILE_CURSOR, &done));
        *size += done;
    } while (*size == text->size);
    return FARO_OK;
}

faro_status name_list_read(struct name_list *list, struct budget *budget, const char *path)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot open %s", path);
    size_t size = 0;
    faro_status status = read_to_end(fd, path, &list->text, budget, &size);
    close(fd);
    TRY(status);

    const char *text = (const char *)list->text.data;
    for (const char *name = text; name < text + size; name += strlen(name) + 1) {
        if (!*name || strcmp(name, "-") == 0)
            return fail(FARO_E_INPUT, "%s:%zu: '%s' is not allowed as a file name in a list", path,
                        list->names.count + 1, name);
        TRY(text_list_add(&list->names, name));
    }
    return list->names.count ? FARO_OK : fail(FARO_E_INPUT, "%s names no input", path);
}

void name_list_free(struct name_list *list)
{
    free(list->names.items);
    region_free(&list->text);
}
