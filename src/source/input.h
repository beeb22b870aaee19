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

#include <sys/stat.h>

#include "base/text_list.h"
#include "dataset/dataset.h"
#include "format/format.h"
#include "key/key.h"
#include "source/operand_list.h"

#define INPUT_SIZE_UNKNOWN UINT64_MAX

enum input_header {
    INPUT_HEADER_BY_FORMAT,
    INPUT_HEADER_PRESENT,
    INPUT_HEADER_ABSENT,
};

/* All zeroes asks for the defaults. The strings stay the caller's, until input_close(). */
struct input_options {
    const char *format; /* as for --format; default: by the name, or the dataset's own */
    const char *by;
    bool separator_given;
    uint8_t separator;
    bool zero_terminated;
    enum input_header header;

    /* As the options of the same names. */
    struct text_list comments, nulls;
    bool all_comments;
    uint64_t skip_lines;
    const char *escape, *encoding, *number_format, *rejects;
    /* This input's rejects go after another's, which must be finished first. */
    bool rejects_follow;
    const char *output; /* optional: the name or suffix of the job's, which hints at the format */

    /* Further column lists that the job will bind. Like `by`, a name in one implies a header. */
    const char *const *columns;
    size_t column_count;

    /* As GNU sort reads: lines whatever the name, with CRs and byte-order marks as data. */
    bool raw;
    /* Operands are read one after another, and batches carry a `serial`. */
    bool sequential;
    bool prefers_sequential; /* the same, unless several operands could be decompressed at once */
};

/* Whether any option says more about the records than GNU sort can be told. */
bool input_options_describe_records(const struct input_options *options);

/* For jobs to read. Nothing but `first` changes between input_open() and input_close(). */
struct input {
    struct job *job;
    struct format format;
    struct bytes preamble; /* what an output starts with: byte-order mark, comments and header */
    struct bytes header;   /* the record of column names, which ends `preamble`, or empty */
    struct bytes first;    /* the first record, if any and not raw; reading drops one over 1 MiB */
    struct key_spec *key;  /* from `by`, or the whole record; NULL when raw */
    size_t operand_count;  /* with each directory's files in its place */
    bool sequential;       /* as in the options */
    bool is_empty;         /* not even a header: any column's name will do */
    bool is_filtered;      /* has records taken out, which only batch readers can do */
    const char *name;      /* of the operand that determined the above, for messages */
    const struct dataset *dataset; /* if that is the only operand, and is not filtered */

    uint64_t size_bytes;   /* of the records, or a little more; or INPUT_SIZE_UNKNOWN */
    uint64_t stored_bytes; /* before decoding: what reading adds to the progress; 0 if unknown */
    bool rewindable;       /* no operand is a pipe */

    struct input_state *state; /* private */
};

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

/* Puts an operand's name and a line before the present message. */
faro_status input_blame(const struct input *input, size_t operand, uint64_t line,
                        faro_status status);
/* Whether lines that are no records may be any part of it. */
bool input_may_drop_lines(const struct input *input);

/* Binds another column list, spelled as for --by. The caller frees *key. */
faro_status input_bind(const struct input *input, const char *columns, struct key_spec **key);

/* The rest are for times when no batch reader is open. */

/* Whether every record has been given out, rather than the readers having been stopped. */
bool input_ended(const struct input *input);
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
/* Fails, saying that no record has a JSON path, and which may have been meant. */
faro_status input_refuse_member(const struct input *input, const char *path);

/* Whether an operand is the file that `file` describes; true if that cannot be ruled out. */
bool input_reads(const struct input *input, const struct stat *file);

#endif
