/* Checks that a sequential input is in order and, if the sort is unique, that no key repeats. */
#ifndef OPS_SORT_CHECK_H
#define OPS_SORT_CHECK_H

#include "ops/sort/settings.h"

faro_status sort_check(const struct sort *sort);

#endif
