/*
 * A job's input: files, "-", pipes, compressed files, directories and datasets, taken as one
 * series of records.
 *
 * Opening determines the format, the preamble and the key, from the first operand that is not
 * empty. The others are opened when their turn comes and closed when they end. Workers take the
 * records through batch readers (source/batch_reader.h).
 *
 *     input_open();
 *     once or, with input_rewind(), several times: a batch reader in each worker;
 *     input_finish(); input_close()
 */
#ifndef SOURCE_INPUT_H
#define SOURCE_INPUT_H

#include "source/input_info.h"
#include "source/operand_list.h"

/* Whether any option says more about the records than GNU sort can be told. */
bool input_options_describe_records(const struct input_options *options);

/* There is at least one operand. They stay the caller's, until input_close(). */
faro_status input_open(struct job *job, const struct operand_list *operands,
                       const struct input_options *options, struct input **input);
/* After every batch_reader_close(). Takes NULL. */
void input_close(struct input *input);

/*
 * Opens the partitions from `begin` up to `end` of whole->dataset as an input of their own, with
 * the format and key of `whole`, which must outlast it. Safe from any thread, so each worker of a
 * team may read a range by itself. It takes any number of batch readers, like any input.
 */
faro_status input_open_partitions(const struct input *whole, uint32_t begin, uint32_t end,
                                  struct input **input);

/* The caller frees *name. */
faro_status input_operand_name(const struct input *input, size_t index, char **name);

/* Whether some of its lines may be dropped, so that its size says little about its records. */
bool input_may_drop_lines(const struct input *input);

/* Binds another column list, spelled as for --by. The caller frees *key. */
faro_status input_bind(const struct input *input, const char *columns, struct key_spec **key);

/* The rest are for times when no batch reader is open. */

/* Whether every record has been given out, rather than the readers having been stopped. */
bool input_ended(const struct input *input);
/* The first operand from `from` on that may give more records. */
uint64_t input_first_open(const struct input *input, uint64_t from);
/* How many records this pass has given out. */
uint64_t input_records(const struct input *input);
/*
 * Starts a rewindable input again. A file that has changed since is an error. Records that are
 * read twice count once in the statistics.
 */
faro_status input_rewind(struct input *input);

/*
 * Call it when all has been read, and before the output is published. Fails if no record had a
 * key's member. Else it warns of doubtful records and completes --rejects, the first time.
 */
faro_status input_finish(const struct input *input);

#endif
