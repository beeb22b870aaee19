/* Reduces a dataset that is partitioned on the key, with no shuffle. */
#ifndef JOBS_REDUCE_IN_PLACE_H
#define JOBS_REDUCE_IN_PLACE_H

#include "jobs/reduce/pass.h"

faro_status reduce_in_place(struct passes *passes);

#endif
