/* What a reduce job is asked for, bound to its input: columns, aggregates and the rows' shape. */
#ifndef OPS_REDUCE_QUERY_H
#define OPS_REDUCE_QUERY_H

#include "source/input.h"

/* Of a key's columns and the aggregates together. */
#define QUERY_COLUMNS_MAX COLUMNS_MAX

enum function {
    FUNCTION_COUNT,
    FUNCTION_SUM,
    FUNCTION_MEAN,
    FUNCTION_MIN,
    FUNCTION_MAX,
    /* The rest are never requested by name. */
    FUNCTION_MIN_TEXT,
    FUNCTION_MAX_TEXT,
    FUNCTION_SPELLING, /* of a key's column that cannot be decoded: the least, as bytes */
};

struct aggregate_request {
    enum function function;
    const char *columns; /* COL[:s],... or NULL for a count */
};

struct aggregate {
    enum function function;
    size_t column; /* in the query's `columns` */
    size_t offset; /* in a state */
};

/* The item of a text aggregate. Empty stands for no value. */
struct text {
    const uint8_t *data;
    uint32_t size;
    uint32_t capacity; /* 0 unless `data` is a table's */
};

enum grouping {
    GROUPING_TOTAL,   /* one group, with an empty key */
    GROUPING_RECORD,  /* by the whole record */
    GROUPING_DECODED, /* by columns whose text the key gives back */
    GROUPING_SPELLED, /* by columns that have a FUNCTION_SPELLING each, before other aggregates */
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
    bool counts;
    bool keys_suffice; /* no column needs to be picked from a record */
    size_t state_bytes;
    char *names[QUERY_COLUMNS_MAX]; /* of a row's columns */
    size_t name_count;
};

/* Close it even after a failure. */
faro_status query_open(struct query *query, const struct input *input, const char *by,
                       const struct aggregate_request *requests, size_t request_count);
void query_close(struct query *query);

/* The option that asks for it, for messages. */
struct short_text function_option(enum function function);

#endif
