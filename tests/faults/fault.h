/*
 * What the sweep (sweep.c) and the faulty build of the command (rig/) say to each other.
 *
 * The sweep sets FARO_FAULT to "KIND NTH LASTING". When main() has returned, the rig writes a
 * struct fault_report to FAULT_REPORT_FD.
 */
#ifndef TESTS_FAULTS_FAULT_H
#define TESTS_FAULTS_FAULT_H

#include <stdbool.h>
#include <stdint.h>

#define FAULT_REPORT_FD 3

enum fault_kind {
    FAULT_MEMORY, /* an allocation, a mapping or a thread is refused */
    FAULT_ENOSPC,
    FAULT_EIO,
    FAULT_EMFILE,
    FAULT_EINTR,
    FAULT_EAGAIN,
    FAULT_SHORT,
    FAULT_FLIP, /* one bit of a spill or a map output comes back wrong */
    FAULT_KINDS,
};

struct fault_report {
    uint64_t chances[FAULT_KINDS]; /* how many calls could have suffered each kind */
    char call[32];                 /* the first that was made to fail, if any was */
    uint64_t spill_reads, overtakings;
    /* What main() left behind. */
    int64_t allocations, mapped_bytes, descriptors, threads;
};

#endif
