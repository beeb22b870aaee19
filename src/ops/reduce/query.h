/* What a reduce job is asked for, bound to its input: columns, aggregates and the rows' shape. */
#ifndef OPS_REDUCE_QUERY_H
#define OPS_REDUCE_QUERY_H

#include "format/row_schema.h"
#include "ops/reduce/quantile.h"
#include "source/input.h"

/* Of a key's columns and the aggregates together. */
#define QUERY_COLUMNS_MAX COLUMNS_MAX

enum function {
    FUNCTION_COUNT,
    FUNCTION_SUM,
    FUNCTION_MEAN,
    FUNCTION_STDDEV,
    FUNCTION_MEDIAN,
    FUNCTION_QUANTILE,
    FUNCTION_MIN,
    FUNCTION_MAX,
    FUNCTION_FIRST,
    FUNCTION_LAST,
    FUNCTION_COUNT_DISTINCT,
    /* Internal: for a key column that cannot be decoded, the spelling that is least as bytes. */
    FUNCTION_SPELLING,
};

struct aggregate_request {
    enum function function;
    const char *columns;      /* COL[:FLAGS],... or NULL for a count */
    struct fraction fraction; /* of a quantile */
};

struct query_request {
    const char *by;
    struct aggregate_request aggregates[QUERY_COLUMNS_MAX];
    size_t count;
    bool sorted;
};

/* What an aggregate keeps in a group's state (ops/reduce/aggregates.h). */
enum item_kind {
    ITEM_SUM,       /* struct sum */
    ITEM_MOMENTS,   /* struct moments */
    ITEM_FLOAT_SUM, /* struct float_sum */
    ITEM_NUMBER,    /* struct number: the least or the greatest */
    ITEM_TEXT,      /* struct text: likewise, as bytes */
    ITEM_COUNT,     /* uint64_t, at the start of the state */
    /* No partial has these. They are found from all of a group's tallies (ops/reduce/tally.h). */
    ITEM_DISTINCT, /* uint64_t */
    ITEM_QUANTILE, /* struct quantile */
};

struct function_traits {
    const char *option;
    const char *heading; /* before its column's name */
    enum item_kind item; /* for a column of text, with no flag */
    int direction;
};

extern const struct function_traits function_traits[];

/* What an ITEM_TEXT is chosen by. */
enum text_order {
    BY_ITSELF,
    BY_KEY,      /* the aggregate's */
    BY_POSITION, /* of its record */
};

struct aggregate {
    enum function function;
    enum item_kind item;
    int direction; /* 1 keeps the greatest, and -1 the least */
    enum text_order order;
    struct key_spec *key; /* of its column, for BY_KEY and ITEM_DISTINCT */
    struct fraction fraction;
    bool of_floats;  /* its column is a typed row's, of binary floating point */
    bool skips_na;   /* its key is of a number or a time */
    unsigned series; /* of its tallies, from 1 */
    size_t column;   /* in the query's `columns` */
    size_t place;    /* among a row's columns */
    size_t offset;   /* in a state */
};

enum grouping {
    GROUPING_TOTAL,   /* one group, with an empty key */
    GROUPING_RECORD,  /* by the whole record */
    GROUPING_DECODED, /* by columns whose text the key gives back */
    GROUPING_SPELLED, /* by columns that have a FUNCTION_SPELLING each, before other aggregates */
    GROUPING_CELLS, /* of typed rows, in no order: the key is the first cells of the group's row */
};

/* Never changes once it is open, so threads may share it. */
struct query {
    const struct input *input;
    struct format row_format; /* the input's, or lines where that has no place for a number */
    enum grouping grouping;
    struct columns columns; /* the key's come first */
    size_t key_columns;
    struct aggregate aggregates[QUERY_COLUMNS_MAX];
    size_t aggregate_count;
    /* For each series, the first aggregate that is found from it. Series 0 has none. */
    const struct aggregate *series[1 + QUERY_COLUMNS_MAX];
    unsigned series_count;
    bool counts;
    bool has_items;                 /* a partial has more than a count */
    bool keys_suffice;              /* no column needs to be picked from a record */
    size_t state_bytes;             /* without the items that tallies give, which follow */
    char *names[QUERY_COLUMNS_MAX]; /* of a row's columns */
    size_t name_count;

    /* Of typed rows. A whole record is one column, whose node is the root. */
    struct row_schema schema;
    uint32_t nodes[QUERY_COLUMNS_MAX];
};

static inline bool query_is_typed(const struct query *query)
{
    return query->row_format.kind == FORMAT_TYPED;
}

/* Whether it holds one value, or none: it is no struct, list or map. */
static inline bool node_is_plain(const struct row_node *node)
{
    return node->kind == NODE_LEAF && !node->max_repetition;
}

/* The node of one of its `columns`, in a typed input's schema. */
static inline const struct row_node *query_input_node(const struct query *query, size_t column)
{
    return &query->input->format.schema->nodes[query->columns.at[column].index];
}

/* The option that asks for it, for messages. */
struct short_text function_option(enum function function);

#endif
