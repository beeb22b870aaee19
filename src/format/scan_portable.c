/* The scan kernel for any processor. */
#include "format/scan_loops.h"

const struct scan_kernel scan_kernel_portable = {count_bytes, tally, index_slice};
