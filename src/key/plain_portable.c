/* The plain kernel for any processor. */
#include "key/plain_loops.h"

const struct plain_kernel plain_kernel_portable = {encode_plain, partition_plain};
