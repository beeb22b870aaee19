/* Joins two sides that have only one key between them, however large they are, in two blocks. */
#ifndef OPS_JOIN_CROSS_JOIN_H
#define OPS_JOIN_CROSS_JOIN_H

#include "ops/join/spilled_rows.h"
#include "ops/join/state.h"

/* Neither side is empty. */
faro_status cross_join(const struct join *join, struct spilled_rows *spilled[2], unsigned workers);

#endif
