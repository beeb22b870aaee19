/*
 * Paths in Hive's layout. Escaping can be undone, so no two keys share a path, and every
 * directory's name holds '=' and no '/', so none leads out of the dataset.
 */
#include <stdio.h>

#include "base/text.h"
#include "sink/hive_path.h"
#include "sink/shard_names.h"

/* How Hive, Spark and DuckDB spell a value that is not there. */
#define EMPTY_VALUE "__HIVE_DEFAULT_PARTITION__"
/* Leaves room for the dataset's own directory in front. */
#define HIVE_PATH_BYTES (PATH_MAX - KIB)

/* `size` may exceed the buffer, so that the caller checks for overflow only once. */
struct name {
    char text[NAME_MAX];
    size_t size;
};

static void put(struct name *name, char letter)
{
    if (name->size < sizeof name->text)
        name->text[name->size] = letter;
    name->size++;
}

static void put_escaped(struct name *name, struct bytes text, bool escape_first)
{
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < text.size && name->size <= NAME_MAX; i++) {
        uint8_t byte = text.data[i];
        if (byte < ' ' || strchr("\"#%'*/:<=>?[\\]^{|}\x7f", byte) || (escape_first && i == 0)) {
            put(name, '%');
            put(name, digits[byte >> 4]);
            put(name, digits[byte & 15]);
        } else {
            put(name, byte);
        }
    }
}

static struct name directory_name(struct bytes column, struct bytes value)
{
    const struct bytes empty = {(const uint8_t *)EMPTY_VALUE, sizeof EMPTY_VALUE - 1};
    /* Readers skip names that start with . or _, and faro's own files have such names. */
    bool hidden = column.size && (column.data[0] == '.' || column.data[0] == '_');

    struct name name = {.size = 0};
    put_escaped(&name, column, hidden);
    put(&name, '=');
    put_escaped(&name, value.size ? value : empty, bytes_equal(value, empty));
    return name;
}

faro_status hive_path(const struct bytes *columns, const struct bytes *values, unsigned count,
                      const char *suffix, char path[PATH_MAX])
{
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        struct name name = directory_name(columns[i], values[i]);
        if (name.size > NAME_MAX || size + name.size >= HIVE_PATH_BYTES)
            return fail(FARO_E_INPUT,
                        "the value %s of column %s is too long for a file name (once escaped, %d "
                        "bytes for a directory and %zu for a path); use {partitioner hash}",
                        quoted_text(values[i]).text, quoted_text(columns[i]).text, NAME_MAX,
                        HIVE_PATH_BYTES);
        memcpy(path + size, name.text, name.size);
        size += name.size;
        path[size++] = '/';
    }
    snprintf(path + size, PATH_MAX - size, PART_NAME_FORMAT, 0, suffix);
    return FARO_OK;
}
