/* An I/O back end that completes each transfer when the program that links it says so. */
#ifndef TESTS_SUPPORT_WRAP_DEFERRED_H
#define TESTS_SUPPORT_WRAP_DEFERRED_H

#include "io/queue.h"

extern const struct io_backend deferred_backend;
/* Transfers that were completed before one that had been queued earlier. */
extern _Atomic uint64_t deferred_overtakings;

/* The program defines the rest. */
extern const char deferred_name[];
/* Whether the bytes move as a transfer is queued, or only as it is completed. */
extern const bool deferred_moves_at_once;
/* Of the transfers in a queue, that with the least turn is completed next. */
uint64_t deferred_turn(const struct io_op *op);
/* Whether that turn has come. With `wait`, it has on return. */
bool deferred_is_due(uint64_t turn, bool wait);

#endif
