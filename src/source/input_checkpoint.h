/*
 * An input of regular files that is read in rounds, so that another process can go on from where
 * a round ended. All of these are for times when no batch reader is open.
 */
#ifndef SOURCE_INPUT_CHECKPOINT_H
#define SOURCE_INPUT_CHECKPOINT_H

#include "base/pack.h"
#include "source/input.h"
#include "source/source.h"

/* Refuses any operand but a regular file. From now on, one that changes is an error. */
faro_status input_freeze(struct input *input);

/* The next readers stop, as by batch_reader_stop(), after about `stored_bytes` between them. */
void input_pause_after(struct input *input, uint64_t stored_bytes);

/*
 * A mark records how far reading has come: the operands that have ended, and an offset in the rest.
 */
void input_save_mark(const struct input *input, struct packer *packer);
/*
 * Moves an input that has not been read to a mark, and adds what it passes over to the
 * statistics. A compressed file that was under way is decoded again when a reader comes to it.
 */
faro_status input_restore_mark(struct input *input, struct unpacker *unpacker);

/* The counts for warnings and --rejects. They come last in a checkpoint; older ones lack them. */
void input_save_findings(const struct input *input, struct packer *packer);
faro_status input_restore_findings(struct input *input, struct unpacker *unpacker);

/* Opens a source that was restored from a checkpoint, and moves to where it stood. */
faro_status input_reopen_source(const struct input *input, struct worker *worker,
                                struct source *source);

#endif
