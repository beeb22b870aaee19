/* What a job has done so far. Workers add to the counters once a batch, never once a record. */
#ifndef BASE_STATS_H
#define BASE_STATS_H

#include <stdatomic.h>

#include "base/status.h"

#define STATS_PHASES 16
#define STATS_NOTES 16

struct stats_phase {
    const char *name;
    uint64_t elapsed_ns;
};

/* Decisions that a job has made, as text for --explain and --stats. */
struct notes {
    struct note {
        const char *name;
        char text[160];
    } list[STATS_NOTES];
    unsigned count;
};

struct stats {
    _Atomic uint64_t records_in, records_out, records_rejected;
    _Atomic uint64_t bytes_in, bytes_out; /* before decoding and after encoding */
    _Atomic uint64_t spills;              /* runs with bytes on a disk */
    _Atomic uint64_t spill_bytes;
    _Atomic uint64_t merge_passes;
    _Atomic uint64_t resumed_records, resumed_bytes; /* of input that --resume did not read again */

    /* Progress, for any thread to read. Reading input and merging add to `done_bytes`. */
    const char *_Atomic phase;
    _Atomic uint64_t done_bytes;
    _Atomic uint64_t total_bytes; /* 0 when unknown */

    /* The rest belongs to the thread that runs the job. */
    uint64_t phase_began_ns;
    struct stats_phase phases[STATS_PHASES];
    unsigned phase_count;
    struct notes notes;
};

/* Ends the present phase and begins `name`, a literal, or none for NULL. Equal names add up. */
void stats_phase(struct stats *stats, const char *name, uint64_t total_bytes);
/* Records a decision under `name`, a literal, in place of an earlier one. */
void notes_set(struct notes *notes, const char *name, const char *format, ...) PRINTF_LIKE(3);

#endif
