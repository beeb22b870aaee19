#include "ops/join/typed_layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/arrow/type.h"
#include "format/header.h"
#include "format/parquet/schema_read.h"

static const struct row_node text_column = {
    .repetition = NODE_OPTIONAL, .kind = NODE_LEAF, .type = {SCALAR_STRING, 0}};

/* How a key column, which both sides have, appears in the output. */
enum key_output {
    KEY_ONCE,    /* the left's column holds it */
    KEY_WIDENED, /* the same, as a 64-bit integer */
    KEY_TWICE,   /* the left's cannot hold the right's values, so both stay */
};

struct typed_draft {
    struct typed_layout *layout;
    const struct join_options *options;
    const struct join_key *keys;
    bool may_be_missing[2];
    size_t key_count; /* 0 if a side is blank */
    enum key_output outputs[COLUMNS_MAX];
};

static const struct row_node *key_node(const struct typed_draft *draft, enum join_side side,
                                       size_t key)
{
    const struct columns *columns = draft->keys[side].columns;
    const struct row_schema *schema = columns->format.schema;
    return schema ? &schema->nodes[columns->at[key].index] : &text_column;
}

static bool fits_int64(const struct row_node *node)
{
    return node->type.kind == SCALAR_INT || (node->type.kind == SCALAR_UINT && node->width < 8);
}

static bool has_only_nulls(const struct row_node *node)
{
    return strcmp(parquet_type_name(node).text, "null") == 0;
}

/* Whether the cells of `right` are also values of the type of `left`. */
static bool can_hold(const struct row_node *left, const struct row_node *right)
{
    return left->type.kind == right->type.kind && left->type.scale == right->type.scale &&
           left->width == right->width &&
           (left->precision ?: UINT8_MAX) >= (right->precision ?: UINT8_MAX) &&
           arrow_has_seconds(left) <= arrow_has_seconds(right) &&
           has_only_nulls(left) <= has_only_nulls(right);
}

static enum key_output key_output_of(const struct typed_draft *draft, size_t key)
{
    const struct row_node *left = key_node(draft, SIDE_LEFT, key);
    const struct row_node *right = key_node(draft, SIDE_RIGHT, key);
    if (!draft->may_be_missing[SIDE_LEFT])
        return KEY_ONCE;
    if (left->depth > 1 || left->kind != NODE_LEAF || left->max_repetition)
        return KEY_TWICE;
    if (left->type.kind != SCALAR_UUID && arrow_has_extension(left) &&
        !arrow_same_extension(left, right))
        return KEY_TWICE;
    if (left == &text_column || (left->type.kind == SCALAR_STRING && right == &text_column))
        return KEY_ONCE;
    if (can_hold(left, right))
        return KEY_ONCE;
    return fits_int64(left) && (fits_int64(right) || right == &text_column) ? KEY_WIDENED
                                                                            : KEY_TWICE;
}

/* Which key column a side's node or field is, if the left holds it for both. Else `key_count`. */
static size_t shared_key_at(const struct typed_draft *draft, enum join_side side, size_t index)
{
    size_t key = 0;
    while (key < draft->key_count &&
           (draft->keys[side].columns->at[key].index != index || draft->outputs[key] == KEY_TWICE))
        key++;
    return key;
}

static bool has_column(const struct row_schema *schema, const char *name)
{
    for (uint32_t child = ROW_ROOT + 1; child < schema->node_count;
         child = schema->nodes[child].end)
        if (strcmp(schema->nodes[child].name, name) == 0)
            return true;
    return false;
}

/* The caller frees it. NULL if memory ran out. */
static char *unique_name(const struct row_schema *schema, struct bytes wanted)
{
    char *name = strndup((const char *)wanted.data, wanted.size);
    while (name && has_column(schema, name)) {
        char *shorter = name;
        if (asprintf(&name, "%s" CLASH_SUFFIX, shorter) < 0)
            name = NULL;
        free(shorter);
    }
    return name;
}

static void add_step(struct typed_layout *layout, enum join_side side, struct cell_step step)
{
    struct cell_step *next = &layout->steps[side][layout->step_counts[side]];
    if (layout->step_counts[side] && next[-1].kind == step.kind && step.kind != STEP_WIDEN &&
        next[-1].source + next[-1].count == step.source)
        next[-1].count += step.count;
    else if (step.count)
        layout->steps[side][layout->step_counts[side]++] = step;
}

/* `index` is a node of the side's schema or, if it has none, a field. */
static faro_status add_column(struct typed_draft *draft, enum join_side side, uint32_t index,
                              struct bytes wanted_name)
{
    struct typed_layout *layout = draft->layout;
    const struct row_schema *from = draft->options->inputs[side]->format.schema;
    struct row_node model = from ? from->nodes[index] : text_column;
    struct cell_step step = {from ? STEP_COPY : STEP_FIELD, from ? model.first_leaf : index,
                             layout->schema.leaf_count, from ? model.leaf_count : 1};
    size_t key = shared_key_at(draft, side, index);

    if (key < draft->key_count && side == SIDE_RIGHT)
        return FARO_OK;
    if (draft->may_be_missing[side] && model.repetition == NODE_REQUIRED) {
        model.repetition = NODE_OPTIONAL;
        step.kind = STEP_MAKE_OPTIONAL;
    }
    if (key < draft->key_count)
        layout->key_leaves[key] = step.leaf;
    if (key < draft->key_count && draft->outputs[key] == KEY_WIDENED) {
        model = (struct row_node){.repetition = NODE_OPTIONAL, .type = {SCALAR_INT, 0}, .width = 8};
        step.kind = STEP_WIDEN;
    }
    add_step(layout, side, step);

    char *name = unique_name(&layout->schema, wanted_name);
    if (!(model.name = name))
        return fail_memory();
    faro_status status = from ? row_schema_add_column(&layout->schema, from, index, &model)
                              : row_schema_add_leaf(&layout->schema, &model);
    free(name);
    return status;
}

static faro_status reserve_steps(struct typed_layout *layout, enum join_side side, size_t count)
{
    layout->steps[side] = calloc(count + 1, sizeof(struct cell_step));
    return layout->steps[side] ? FARO_OK : fail_memory();
}

static faro_status add_typed_side(struct typed_draft *draft, enum join_side side)
{
    const struct row_schema *schema = draft->options->inputs[side]->format.schema;
    TRY(reserve_steps(draft->layout, side, schema->nodes[ROW_ROOT].child_count));
    FOR_EACH_CHILD (child, schema, ROW_ROOT)
        TRY(add_column(draft, side, child, bytes_of_string(schema->nodes[child].name)));
    return FARO_OK;
}

static faro_status add_text_side(struct typed_draft *draft, enum join_side side)
{
    const struct input *input = draft->options->inputs[side];
    struct header_names fields = {0};
    if (!format_is_table(&input->format))
        return fail(FARO_E_ARGUMENT,
                    "%s: %s records have no columns to put beside typed ones; write that side "
                    "as text first, or filter with {how semi} or {how anti}",
                    input->name, format_name(&input->format).text);
    faro_status status =
        header_names_read(&input->format, input->header.size ? input->header : input->first,
                          &fields)
            ?: reserve_steps(draft->layout, side, fields.count);
    for (size_t i = 0; i < fields.count && !status; i++) {
        char numbered[32];
        sprintf(numbered, "column%zu", i + 1);
        status = add_column(draft, side, i,
                            input->header.size ? fields.names[i] : bytes_of_string(numbered));
    }
    draft->layout->text_width = fields.count;
    header_names_free(&fields);
    return status;
}

faro_status typed_layout_open(const struct join_options *options, const struct join_key keys[2],
                              struct typed_layout *layout)
{
    enum join_how how = options->how;
    struct typed_draft draft = {
        layout, options, keys,
        .may_be_missing = {[SIDE_LEFT] = how == JOIN_RIGHT || how == JOIN_FULL,
                           [SIDE_RIGHT] = how == JOIN_LEFT || how == JOIN_FULL}};
    if (keys[SIDE_LEFT].spec && keys[SIDE_RIGHT].spec) {
        if (!keys[SIDE_LEFT].columns)
            return fail(FARO_E_ARGUMENT,
                        "a join of Parquet or Arrow needs a key; name it with {by}");
        draft.key_count = keys[SIDE_LEFT].columns->count;
    }
    for (size_t key = 0; key < COLUMNS_MAX; key++) {
        layout->key_leaves[key] = NO_LEAF;
        draft.outputs[key] = key < draft.key_count ? key_output_of(&draft, key) : KEY_TWICE;
    }
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        layout->left_leaves = layout->schema.leaf_count;
        if (!input_is_blank(options->inputs[side]))
            TRY(options->inputs[side]->format.schema ? add_typed_side(&draft, side)
                                                     : add_text_side(&draft, side));
    }
    return FARO_OK;
}

void typed_layout_close(struct typed_layout *layout)
{
    row_schema_free(&layout->schema);
    free(layout->steps[SIDE_LEFT]);
    free(layout->steps[SIDE_RIGHT]);
}
