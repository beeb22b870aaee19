/*
 * The schema of typed rows: a tree of named nodes, whose leaves hold the values.
 *
 * Nesting is told by levels, as in Parquet. A value's *definition level* is how many of the
 * optional and repeated nodes above it, itself included, are present. Its *repetition level* is
 * which of the repeated ones it adds an element to, from 1, or 0 for a row's first value.
 *
 * A schema is built by one thread, and may then be shared.
 */
#ifndef FORMAT_ROW_SCHEMA_H
#define FORMAT_ROW_SCHEMA_H

#include "base/status.h"
#include "base/text.h"
#include "format/scalar.h"

#define ROW_NODES_MAX 32768
#define ROW_DEPTH_MAX 100
/* The first node. Its children are the columns. */
#define ROW_ROOT 0

enum repetition {
    NODE_REQUIRED,
    NODE_OPTIONAL,
    NODE_REPEATED,
};

enum node_kind {
    NODE_LEAF,
    NODE_STRUCT,
    NODE_LIST, /* it has one repeated child, in any of the shapes that Parquet allows */
    NODE_MAP,  /* it has one repeated struct: the key, and usually a value */
};

struct row_node {
    const char *name;
    enum repetition repetition;
    enum node_kind kind;
    struct scalar_type type; /* of a leaf */
    uint32_t width;          /* of a leaf's values, or 0 if their sizes vary */
    uint8_t precision;       /* a decimal's digits; an integer's bits, or 0 for its width */
    /*
     * What the node's file says about it, in that format's own encoding, so that field ids and
     * types that we do not know are written back. It is empty for a node that a job has made.
     */
    struct bytes annotation;
    struct bytes arrow; /* its Arrow type, if it came with one (format/arrow/type.h) */

    /* Set by row_schema_add(). Nodes are numbered depth first. */
    uint32_t parent, child_count;
    uint32_t end; /* the node after its last descendant, so its next sibling if it has one */
    uint32_t first_leaf, leaf_count;
    uint8_t depth, max_definition, max_repetition;
};

/* What the loops over rows need of a leaf's node, and where its cell lies (format/row.h). */
struct row_leaf {
    uint32_t node, width;
    struct scalar_type type;
    uint8_t max_definition, max_repetition;
    uint32_t cell_bytes;       /* 0 if that varies */
    uint32_t variables_before; /* earlier leaves whose cells vary */
    uint32_t offset;           /* from the end of the last of those, or of the row's size */
};

struct metadata_entry {
    struct bytes key, value; /* value.data is NULL if there is none */
};

/* Starts as zeroes. It owns all that it points to. */
struct row_schema {
    struct row_node *nodes;
    struct row_leaf *leaves;
    uint32_t *variables; /* the leaves whose cells vary */
    uint32_t node_count, leaf_count, variable_count;
    uint32_t tail_bytes;             /* of the cells after the last of those */
    struct metadata_entry *metadata; /* of the file, such as pandas' or Spark's own schema */
    size_t metadata_count;
};

/*
 * Adds a copy of `node`, whose number is then node_count - 1. `parent` is the last node or one of
 * its ancestors, and is ignored for the root. Fails beyond the limits above.
 */
faro_status row_schema_add(struct row_schema *schema, uint32_t parent, const struct row_node *node);
/*
 * Adds the tree below node `top` of `from` as a column, after a root if there is none yet. Its top
 * is a copy of `model`, which is that node, perhaps with another name or repetition.
 */
faro_status row_schema_add_column(struct row_schema *schema, const struct row_schema *from,
                                  uint32_t top, const struct row_node *model);
/* Adds a column that is one leaf, likewise. */
faro_status row_schema_add_leaf(struct row_schema *schema, const struct row_node *leaf);
faro_status row_schema_add_metadata(struct row_schema *schema, struct bytes key,
                                    struct bytes value);
void row_schema_free(struct row_schema *schema);

/* The child of `parent` with that name, matched as in a header (format/header.h). */
faro_status row_schema_find(const struct row_schema *schema, uint32_t parent, struct bytes name,
                            uint32_t *node);
/* Whether a list's repeated child only wraps the element. In older Parquet files it is the element.
 */
bool row_list_wraps_element(const struct row_node *list);
/* For messages: a node's names from its column down, in quotes: 'user.id'. */
struct short_text row_schema_path(const struct row_schema *schema, uint32_t node);

/* Runs the next statement with `child` as the number of each child of `parent`. */
#define FOR_EACH_CHILD(child, schema, parent)                                                      \
    for (uint32_t child = (parent) + 1; (child) < (schema)->nodes[parent].end;                     \
         (child) = (schema)->nodes[child].end)

#endif
