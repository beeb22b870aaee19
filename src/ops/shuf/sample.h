/*
 * The reading of a shuffle that does not simply keep every record once.
 *
 * Each record is drawn as often as its operand's weight says, and each draw has a key of its own.
 * Draws that cannot reach a limited result are dropped, and the others are copied into runs.
 * docs/specifications.md promises the draws and their splits for good.
 */
#ifndef OPS_SHUF_SAMPLE_H
#define OPS_SHUF_SAMPLE_H

#include "ops/phases.h"
#include "ops/shuf/state.h"

/* For a read phase whose context is the struct shuf. */
batch_fn shuf_sample_batch;
void shuf_sample_save(void *shuf, struct packer *packer);
faro_status shuf_sample_restore(void *shuf, struct unpacker *unpacker);

#endif
