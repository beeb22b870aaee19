/*
 * Counts the doubtful records of an input, such as rows wider than the header, and warns of them
 * at its end. Counts are summed and the earliest line is kept, so the warnings do not depend on
 * which worker read what.
 */
#ifndef SOURCE_FINDINGS_H
#define SOURCE_FINDINGS_H

#include "base/pack.h"
#include "key/record_cutter.h"
#include "source/input_state.h"

/* Each adds the counts that it is given, and clears them. Any thread may call these. */
faro_status findings_add_rows(const struct input *input, size_t operand, enum row_fault fault,
                              struct row_tally *tally);
faro_status findings_add_keys(const struct input *input, size_t operand, const struct key_spec *key,
                              struct key_buffer *buffer);
faro_status findings_add_batch(const struct input *input, size_t operand, uint32_t records,
                               struct record_cutter *cutter);

/* Fails if no record had a key's member, and else warns. */
faro_status findings_report(const struct input *input);
/* Fails, saying that no record has a JSON path, and which may have been meant. */
faro_status input_refuse_member(const struct input *input, const char *path);

void findings_save(const struct findings *findings, struct packer *packer);
faro_status findings_restore(const struct input *input, struct unpacker *unpacker);

#endif
