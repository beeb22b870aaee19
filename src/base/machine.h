/* What this process may use: cores, memory and descriptors, with cgroups v1 and v2 counted. */
#ifndef BASE_MACHINE_H
#define BASE_MACHINE_H

#include "base/bytes.h"

struct machine {
    unsigned cores;        /* by affinity and CPU quota */
    uint64_t memory_bytes; /* the tightest of RAM, the cgroups and the rlimits */
    uint64_t free_bytes;   /* what could be page cache now */
    bool small_cgroup;     /* so small that it fills with dirty pages before the host flushes */
    unsigned descriptors;  /* the soft limit */
};

/* `root` is put before /proc and /sys: "" for the real ones. */
struct machine machine_probe(const char *root);

/* `resource` is an RLIMIT_ constant. UINT64_MAX for none. */
uint64_t machine_soft_limit(int resource);

/* Whether `threads` would cover the allowed cores exactly, with nothing else running there. */
bool machine_is_exclusive(unsigned threads);
/* Binds the calling thread to the `index`th of the cores that it is allowed. */
void machine_pin(unsigned index);

/* Whether code in *_avx2.c files may run. FARO_PORTABLE=1 in the environment says no. */
bool machine_has_avx2(void);

uint64_t machine_now_ns(void);
uint64_t machine_peak_rss_bytes(void);

#endif
