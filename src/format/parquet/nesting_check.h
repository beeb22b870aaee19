/*
 * The leaves below one list or map each store its shape, and those of a damaged file may disagree.
 * Whoever walks a row's elements relies on their agreeing, so each row is checked as it is made.
 */
#ifndef FORMAT_PARQUET_NESTING_CHECK_H
#define FORMAT_PARQUET_NESTING_CHECK_H

#include "format/row_schema.h"

/* Starts as zeroes. The owner frees `pairs`. */
struct nesting_check {
    const struct row_schema *schema;
    struct leaf_pair *pairs;
    size_t count;
};

faro_status nesting_check_open(struct nesting_check *check, const struct row_schema *schema);
/* `rows` lie end to end. The message names the column. */
faro_status nesting_check_rows(const struct nesting_check *check, struct bytes rows);

#endif
