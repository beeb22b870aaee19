#include "format/row_schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/header.h"

/* Makes room for item `count`. An array doubles whenever its count reaches a power of two. */
static faro_status make_room(void *array, size_t count, size_t item_bytes)
{
    if (count & (count - 1))
        return FARO_OK;
    void *grown = reallocarray(*(void **)array, MAX(2 * count, 1), item_bytes);
    if (!grown)
        return fail_memory();
    *(void **)array = grown;
    return FARO_OK;
}

/* Copies two strings into one allocation, which the first then owns. It gets a NUL. */
static faro_status copy_pair(struct bytes *first, struct bytes *second)
{
    uint8_t *copy = calloc(1, first->size + 1 + second->size);
    if (!copy)
        return fail_memory();
    if (first->size)
        memcpy(copy, first->data, first->size);
    first->data = copy;
    if (second->data)
        second->data = memcpy(copy + first->size + 1, second->data, second->size);
    return FARO_OK;
}

static void add_leaf(struct row_schema *schema, uint32_t index)
{
    const struct row_node *node = &schema->nodes[index];
    bool varies = !node->width || node->max_repetition;
    struct row_leaf leaf = {
        .node = index,
        .width = node->width,
        .type = node->type,
        .max_definition = node->max_definition,
        .max_repetition = node->max_repetition,
        .cell_bytes = varies ? 0 : (node->max_definition > 0) + node->width,
        .variables_before = schema->variable_count,
        .offset = schema->tail_bytes,
    };
    schema->tail_bytes = varies ? 0 : schema->tail_bytes + leaf.cell_bytes;
    if (varies)
        schema->variables[schema->variable_count++] = schema->leaf_count;
    schema->leaves[schema->leaf_count++] = leaf;
}

static faro_status check_limits(const struct row_schema *schema, const struct row_node *node)
{
    struct short_text name = quoted_text(bytes_of_string(node->name));
    if (schema->node_count == ROW_NODES_MAX)
        return fail(FARO_E_LIMIT, "more than %d columns and fields, which is the limit",
                    ROW_NODES_MAX - 1);
    if (node->depth > ROW_DEPTH_MAX)
        return fail(FARO_E_LIMIT, "field %s is nested more than %d deep, which is the limit",
                    name.text, ROW_DEPTH_MAX);
    if ((uint64_t)schema->tail_bytes + node->width > GIB)
        return fail(FARO_E_LIMIT, "with column %s, a row takes over 1 GiB, which is the limit",
                    name.text);
    return FARO_OK;
}

faro_status row_schema_add(struct row_schema *schema, uint32_t parent, const struct row_node *model)
{
    uint32_t index = schema->node_count;
    struct row_node node = *model;
    node.parent = index ? parent : ROW_ROOT;
    node.child_count = node.leaf_count = node.depth = node.max_definition = node.max_repetition = 0;
    node.first_leaf = schema->leaf_count;
    if (index) {
        const struct row_node *above = &schema->nodes[parent];
        node.depth = above->depth + 1;
        node.max_definition = above->max_definition + (node.repetition != NODE_REQUIRED);
        node.max_repetition = above->max_repetition + (node.repetition == NODE_REPEATED);
    }
    TRY(check_limits(schema, &node));
    TRY(make_room(&schema->nodes, index, sizeof node));
    TRY(make_room(&schema->leaves, schema->leaf_count, sizeof *schema->leaves));
    TRY(make_room(&schema->variables, schema->variable_count, sizeof *schema->variables));
    struct bytes name = bytes_of_string(node.name);
    TRY(copy_pair(&name, &node.annotation));
    node.name = (const char *)name.data;
    if (node.arrow.size && copy_pair(&node.arrow, &(struct bytes){0})) {
        free((void *)node.name);
        return fail_memory();
    }
    schema->nodes[schema->node_count++] = node;

    schema->nodes[node.parent].child_count += index > 0;
    if (node.kind == NODE_LEAF)
        add_leaf(schema, index);
    for (uint32_t at = index;; at = schema->nodes[at].parent) {
        schema->nodes[at].end = index + 1;
        schema->nodes[at].leaf_count += node.kind == NODE_LEAF;
        if (at == ROW_ROOT)
            return FARO_OK;
    }
}

faro_status row_schema_add_leaf(struct row_schema *schema, const struct row_node *leaf)
{
    if (!schema->node_count)
        TRY(row_schema_add(schema, 0, &(struct row_node){.name = "schema", .kind = NODE_STRUCT}));
    return row_schema_add(schema, ROW_ROOT, leaf);
}

faro_status row_schema_add_column(struct row_schema *schema, const struct row_schema *from,
                                  uint32_t top, const struct row_node *model)
{
    TRY(row_schema_add_leaf(schema, model));
    uint32_t new_top = schema->node_count - 1;
    for (uint32_t i = top + 1; i < from->nodes[top].end; i++)
        TRY(row_schema_add(schema, from->nodes[i].parent - top + new_top, &from->nodes[i]));
    return FARO_OK;
}

faro_status row_schema_add_metadata(struct row_schema *schema, struct bytes key, struct bytes value)
{
    TRY(make_room(&schema->metadata, schema->metadata_count, sizeof *schema->metadata));
    TRY(copy_pair(&key, &value));
    schema->metadata[schema->metadata_count++] = (struct metadata_entry){key, value};
    return FARO_OK;
}

void row_schema_free(struct row_schema *schema)
{
    for (uint32_t i = 0; i < schema->node_count; i++) {
        free((void *)schema->nodes[i].name);
        free((void *)schema->nodes[i].arrow.data);
    }
    for (size_t i = 0; i < schema->metadata_count; i++)
        free((void *)schema->metadata[i].key.data);
    free(schema->nodes);
    free(schema->leaves);
    free(schema->variables);
    free(schema->metadata);
    *schema = (struct row_schema){0};
}

faro_status row_schema_find(const struct row_schema *schema, uint32_t parent, struct bytes name,
                            uint32_t *node)
{
    if (!schema->nodes[parent].child_count)
        return fail(FARO_E_INPUT, "no column %s: %s has no fields", quoted_text(name).text,
                    row_schema_path(schema, parent).text);
    struct header_names header = {0};
    if (!(header.names = calloc(schema->nodes[parent].child_count, sizeof *header.names)))
        return fail_memory();
    FOR_EACH_CHILD (child, schema, parent)
        header.names[header.count++] = bytes_of_string(schema->nodes[child].name);
    size_t place = 0;
    faro_status status = header_names_find(&header, name, &place);
    header_names_free(&header);
    for (*node = parent + 1; !status && place; place--)
        *node = schema->nodes[*node].end;
    return status;
}

/* These are the rules for backward compatibility in Parquet's specification. */
bool row_list_wraps_element(const struct row_node *list)
{
    const struct row_node *repeated = list + 1;
    size_t name_bytes = strlen(list->name);
    bool is_tuple = strncmp(repeated->name, list->name, name_bytes) == 0 &&
                    strcmp(repeated->name + name_bytes, "_tuple") == 0;
    return repeated->child_count == 1 && repeated[1].repetition != NODE_REPEATED && !is_tuple &&
           strcmp(repeated->name, "array") != 0;
}

struct short_text row_schema_path(const struct row_schema *schema, uint32_t node)
{
    uint32_t chain[ROW_DEPTH_MAX];
    size_t depth = 0, used = 0;
    char path[2 * sizeof(struct short_text)] = "";
    for (; node != ROW_ROOT; node = schema->nodes[node].parent)
        chain[depth++] = node;
    while (depth-- && used < sizeof path)
        used += snprintf(path + used, sizeof path - used, "%s%s", schema->nodes[chain[depth]].name,
                         depth ? "." : "");
    return quoted_text(bytes_of_string(path));
}
