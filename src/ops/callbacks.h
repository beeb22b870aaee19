/* The caller's comparator and combiner, as the sort kernels call them. */
#ifndef OPS_CALLBACKS_H
#define OPS_CALLBACKS_H

#include "format/framing.h"
#include "spill/runs.h"

struct callbacks {
    faro_compare_fn *compare;
    faro_combine_fn *combine;
    void *context;
    size_t prefix_bytes; /* of each key: ours, compared as bytes and hidden from the caller */
    struct framing framing;
    size_t record_limit_bytes;
};

/* Both point to `callbacks`. */
struct order callbacks_order(struct callbacks *callbacks);
/* An empty set, sorted and folded by them. */
struct runs callbacks_runs(struct callbacks *callbacks, struct job *job);

#endif
