/* The compare phase: merges the candidates, and chooses the records that are to be printed. */
#ifndef OPS_UNIQ_CHOOSE_H
#define OPS_UNIQ_CHOOSE_H

#include "ops/uniq/marked_runs.h"
#include "ops/uniq/settings.h"

/* Set one of the first two and zero the rest. */
struct chosen {
    struct marks *marks;
    struct runs *copies; /* keyed by position */
    _Atomic uint64_t count;
};

/* With marks, it leaves the runs as they are. With copies, it uses them up. */
faro_status choose_records(const struct uniq *uniq, struct runs *runs, struct chosen *chosen);

#endif
