#include "key/value_list.h"

#include <fcntl.h>
#include <unistd.h>

#include "format/ascii.h"
#include "format/fields.h"
#include "io/file.h"
#include "key/partition_hash.h"

#define READ_BYTES (64 * KIB)

struct list_reader {
    struct value_list *list;
    struct format format;
    size_t most_bytes;
    struct region text, unquoted;
};

bool value_list_find(struct value_list *list, struct bytes value, uint32_t *place)
{
    *place = string_index_find(&list->index, &list->values, value);
    bool found = *place != STRING_ABSENT;
    _Atomic bool *outcome = found ? &list->has_found : &list->has_missed;
    if (!*outcome) /* a write for every record would make threads fight for the line */
        *outcome = true;
    return found;
}

static faro_status add_value(struct value_list *list, struct bytes value)
{
    if (string_index_find(&list->index, &list->values, value) != STRING_ABSENT)
        return FARO_OK;
    list->digest = partition_hash(value, list->digest);
    return string_index_add(&list->index, &list->values, value);
}

/* `line` has its CR or LF. */
static faro_status add_line(struct list_reader *reader, struct bytes line)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (memchr(line.data, 0, line.size))
        return fail(FARO_E_ARGUMENT, "it is not plain text; save it as UTF-8, uncompressed");
    if (!reader->list->values.count && bytes_start_with(line, bytes_of_string(mark)))
        take_front(&line, strlen(mark));
    if (!without_outer_blanks(format_content(&reader->format, line)).size)
        return FARO_OK;
    struct field_cursor fields = fields_of(&reader->format, line);
    struct field first;
    struct bytes value;
    fields_next(&fields, &first);
    TRY(field_value(&first, &reader->unquoted, reader->list->values.budget, &value));
    return add_value(reader->list, value);
}

/* Adds the whole lines among the first *size bytes of the text, and keeps the rest. */
static faro_status add_lines(struct list_reader *reader, size_t *size)
{
    uint8_t *text = reader->text.data;
    size_t start = 0;
    for (size_t at = 0; at < *size; at++)
        if (text[at] == '\n' || text[at] == '\r') {
            TRY(add_line(reader, (struct bytes){text + start, at + 1 - start}));
            start = at + 1;
        }
    memmove(text, text + start, *size -= start);
    return FARO_OK;
}

static faro_status read_lines(struct list_reader *reader, int fd)
{
    for (size_t size = 0, done = READ_BYTES; done == READ_BYTES;) {
        TRY(region_grow(&reader->text, reader->list->values.budget, size + READ_BYTES + 1));
        TRY(file_read(fd, "it", reader->text.data + size, READ_BYTES, FILE_CURSOR, &done));
        size += done;
        if (done < READ_BYTES)
            reader->text.data[size++] = '\n';
        TRY(add_lines(reader, &size));
        if (value_list_bytes(reader->list) + size > reader->most_bytes)
            return fail(FARO_E_MEMORY, "the list needs over %s; raise {memory}",
                        size_text(reader->most_bytes).text);
    }
    return reader->list->values.count ? FARO_OK : fail(FARO_E_ARGUMENT, "it lists no value");
}

faro_status value_list_read(struct value_list *list, const char *path, struct budget *budget,
                            size_t most_bytes)
{
    enum format_kind kind = path_has_extension(path, ".csv") ? FORMAT_CSV : FORMAT_LINES;
    struct list_reader reader = {
        .list = list, .format = format_of_kind(kind), .most_bytes = most_bytes};
    list->values.budget = budget;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot open %s", path);
    faro_status status = read_lines(&reader, fd);
    close(fd);
    region_free(&reader.text);
    region_free(&reader.unquoted);
    return status ? fail_at(status, "%s", path) : FARO_OK;
}

size_t value_list_bytes(const struct value_list *list)
{
    return record_buffer_bytes(&list->values, 0) + list->index.slots.size;
}

void value_list_free(struct value_list *list)
{
    record_buffer_free(&list->values);
    region_free(&list->index.slots);
}
