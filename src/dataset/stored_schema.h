/* The schema of typed rows in map outputs, which a manifest holds as Arrow's (docs/formats.md). */
#ifndef DATASET_STORED_SCHEMA_H
#define DATASET_STORED_SCHEMA_H

#include "base/memory.h"
#include "format/parquet/nesting_check.h"

/* Their "format" in a manifest. Releases that do not know it refuse the dataset. */
#define STORED_ROWS_FORMAT "arrow-rows"

struct json_t;

/* It never changes, so threads may share it. */
struct stored_schema {
    struct row_schema rows;
    struct nesting_check nesting;
    _Atomic unsigned holders;
};

/* Of a schema that came from Arrow. NULL if memory runs out. */
struct json_t *stored_schema_to_json(const struct row_schema *rows);
/* Trusts nothing in `json`. Drop *schema after a failure too. */
faro_status stored_schema_from_json(const struct json_t *json, struct budget *budget,
                                    struct stored_schema **schema);

struct stored_schema *stored_schema_hold(struct stored_schema *schema);
/* Takes NULL. */
void stored_schema_drop(struct stored_schema *schema);

/* Must pass before anything looks into rows. It passes over a last one that is not whole. */
faro_status stored_rows_check(const struct stored_schema *schema, struct bytes rows);

#endif
