/* Streams each operand of an input as a sorted run (spill/runs.h), to merge them. */
#ifndef SOURCE_INPUT_RUNS_H
#define SOURCE_INPUT_RUNS_H

#include "source/input.h"
#include "spill/runs.h"

struct input_runs;

/* Each operand has its state in memory, so an input of more is read through batch readers. */
#define INPUT_RUNS_MAX FAN_IN_MAX

/* In place of batch readers, for an input that is not filtered. `key` may be NULL, for no keys. */
faro_status input_runs_open(struct input *input, const struct key_spec *key,
                            struct input_runs **runs);
/* After the merge has closed. Takes NULL. */
void input_runs_close(struct input_runs *runs);

/* As a run_read_fn. The file is open from the first read to the last. No order is checked. */
faro_status input_runs_read(struct input_runs *runs, size_t operand, struct worker *worker,
                            struct region *buffer, struct records *records);
/* How many runs may be open at once. They take up to a quarter of work_bytes. */
unsigned input_runs_max_open(const struct input_runs *runs);

/* Puts the name and line of one of the operand's last records before the present message. */
faro_status input_runs_blame(const struct input_runs *runs, size_t operand, uint32_t ordinal,
                             faro_status status);

/* A read that meets a long record blocks other such reads, until its thread calls this. */
void input_runs_return_reserve(struct input_runs *runs, size_t operand);

#endif
