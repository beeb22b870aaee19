#include "inspect_parquet.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/parquet/schema_read.h"

#define NAME_COLUMNS 28

/* "snappy, zstd" */
static struct short_text codec_names(const struct parquet_table *table)
{
    struct short_text names = {""};
    size_t used = 0;
    for (enum page_codec codec = 0; codec <= PAGE_CODECS; codec++)
        if (table->codecs >> codec & 1)
            used += snprintf(names.text + used, sizeof names.text - used, "%s%s", used ? ", " : "",
                             page_codec_name(codec));
    return names;
}

void print_parquet_summary(const struct input *input, bool verified)
{
    const struct parquet_table *table = input->state->table;
    printf("rows         %" PRIu64 " (parquet)\n", table->rows);
    printf("size         %s in %zu file%s\n", size_text(input->stored_bytes).text,
           input->operand_count, input->operand_count == 1 ? "" : "s");
    printf("row groups   %" PRIu64 "\n", table->row_groups);
    if (table->codecs)
        printf("codec        %s\n", codec_names(table).text);
    if (*table->first.writer.text)
        printf("writer       %s\n", table->first.writer.text);
    if (verified)
        puts("verified     every page decodes, and matches its checksum if it has one");
}

/*
 * The node whose children are shown as the fields of `index`. Lists and maps have a repeated group
 * in between, except in old files, where that may be the element itself.
 */
static uint32_t parent_of_fields(const struct row_schema *schema, uint32_t index)
{
    const struct row_node *node = &schema->nodes[index];
    bool has_group =
        node->kind == NODE_MAP ||
        (node->kind == NODE_LIST && node[1].child_count == 1 && strcmp(node[1].name, "list") == 0);
    return index + has_group;
}

static void print_fields(const struct row_schema *schema, uint32_t parent, int indent)
{
    FOR_EACH_CHILD (child, schema, parent_of_fields(schema, parent)) {
        const struct row_node *node = &schema->nodes[child];
        printf("%*s%-*s %s%s%s\n", indent, "", MAX(NAME_COLUMNS - indent, 0),
               quoted_text(bytes_of_string(node->name)).text, parquet_type_name(node).text,
               node->repetition == NODE_REQUIRED   ? ", never null"
               : node->repetition == NODE_REPEATED ? ", repeated"
                                                   : "",
               node->annotation.size ? "" : ", from folders' names");
        print_fields(schema, child, indent + 2);
    }
}

void print_parquet_columns(const struct input *input)
{
    puts("\nColumns");
    print_fields(input->format.schema, ROW_ROOT, 2);
}

static json_t *json_of_fields(const struct row_schema *schema, uint32_t parent)
{
    json_t *fields = json_array();
    FOR_EACH_CHILD (child, schema, parent_of_fields(schema, parent)) {
        const struct row_node *node = &schema->nodes[child];
        /* clang-format off */
        json_t *field = json_pack("{so ss sb sb sb so}",
            "name", json_of_bytes(bytes_of_string(node->name)),
            "type", parquet_type_name(node).text,
            "nullable", node->repetition == NODE_OPTIONAL,
            "repeated", node->repetition == NODE_REPEATED,
            "from_folders", !node->annotation.size,
            "fields", json_of_fields(schema, child));
        /* clang-format on */
        if (json_array_append_new(fields, field) != 0) {
            json_decref(fields);
            return NULL;
        }
    }
    return fields;
}

json_t *json_of_parquet_columns(const struct input *input)
{
    return json_of_fields(input->format.schema, ROW_ROOT);
}

json_t *json_of_parquet(const struct input *input, bool verified)
{
    const struct parquet_table *table = input->state->table;
    /* clang-format off */
    return json_pack("{ss sI sI sI sI ss ss sb so}",
        "format", "parquet",
        "records", (json_int_t)table->rows,
        "bytes", (json_int_t)input->stored_bytes,
        "files", (json_int_t)input->operand_count,
        "row_groups", (json_int_t)table->row_groups,
        "codec", codec_names(table).text,
        "writer", table->first.writer.text,
        "verified", verified,
        "columns", json_of_parquet_columns(input));
    /* clang-format on */
}
