/* The scan kernel with AVX2 and carry-less multiplication. */
#include "format/scan_kernel.h"

#ifdef __AVX2__
#include "format/scan_loops.h"

const struct scan_kernel scan_kernel_avx2 = {count_bytes, tally, index_slice};
#endif
