/* The scan kernel with AVX2 and carry-less multiplication. */
#include "record/scan_kernel.h"

#ifdef __AVX2__
#include "record/scan_loops.h"

const struct scan_kernel scan_kernel_avx2 = {count_bytes, tally, index_slice};
#endif
