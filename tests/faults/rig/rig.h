/* build/faro-faults is the command's own objects, linked so that their calls come here first. */
#ifndef TESTS_FAULTS_RIG_H
#define TESTS_FAULTS_RIG_H

#include <stddef.h>

#include "faults/fault.h"
#include "support/wrap/blocks.h"
#include "support/wrap/deferred.h"
#include "support/wrap/wrap.h"

/* For a call that either gives `failure` or is left alone. */
#define FALLIBLE(type, name, kinds, failure, parameters, arguments)                                \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        return fault_strikes(#name, kinds) ? (failure) : real_##name arguments;                    \
    }

/* Sets of the kinds that a call may suffer. */
#define MAY(kind) (1U << FAULT_##kind)
/* A lasting fault spares the call unless it is the first: nobody can tidy up without it. */
#define ONLY_ONCE (1U << FAULT_KINDS)

extern enum fault_kind fault_kind;

/* Counts a chance for each of `kinds`. If the fault is due, sets errno and returns true. */
bool fault_strikes(const char *call, unsigned kinds);
/* Differs from run to run and from call to call, and is the same when a run is repeated. */
uint64_t fault_random(void);

extern _Atomic int64_t live_mapped_bytes, live_threads;
extern _Atomic uint64_t spill_reads;

void watch_library_allocations(void);
/* `faro-faults library SCENE...`: a user of faro.h, which reports as the command does. */
int library_main(char **words);

#endif
