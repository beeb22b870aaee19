/*
 * The check of free space before a job of known size starts. It refuses only a job that cannot fit,
 * whatever its records hold; one that merely looks too large gets a warning.
 */
#ifndef JOBS_DISK_SPACE_H
#define JOBS_DISK_SPACE_H

#include "ops/operator.h"

faro_status disk_space_check(const struct operation *operation);

#endif
