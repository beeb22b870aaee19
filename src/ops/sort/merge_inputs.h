/* Merges sorted inputs. Disorder in one is an error, unless it is raw: GNU sort goes on. */
#ifndef OPS_SORT_MERGE_INPUTS_H
#define OPS_SORT_MERGE_INPUTS_H

#include "ops/sort/settings.h"
#include "sink/sink.h"

faro_status sort_merge_inputs(const struct sort *sort, struct sink *sink);
/* Whether the operands are merged as they are read, rather than read in batches first. */
bool sort_merge_streams(const struct input *input);

#endif
