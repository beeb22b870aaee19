#include "format/parquet/write_plan.h"

#include <stdlib.h>

#include "format/parquet/element_write.h"
#include "format/parquet/metadata_write.h"

struct names {
    const struct bytes *items;
    size_t count;
};

static bool is_omitted(const struct row_node *node, struct names omitted)
{
    for (size_t i = 0; node->depth == 1 && node->kind == NODE_LEAF && i < omitted.count; i++)
        if (bytes_equal(omitted.items[i], bytes_of_string(node->name)))
            return true;
    return false;
}

static void add_node(struct write_plan *plan, const struct row_node *node)
{
    element_write(node, &plan->elements);
    plan->element_count++;
    if (node->kind == NODE_LEAF)
        plan->columns[plan->column_count++] = (struct written_column){
            node->first_leaf, element_physical_type(node), element_order(node)};
}

faro_status write_plan_open(struct write_plan *plan, struct budget *budget,
                            const struct bytes *omitted, size_t omitted_count)
{
    const struct row_schema *schema = plan->schema;
    struct names names = {omitted, omitted_count};
    struct row_node root = schema->nodes[ROW_ROOT];
    plan->elements.budget = plan->metadata.budget = budget;
    if (!(plan->columns = calloc(schema->leaf_count + 1, sizeof *plan->columns)))
        return fail_memory();
    FOR_EACH_CHILD (child, schema, ROW_ROOT)
        root.child_count -= is_omitted(&schema->nodes[child], names);
    add_node(plan, &root);
    for (uint32_t node = ROW_ROOT + 1; node < schema->node_count; node++)
        if (!is_omitted(&schema->nodes[node], names))
            add_node(plan, &schema->nodes[node]);
    TRY(plan->elements.status);
    if (plan->column_count == schema->leaf_count) /* metadata may list the columns */
        return metadata_write(schema, &plan->metadata, &plan->metadata_count);
    if (!plan->column_count)
        return fail(FARO_E_ARGUMENT, "every column would name a folder, and leave none for the "
                                     "Parquet files; take one out of {by}");
    return FARO_OK;
}

void write_plan_close(struct write_plan *plan)
{
    free(plan->columns);
    region_free(&plan->elements.space);
    region_free(&plan->metadata.space);
}
