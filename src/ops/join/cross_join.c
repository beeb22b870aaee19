/*
 * Every row matches every other, so there is no table, and no match to remember. Workers share out
 * the blocks of the longer side, and read all of the other side for each: a cost that vanishes
 * beside the output.
 */
#include "ops/join/cross_join.h"

#include "ops/join/emit.h"
#include "ops/join/row_reader.h"

struct cross_join {
    const struct join *join;
    struct row_source outer;
    const struct spill *inner;
};

static faro_status cross_blocks(struct emitter *emitter, const struct records *left,
                                const struct records *right)
{
    for (uint32_t i = 0; i < left->count; i++)
        TRY(emit_all_pairs(emitter, records_key(left, i), records_value(left, i), right));
    return FARO_OK;
}

static faro_status cross_rows(const struct cross_join *cross, struct emitter *emitter,
                              const struct records *outer, struct region *buffer)
{
    if (!cross->join->pairs)
        return emit_all_alone(emitter, SIDE_LEFT, outer);
    for (size_t block = 0; block < cross->inner->block_count; block++) {
        struct records inner;
        TRY(worker_check(emitter->worker));
        TRY(spill_load(emitter->worker, cross->inner, block, buffer, &inner));
        TRY(cross->outer.side == SIDE_LEFT ? cross_blocks(emitter, outer, &inner)
                                           : cross_blocks(emitter, &inner, outer));
    }
    return FARO_OK;
}

static faro_status cross_worker(struct worker *worker, void *context)
{
    struct cross_join *cross = context;
    struct region buffer = {0};
    struct emitter emitter = {0};
    struct row_reader reader;
    struct records rows;

    faro_status status = row_reader_open(&reader, cross->join, &cross->outer, worker, 0);
    if (status == FARO_OK)
        status = emitter_open(&emitter, cross->join, worker);
    while (status == FARO_OK && (status = row_reader_next(&reader, &rows)) == FARO_OK && rows.count)
        status = cross_rows(cross, &emitter, &rows, &buffer);
    row_reader_close(&reader);
    region_free(&buffer);
    return emitter_close(&emitter, status);
}

faro_status cross_join(const struct join *join, struct spilled_rows *spilled[2], unsigned workers)
{
    if (!join->pairs && !join->alone[SIDE_LEFT][true])
        return FARO_OK;

    bool right_is_longer =
        spilled[SIDE_RIGHT]->spill.block_count > spilled[SIDE_LEFT]->spill.block_count;
    enum join_side outer = join->pairs && right_is_longer ? SIDE_RIGHT : SIDE_LEFT;
    struct cross_join cross = {
        .join = join,
        .outer = {.side = outer, .spill = &spilled[outer]->spill},
        .inner = &spilled[other_side(outer)]->spill,
    };
    return workers_run(join->job, workers, cross_worker, &cross);
}
