/*
 * Finds where records end in an input that is cut into chunks at arbitrary bytes.
 *
 * scan_summarize() does the work, on any thread and in any order: it reads a chunk without knowing
 * what came before. scan_advance() then takes the summaries in input order, in next to no time.
 * (Length-prefixed records are the exception: only a walk from the start can find them.)
 *
 * Chunks are under 4 GiB. All bytes given here are followed by SLACK_BYTES readable ones.
 */
#ifndef FORMAT_SCAN_H
#define FORMAT_SCAN_H

#include "format/scan_kernel.h"

/* All that one chunk hands on to the next. Zeroes at the start of a record. */
struct scan_state {
    uint64_t records;       /* whole ones so far; blank lines that the format skips are none */
    uint64_t lines;         /* up to the last cut; in a binary format, the same as `records` */
    uint64_t partial_bytes; /* since the last cut */
    /* Private. */
    uint64_t partial_lines;
    uint32_t length;
    enum quoting quoting;
    bool has_text; /* since the last cut, so that the line is not blank */
    uint8_t last_byte;
};

/* Private: what a chunk holds, for each state that it might start in. */
struct scan_summary {
    uint32_t lines;
    struct scan_outcome from[QUOTING_STATES];
};

void scan_summarize(const struct format *format, struct bytes chunk, struct scan_summary *summary);

/*
 * Moves `state` past `chunk`. The last cut, which is the end of a record or of a blank line, is
 * then `partial_bytes` back. Returns its offset in the chunk, or 0 if it is not after the chunk's
 * start. The bytes between two cuts are whole records, for a record cutter.
 */
size_t scan_advance(const struct format *format, struct bytes chunk,
                    const struct scan_summary *summary, struct scan_state *state);
/* Notes that the input has ended, which is the only sign that FASTA's last record has. */
void scan_finish(const struct format *format, struct scan_state *state);

/* The size of the record (or blank line) that `bytes` start with, or 0 if it is not all there. */
size_t scan_first(const struct format *format, struct bytes bytes);
/* The same, for bytes that run to the end of the input. */
size_t scan_first_of_rest(const struct format *format, struct bytes bytes);

uint64_t scan_count(struct bytes bytes, uint8_t byte);

/*
 * Fails, saying why `partial`, which starts a record and ends the input, is not whole. The fault
 * (in CSV, the opening quote) is *lines below the record's first line.
 */
faro_status scan_refuse_partial(const struct format *format, struct bytes partial, uint64_t *lines);

/* Whether a record that outgrows the limit should be blamed on a quote. */
static inline bool scan_in_quotes(const struct scan_state *state)
{
    return state->quoting >= QUOTING_OPEN;
}

const struct scan_kernel *scan_kernel(void);

/* The kernel's `index`, for every format. In FASTA, the chunk's end ends a record. */
void scan_slice(const struct format *format, const struct row_checks *checks, struct bytes chunk,
                struct scan_slice *slice);

/*
 * Fails if a quote in a CSV record never closes, or closes on a later line in mid-field, which is
 * how a lone quote shows when another follows. That quote is *lines below the record's first line.
 * Also fails for FASTA without a name line.
 */
faro_status scan_check_record(const struct format *format, struct bytes record, uint64_t *lines);

/* Whether what follows the last whole record does no harm: blank lines, too few for lines:N. */
bool scan_is_padding(const struct format *format, struct bytes rest);

#endif
