/*
 * An input of regular files that is read in rounds, so that another process can go on from where
 * a round ended. All of these are for times when no feed is open.
 */
#ifndef JOBS_INPUT_MARK_H
#define JOBS_INPUT_MARK_H

#include "jobs/input.h"
#include "jobs/pack.h"

/* Refuses any operand but a regular file. From now on, one that changes is an error. */
faro_status input_freeze(struct input *input);

/* The next feeds stop, as by feed_stop(), once they have read about `stored_bytes` between them. */
void input_pause_after(struct input *input, uint64_t stored_bytes);

void input_save_mark(const struct input *input, struct packer *packer);
/*
 * Moves an input that no feed has drawn on to a mark, and adds what it passes over to the
 * statistics. A compressed file that was under way is decoded again when a feed comes to it.
 */
faro_status input_restore_mark(struct input *input, struct unpacker *unpacker);

/* The counts behind warnings and --rejects. They end a checkpoint, and an older one lacks them. */
void input_save_findings(const struct input *input, struct packer *packer);
faro_status input_restore_findings(struct input *input, struct unpacker *unpacker);

#endif
