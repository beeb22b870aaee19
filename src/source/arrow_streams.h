/*
 * Private to the input and its readers: how workers share the rows of Arrow streams.
 *
 * One worker at a time fetches batches, and claims about a chunk of their rows: part of a large
 * batch, or many small ones. It then converts them while the next worker claims. A batch is
 * released when its last row has been converted, and a stream when it ends.
 */
#ifndef SOURCE_ARROW_STREAMS_H
#define SOURCE_ARROW_STREAMS_H

#include "source/input_state.h"
#include "source/operand_list.h"

/* Adds an origin to an input that has only streams, or refuses it. Sets state->streams. */
faro_status arrow_streams_add(struct input *input, const struct operand_origin *origin);
/* Call it after adding the last. It fetches a batch now if there is an ordered dictionary. */
faro_status arrow_streams_open(struct input *input);
/* Takes NULL. The streams themselves stay their owner's. */
void arrow_streams_close(struct arrow_streams *streams);

#endif
