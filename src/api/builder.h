/*
 * The public builder. It keeps the roll of map numbers, so that a map that was committed twice, or
 * never, stops the dataset from appearing.
 */
#ifndef API_BUILDER_H
#define API_BUILDER_H

#include <pthread.h>

#include "shuffle/dataset_builder.h"

struct faro_builder {
    struct dataset_builder *files;
    struct schema schema;

    pthread_mutex_t mutex;
    void *claims; /* a tsearch() tree of the numbers that are committed or under way */
    uint32_t under_way;
    uint64_t committed;
    bool sealed; /* publishing has been tried */
};

/* Reserves a number for a map with that schema, until builder_resolve() keeps or frees it. */
faro_status builder_claim(struct faro_builder *builder, uint32_t map, const struct schema *schema);
void builder_resolve(struct faro_builder *builder, uint32_t map, bool committed);

#endif
