/* The plain kernel with AVX2. */
#include "key/plain_keys.h"

#ifdef __AVX2__
#include "key/plain_loops.h"

const struct plain_kernel plain_kernel_avx2 = {encode_plain, partition_plain};
#endif
