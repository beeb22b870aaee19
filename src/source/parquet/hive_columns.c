#include "source/parquet/hive_columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/row.h"

#define NULL_VALUE "__HIVE_DEFAULT_PARTITION__"

struct hive_folder {
    char name[NAME_MAX + 1], value[NAME_MAX + 1];
    size_t value_size;
    bool is_null;
};

/* A '%' without two hexadecimal digits after it is itself. Returns the size. */
static size_t unescape(const char *at, const char *end, char out[NAME_MAX + 1])
{
    size_t size = 0;
    for (; at < end && size < NAME_MAX; at++) {
        bool is_escape =
            *at == '%' && end - at > 2 && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
        out[size++] = is_escape ? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at;
        at += is_escape ? 2 : 0;
    }
    out[size] = '\0';
    return size;
}

/* Passes over folders of other names. */
static bool next_folder(const char **path, struct hive_folder *folder)
{
    for (const char *end; (end = strchr(*path, '/'));) {
        const char *start = *path, *sign = memchr(start, '=', end - start);
        *path = end + 1;
        if (!sign || sign == start)
            continue;
        unescape(start, sign, folder->name);
        folder->value_size = unescape(sign + 1, end, folder->value);
        folder->is_null = strncmp(sign, "=" NULL_VALUE "/", sizeof NULL_VALUE + 1) == 0;
        return true;
    }
    return false;
}

/* A value is an integer only if it would print the same again, so 007 stays text. */
static bool parse_integer(const struct hive_folder *folder, int64_t *number)
{
    char printed[24];
    *number = strtoll(folder->value, NULL, 10);
    size_t size = snprintf(printed, sizeof printed, "%" PRId64, *number);
    return size == folder->value_size && strcmp(printed, folder->value) == 0;
}

static faro_status refuse_name(const char *name)
{
    return fail(FARO_E_INPUT, "their folders differ at column %s",
                quoted_text(bytes_of_string(name)).text);
}

faro_status hive_columns_note(struct hive_columns *columns, const char *folders)
{
    unsigned count = 0;
    for (struct hive_folder folder; next_folder(&folders, &folder); count++) {
        if (count == HIVE_COLUMNS_MAX)
            return fail(FARO_E_LIMIT, "more than %d folders are columns, which is the limit",
                        HIVE_COLUMNS_MAX);
        struct hive_column *column = &columns->at[count];
        if (!columns->has_names)
            memcpy(columns->at[columns->count++].name, folder.name, strlen(folder.name) + 1);
        if (count == columns->count || strcmp(column->name, folder.name) != 0)
            return refuse_name(folder.name);
        int64_t number;
        if (!folder.is_null)
            *(parse_integer(&folder, &number) ? &column->has_integers : &column->has_text) = true;
    }
    columns->has_names = true;
    return count == columns->count ? FARO_OK : refuse_name(columns->at[count].name);
}

static bool has_column(const struct row_schema *schema, const char *name)
{
    FOR_EACH_CHILD (child, schema, ROW_ROOT)
        if (strcmp(schema->nodes[child].name, name) == 0)
            return true;
    return false;
}

faro_status hive_columns_add_to(struct hive_columns *columns, struct row_schema *schema)
{
    for (struct hive_column *column = columns->at; column < columns->at + columns->count;
         column++) {
        if (has_column(schema, column->name))
            continue;
        bool is_integer = column->has_integers && !column->has_text;
        column->node = schema->node_count;
        TRY(row_schema_add_leaf(
            schema, &(struct row_node){.name = column->name,
                                       .repetition = NODE_OPTIONAL,
                                       .type.kind = is_integer ? SCALAR_INT : SCALAR_STRING,
                                       .width = is_integer ? sizeof(int64_t) : 0}));
    }
    return FARO_OK;
}

uint8_t *hive_columns_put(const struct hive_columns *columns, const struct row_schema *schema,
                          const char *folders, uint8_t *out)
{
    struct hive_folder folder;
    for (unsigned i = 0; i < columns->count && next_folder(&folders, &folder); i++) {
        const struct row_node *node = &schema->nodes[columns->at[i].node];
        if (node->kind != NODE_LEAF)
            continue;
        struct leaf_value value = {{(const uint8_t *)folder.value, folder.value_size},
                                   .definition = 1};
        int64_t number;
        if (node->width && parse_integer(&folder, &number)) {
            store_le64(folder.value, number);
            value.bytes.size = sizeof number;
        }
        out = cell_put(&schema->leaves[node->first_leaf],
                       folder.is_null ? (struct leaf_value){0} : value, out);
    }
    return out;
}
