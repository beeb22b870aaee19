/* What all the files of one result have in common. It is made once, and may then be shared. */
#ifndef FORMAT_PARQUET_WRITE_PLAN_H
#define FORMAT_PARQUET_WRITE_PLAN_H

#include "base/pack.h"
#include "codec/page.h"
#include "format/columns.h"
#include "format/parquet/constants.h"
#include "format/parquet/statistics.h"
#include "format/row_schema.h"

/* A leaf that is written. */
struct written_column {
    uint32_t leaf;
    enum physical_type physical;
    enum value_order order;
};

struct sorting_column {
    uint32_t column;
    bool descends; /* and then has its nulls last */
};

/* Set the first group and zero the rest. */
struct write_plan {
    const struct row_schema *schema;
    enum page_codec codec;
    int level;
    size_t page_bytes; /* of values, before compression; the most for a dictionary too */

    struct written_column *columns;
    uint32_t column_count;
    struct packer elements; /* the footer's SchemaElements, back to back */
    uint32_t element_count;
    struct packer metadata; /* likewise its KeyValues */
    uint32_t metadata_count;
    struct sorting_column sorting[COLUMNS_MAX];
    unsigned sorting_count;
};

/* The columns that `omitted` names are left out of the files. */
faro_status write_plan_open(struct write_plan *plan, struct budget *budget,
                            const struct bytes *omitted, size_t omitted_count);
/* Also after a failure. */
void write_plan_close(struct write_plan *plan);

#endif
