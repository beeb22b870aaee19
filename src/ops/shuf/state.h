/* What a shuffle is asked for, and what its workers share. */
#ifndef OPS_SHUF_STATE_H
#define OPS_SHUF_STATE_H

#include "ops/operator.h"
#include "spill/runs.h"

/* Weights, shares and percentages are whole millionths, so every machine gets the same result. */
#define SHUF_UNIT ((uint64_t)1000000)
#define SHUF_WHOLE_PERCENT (100 * SHUF_UNIT)
#define SHUF_KEY_BYTES sizeof(uint64_t)

/* Keys are tallied by their length in bits and their next few bits, like floating-point numbers. */
#define MANTISSA_BITS 4
#define MAGNITUDES ((64 - MANTISSA_BITS + 1) << MANTISSA_BITS)

struct shuf {
    bool has_percent; /* a limit, beside the sink's */
    uint64_t percent;
    uint64_t shares[SPLITS_MAX]; /* of the sink's splits */
    struct region weights;       /* a uint32_t for each operand, or empty; the operator frees it */

    /* Set by the operator. */
    uint64_t seed;
    const struct sink_options *output;
    const struct key_spec *key; /* if keys choose the splits */
    struct runs runs;
    uint64_t all_shares;

    /* For ops/shuf/sample.h. */
    size_t copy_bytes; /* that a worker collects for a run */
    pthread_mutex_t mutex;
    uint64_t drawn;                      /* records and their copies, dropped or not */
    uint64_t drawn_in_split[SPLITS_MAX]; /* if keys choose the splits */
    uint64_t tally[MAGNITUDES];
};

/* Output `index` of SplitMix64 from `state`. docs/specifications.md promises these bits. */
static inline uint64_t split_mix(uint64_t state, uint64_t index)
{
    uint64_t mixed = state + (index + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

/* Each operand has its own state, whose outputs are its records' keys. */
static inline uint64_t shuf_operand_state(const struct shuf *shuf, uint64_t operand)
{
    return split_mix(split_mix(shuf->seed, 0), operand);
}

#endif
