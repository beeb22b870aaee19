/*
 * Every row matches every other, so there is no table, and no match to remember. Workers share out
 * the blocks of the longer side, and read all of the other side for each: a cost that vanishes
 * beside the output.
 */
#include "jobs/join/cross.h"

#include "jobs/join/emit.h"
#include "jobs/join/source.h"

struct cross {
    const struct join *join;
    struct source outer;
    const struct spill *inner;
};

static faro_status cross_blocks(struct emitter *emitter, const struct records *left,
                                const struct records *right)
{
    for (uint32_t i = 0; i < left->count; i++) {
        struct bytes key = records_key(left, i), share = records_value(left, i);
        for (uint32_t k = 0; k < right->count; k++)
            TRY(emit_pair(emitter, key, share, records_value(right, k)));
    }
    return FARO_OK;
}

static faro_status cross_rows(const struct cross *cross, struct emitter *emitter,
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
    struct cross *cross = context;
    struct region buffer = {0};
    struct emitter emitter = {0};
    struct tap tap;
    struct records rows;

    faro_status status = tap_open(&tap, cross->join, &cross->outer, worker, 0);
    if (status == FARO_OK)
        status = emitter_open(&emitter, cross->join, worker, cross->join->memory.port_bytes);
    while (status == FARO_OK && (status = tap_next(&tap, &rows)) == FARO_OK && rows.count)
        status = cross_rows(cross, &emitter, &rows, &buffer);
    tap_close(&tap);
    region_free(&buffer);
    return emitter_close(&emitter, status);
}

faro_status cross_join(const struct join *join, struct pile *piles[2], unsigned workers)
{
    if (!join->pairs && !join->alone[SIDE_LEFT][true])
        return FARO_OK;

    bool right_is_longer =
        piles[SIDE_RIGHT]->spill.block_count > piles[SIDE_LEFT]->spill.block_count;
    enum join_side outer = join->pairs && right_is_longer ? SIDE_RIGHT : SIDE_LEFT;
    struct cross cross = {
        .join = join,
        .outer = {.side = outer, .spill = &piles[outer]->spill},
        .inner = &piles[other_side(outer)]->spill,
    };
    return workers_run(join->engine, workers, cross_worker, &cross);
}
