/*
 * A column that is one plain leaf is printed straight from its cell. A nested one is put together
 * from its leaves' levels: each leaf has a cursor, and a node's first leaf tells whether the node
 * is null, and whether a list goes on.
 */
#include "format/row_text.h"

#include "base/utf8.h"
#include "format/byte_masks.h"
#include "format/row.h"

#define HEX_PREFIX "\\x"
/* What a byte of a value may become, and what a level of nesting adds beside its name. */
#define VALUE_GROWTH 8
#define PUNCTUATION_BYTES 4

static const struct format json_format = {.kind = FORMAT_JSONL};

struct leaf_cursor {
    struct leaf_value value; /* zeroes once it has ended */
    struct bytes elements;   /* those after `value` */
    bool ended;
};

/* One nested column on its way to JSON. */
struct assembly {
    const struct row_text *text;
    const struct row_node *nodes;
    struct leaf_cursor *cursors; /* by leaf */
    struct record_buffer *out;
    bool overran; /* a leaf had fewer values than the others called for */
};

/* Whether it is all printable ASCII, with no quote, backslash or `separator`. It has slack. */
static ALWAYS_INLINE bool is_simple(struct bytes value, uint8_t separator)
{
    for (size_t done = 0; done < value.size; done += 16) {
        const uint8_t *at = value.data + done;
        unsigned special = match16_below(at, ' ') | (match16_below(at, 128) ^ 0xffff) |
                           match16(at, '"') | match16(at, '\\') | match16(at, separator);
        if (special & low_bits(value.size - done))
            return false;
    }
    return true;
}

/* Binary is printed as text only if it could not be mistaken for the hexadecimal spelling. */
static bool is_text(struct scalar_type type, struct bytes value)
{
    if (type.kind == SCALAR_BINARY) {
        if (bytes_start_with(value, bytes_of_string(HEX_PREFIX)))
            return false;
        for (const uint8_t *at = value.data; at < value.data + value.size; at++)
            if (*at < ' ' && *at != '\t' && *at != '\n' && *at != '\r')
                return false;
    }
    return utf8_is_valid(value);
}

static faro_status put_hex(const struct format *format, struct bytes value,
                           struct record_buffer *out)
{
    static const char digits[] = "0123456789abcdef";
    bool is_json = format->kind == FORMAT_JSONL;
    uint8_t *room;
    TRY(is_json ? value_put_literal(out, "\"\\" HEX_PREFIX) : value_put_literal(out, HEX_PREFIX));
    TRY(value_room(out, 2 * value.size, &room));
    for (size_t i = 0; i < value.size; i++) {
        room[2 * i] = digits[value.data[i] >> 4];
        room[2 * i + 1] = digits[value.data[i] & 15];
    }
    out->partial_bytes += 2 * value.size;
    return is_json ? value_put_literal(out, "\"") : FARO_OK;
}

static faro_status put_unusual_string(const struct format *format, struct scalar_type type,
                                      struct bytes value, struct record_buffer *out)
{
    return is_text(type, value) ? value_put_field(out, format, value) : put_hex(format, value, out);
}

/* Whether JSON takes its text without quotes. */
static bool is_json_literal(struct scalar_type type, struct bytes value)
{
    if (type.kind == SCALAR_FLOAT)
        return !scalar_nonfinite(type, value);
    return type.kind == SCALAR_BOOL || scalar_is_number(type);
}

/* A value that is not null. A map's key is a string in JSON, whatever its type. */
static ALWAYS_INLINE faro_status put_value(const struct format *format, bool is_json, bool is_key,
                                           struct scalar_type type, struct bytes value,
                                           struct record_buffer *out)
{
    bool is_string = type.kind <= SCALAR_STRING;
    if (is_string && UNLIKELY(!is_simple(value, is_json ? '"' : format->separator)))
        return put_unusual_string(format, type, value, out);
    bool quoted = is_json ? is_key || !is_json_literal(type, value) : is_string && !value.size;
    uint8_t *start;
    TRY(value_room(out, (is_string ? value.size : SCALAR_TEXT_BYTES) + 2, &start));
    *start = '"';
    uint8_t *at = start + quoted;
    if (is_string) {
        copy_loosely(at, value.data, value.size);
        at += value.size;
    } else {
        at = scalar_print(type, value, at);
    }
    *at = '"';
    out->partial_bytes += at + quoted - start;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status put_label(const struct row_text *text, uint32_t node,
                                           struct record_buffer *out)
{
    struct records labels = {.values = text->labels.values.data,
                             .value_at = (const uint32_t *)text->labels.value_at.data};
    return value_copy(out, records_value(&labels, node));
}

/* Moves each leaf below `node` to its next value. */
static void advance(struct assembly *assembly, const struct row_node *node)
{
    for (uint32_t i = node->first_leaf; i < node->first_leaf + node->leaf_count; i++) {
        struct leaf_cursor *cursor = &assembly->cursors[i];
        assembly->overran |= cursor->ended;
        cursor->ended = !cursor->elements.size;
        cursor->value = cursor->ended
                            ? (struct leaf_value){0}
                            : element_take(&assembly->text->schema->leaves[i], &cursor->elements);
    }
}

static bool is_present(const struct assembly *assembly, const struct row_node *node)
{
    if (!node->leaf_count)
        return false;
    const struct leaf_cursor *first = &assembly->cursors[node->first_leaf];
    return !first->ended && first->value.definition >= node->max_definition;
}

/* These recurse, as deep as the schema: ROW_DEPTH_MAX at most. */
typedef faro_status put_fn(struct assembly *assembly, const struct row_node *node);
static put_fn put_node, put_content;

static faro_status put_leaf(struct assembly *assembly, const struct row_node *node, bool is_key)
{
    struct bytes value = assembly->cursors[node->first_leaf].value.bytes;
    advance(assembly, node);
    return put_value(&json_format, true, is_key, node->type, value, assembly->out);
}

static faro_status put_struct(struct assembly *assembly, const struct row_node *node)
{
    uint32_t parent = node - assembly->nodes;
    FOR_EACH_CHILD (child, assembly->text->schema, parent) {
        TRY(value_put(assembly->out, child == parent + 1 ? "{" : ",", 1));
        TRY(put_label(assembly->text, child, assembly->out));
        TRY(put_node(assembly, &assembly->nodes[child]));
    }
    return value_put_literal(assembly->out, "}");
}

static faro_status put_only_child(struct assembly *assembly, const struct row_node *node)
{
    return put_node(assembly, node + 1);
}

static faro_status put_map_entry(struct assembly *assembly, const struct row_node *entry)
{
    const struct row_node *key = entry + 1;
    if (is_present(assembly, key)) {
        TRY(put_leaf(assembly, key, true));
    } else {
        advance(assembly, key);
        TRY(value_put_literal(assembly->out, "\"null\""));
    }
    TRY(value_put_literal(assembly->out, ":"));
    return put_node(assembly, key + 1);
}

/* Each occurrence of a repeated node, between two `brackets`. */
static faro_status put_repeated(struct assembly *assembly, const struct row_node *node,
                                put_fn *put_one, const char *brackets)
{
    if (!is_present(assembly, node)) {
        advance(assembly, node);
        return value_put(assembly->out, brackets, 2);
    }
    const struct leaf_value *next = &assembly->cursors[node->first_leaf].value;
    for (const char *before = brackets;; before = ",") {
        TRY(value_put(assembly->out, before, 1));
        TRY(put_one(assembly, node));
        if (next->repetition != node->max_repetition || !is_present(assembly, node))
            return value_put(assembly->out, brackets + 1, 1);
    }
}

/* Only a map from single values has the form of a JSON object. Others are lists of entries. */
static bool is_object(const struct row_node *node)
{
    return node->kind == NODE_MAP && node[1].child_count == 2 && node[2].kind == NODE_LEAF &&
           node[2].repetition != NODE_REPEATED;
}

/* One occurrence of a node that is present. */
static faro_status put_content(struct assembly *assembly, const struct row_node *node)
{
    if (node->kind == NODE_LEAF)
        return put_leaf(assembly, node, false);
    if (node->kind == NODE_STRUCT)
        return put_struct(assembly, node);
    if (is_object(node))
        return put_repeated(assembly, node + 1, put_map_entry, "{}");
    return put_repeated(assembly, node + 1,
                        row_list_wraps_element(node) ? put_only_child : put_content, "[]");
}

static faro_status put_node(struct assembly *assembly, const struct row_node *node)
{
    if (node->repetition == NODE_REPEATED)
        return put_repeated(assembly, node, put_content, "[]");
    if (is_present(assembly, node))
        return put_content(assembly, node);
    advance(assembly, node);
    return value_put_literal(assembly->out, "null");
}

/* Prints a nested column as JSON, and moves *at past its cells. */
static faro_status put_nested(const struct row_text *text, uint32_t column, const uint8_t **at,
                              struct row_text_space *space, struct record_buffer *out)
{
    const struct row_schema *schema = text->schema;
    const struct row_node *node = &schema->nodes[column];
    uint32_t end = node->first_leaf + node->leaf_count;
    TRY(region_grow(&space->cursors, out->budget, (end + 1) * sizeof(struct leaf_cursor)));
    struct leaf_cursor *cursors = (struct leaf_cursor *)space->cursors.data;
    for (uint32_t i = node->first_leaf; i < end; i++) {
        const struct row_leaf *leaf = &schema->leaves[i];
        struct bytes elements = leaf->max_repetition ? cell_take_elements(at) : (struct bytes){0};
        struct leaf_value first =
            leaf->max_repetition ? element_take(leaf, &elements) : cell_take(leaf, at);
        cursors[i] = (struct leaf_cursor){first, elements, false};
    }

    struct assembly assembly = {text, schema->nodes, cursors, out, false};
    TRY(put_node(&assembly, node));
    for (uint32_t i = node->first_leaf; i < end; i++)
        if (assembly.overran || !cursors[i].ended)
            return fail(FARO_E_INPUT,
                        "the fields of column %s disagree on a row's nesting, so the input is "
                        "damaged; have it written again",
                        row_schema_path(schema, column).text);
    return FARO_OK;
}

static faro_status put_nested_in_csv(const struct row_text *text, uint32_t column,
                                     const uint8_t **at, struct row_text_space *space,
                                     struct record_buffer *out)
{
    space->json.budget = out->budget;
    record_buffer_clear(&space->json);
    TRY(put_nested(text, column, at, space, &space->json));
    struct bytes json = {space->json.values.data, space->json.partial_bytes};
    return bytes_equal(json, bytes_of_string("null")) ? FARO_OK
                                                      : value_put_field(out, &text->format, json);
}

static faro_status end_csv_row(const struct row_text *text, struct record_buffer *out)
{
    if (text->schema->nodes[ROW_ROOT].child_count <= 1)
        TRY(value_quote_if_blank(out));
    return value_put_literal(out, "\n");
}

static ALWAYS_INLINE faro_status put_row_as(bool is_json, const struct row_text *text,
                                            struct bytes row, struct row_text_space *space,
                                            struct record_buffer *out)
{
    const struct row_schema *schema = text->schema;
    const uint8_t *at = row.data + ROW_SIZE_BYTES;
    if (is_json)
        TRY(value_put_literal(out, "{"));
    FOR_EACH_CHILD (column, schema, ROW_ROOT) {
        const struct row_node *node = &schema->nodes[column];
        if (column > ROW_ROOT + 1)
            TRY(value_repeat(out, is_json ? ',' : text->format.separator, 1));
        if (is_json)
            TRY(put_label(text, column, out));
        if (UNLIKELY(node->kind != NODE_LEAF || node->max_repetition)) {
            const uint8_t *cells = at; /* so that `at` can stay in a register */
            TRY((is_json ? put_nested : put_nested_in_csv)(text, column, &cells, space, out));
            at = cells;
            continue;
        }
        const struct row_leaf *leaf = &schema->leaves[node->first_leaf];
        struct leaf_value value = cell_take(leaf, &at);
        if (!leaf_value_is_null(leaf, &value))
            TRY(put_value(&text->format, is_json, false, leaf->type, value.bytes, out));
        else if (is_json)
            TRY(value_put_literal(out, "null"));
    }
    return is_json ? value_put_literal(out, "}\n") : end_csv_row(text, out);
}

faro_status row_text_put(const struct row_text *text, struct bytes row,
                         struct row_text_space *space, struct record_buffer *out)
{
    return text->format.kind == FORMAT_JSONL ? put_row_as(true, text, row, space, out)
                                             : put_row_as(false, text, row, space, out);
}

static faro_status put_name(const struct format *format, const struct row_node *node,
                            struct record_buffer *out)
{
    return put_unusual_string(format, (struct scalar_type){.kind = SCALAR_STRING},
                              bytes_of_string(node->name), out);
}

faro_status row_text_put_header(const struct row_text *text, struct record_buffer *out)
{
    if (text->format.kind == FORMAT_JSONL)
        return FARO_OK;
    FOR_EACH_CHILD (column, text->schema, ROW_ROOT) {
        TRY(value_repeat(out, text->format.separator, column > ROW_ROOT + 1));
        TRY(put_name(&text->format, &text->schema->nodes[column], out));
    }
    return end_csv_row(text, out);
}

/* Each value takes a byte or more, and may bring all the names above it. */
static size_t growth_of_leaf(const struct row_text *text, uint32_t node)
{
    const struct row_node *nodes = text->schema->nodes;
    size_t growth = VALUE_GROWTH;
    for (; node != ROW_ROOT; node = nodes[node].parent)
        if (text->format.kind == FORMAT_JSONL || nodes[node].depth > 1)
            growth += strlen(nodes[node].name) + PUNCTUATION_BYTES;
    return growth;
}

faro_status row_text_open(struct row_text *text, struct budget *budget)
{
    const struct row_schema *schema = text->schema;
    text->labels.budget = budget;
    for (uint32_t i = 0; i < schema->node_count; i++) {
        TRY(put_name(&json_format, &schema->nodes[i], &text->labels));
        TRY(value_put_literal(&text->labels, ":"));
        TRY(value_end(&text->labels, (struct bytes){0}));
    }
    for (uint32_t i = 0; i < schema->leaf_count; i++)
        text->growth = MAX(text->growth, growth_of_leaf(text, schema->leaves[i].node));
    return FARO_OK;
}

void row_text_close(struct row_text *text)
{
    record_buffer_free(&text->labels);
}

void row_text_space_free(struct row_text_space *space)
{
    region_free(&space->cursors);
    record_buffer_free(&space->json);
}
