#include "api/builder.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "api/shape.h"
#include "api/sized.h"

/* The tree's keys are the numbers themselves, never dereferenced. */
static void *claim_of(uint32_t map)
{
    return (void *)(uintptr_t)map; /* NOLINT(performance-no-int-to-ptr) */
}

static int compare_claims(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void forget_claim(void *claim)
{
    (void)claim;
}

static bool is_claimed(const struct faro_builder *builder, uint32_t map)
{
    return tfind(claim_of(map), &builder->claims, compare_claims) != NULL;
}

faro_status faro_builder_open(faro_engine *engine, const faro_builder_options *given,
                              const faro_writer_options *maps, faro_builder **opened)
{
    faro_builder_options options;
    faro_writer_options shape;
    *opened = NULL;
    TRY(sized_read(&options, sizeof options, given));
    TRY(shape_read(&shape, maps));
    if (!options.dirs || !options.dir_count || options.dir_count > MANIFEST_DIRS_MAX)
        return fail(FARO_E_ARGUMENT, "a dataset takes from 1 to %d `dirs`", MANIFEST_DIRS_MAX);

    struct faro_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return fail_memory();
    struct dataset_target target = {options.dirs, options.dir_count, .force = options.replace,
                                    .sync = options.sync};
    faro_status status = dataset_builder_open(engine, &target, &builder->files);
    if (status) {
        free(builder);
        return status;
    }
    builder->schema = shape_schema(&shape);
    pthread_mutex_init(&builder->mutex, NULL);
    *opened = builder;
    return FARO_OK;
}

void faro_builder_close(faro_builder *builder)
{
    if (!builder)
        return;
    dataset_builder_close(builder->files);
    tdestroy(builder->claims, forget_claim);
    pthread_mutex_destroy(&builder->mutex);
    free(builder);
}

static faro_status check_unsealed(const struct faro_builder *builder)
{
    return builder->sealed ? fail(FARO_E_ARGUMENT, "the builder has already been told to publish")
                           : FARO_OK;
}

static faro_status claim(struct faro_builder *builder, uint32_t map)
{
    TRY(check_unsealed(builder));
    if (is_claimed(builder, map))
        return fail(FARO_E_ARGUMENT, "another writer has taken map %u", map);
    if (!tsearch(claim_of(map), &builder->claims, compare_claims))
        return fail_memory();
    builder->under_way++;
    return FARO_OK;
}

faro_status builder_claim(struct faro_builder *builder, uint32_t map, const struct schema *schema)
{
    TRY(shape_match(schema, &builder->schema));
    pthread_mutex_lock(&builder->mutex);
    faro_status status = claim(builder, map);
    pthread_mutex_unlock(&builder->mutex);
    return status;
}

void builder_resolve(struct faro_builder *builder, uint32_t map, bool committed)
{
    pthread_mutex_lock(&builder->mutex);
    builder->under_way--;
    if (committed)
        builder->committed++;
    else
        tdelete(claim_of(map), &builder->claims, compare_claims);
    pthread_mutex_unlock(&builder->mutex);
}

static faro_status publish(struct faro_builder *builder, uint32_t map_count)
{
    TRY(check_unsealed(builder));
    if (builder->under_way)
        return fail(FARO_E_ARGUMENT, "a writer is still committing");
    for (uint32_t map = 0; map < map_count; map++)
        if (!is_claimed(builder, map))
            return fail(FARO_E_ARGUMENT, "map %u has not been committed", map);
    if (builder->committed != map_count)
        return fail(FARO_E_ARGUMENT, "%" PRIu64 " maps were committed, not %u", builder->committed,
                    map_count);
    builder->sealed = true;
    return dataset_builder_commit(builder->files, &builder->schema);
}

faro_status faro_builder_publish(faro_builder *builder, uint32_t map_count)
{
    pthread_mutex_lock(&builder->mutex);
    faro_status status = publish(builder, map_count);
    pthread_mutex_unlock(&builder->mutex);
    return status;
}
