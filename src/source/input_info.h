/* What is asked of an input (source/input.h), and what opening it has found out. */
#ifndef SOURCE_INPUT_INFO_H
#define SOURCE_INPUT_INFO_H

#include "base/text_list.h"
#include "codec/page.h"
#include "dataset/dataset.h"
#include "key/key.h"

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
    const char *select; /* the columns that the job keeps, if they are the input's */
    bool separator_given;
    uint8_t separator;
    bool zero_terminated;
    enum input_header header;

    /* As the options of the same names. */
    struct text_list comments, nulls;
    bool all_comments;
    uint64_t skip_lines;
    const char *escape, *encoding, *number_format, *rejects;
    struct key_rules *rules; /* optional, and loaded */
    /* This input's rejects go after another's, which must be finished first. */
    bool rejects_follow;
    const char *output; /* optional: the name or suffix of the job's, which hints at the format */

    /* Further column lists that the job will bind. Like `by`, a name in one implies a header. */
    const char *const *columns;
    size_t column_count;
    /*
     * The job reads no columns but those of `by`, `select` and `columns`. Parquet's others are then
     * left out of the rows. Each stays in the schema as a struct without fields, so names and
     * numbers mean what they do in the file. A path into a struct keeps that whole column.
     */
    bool reads_only_columns;
    /* The options also apply to another input, so Parquet ignores those that are for text. */
    bool are_shared;

    /*
     * Read as GNU sort does: lines whatever the name, with CRs and byte-order marks as data.
     * Parquet is still recognized, and `format` then says so.
     */
    bool raw;
    /* With `raw`, as Hadoop reads: directories are listed, and text is decoded and has no mark. */
    bool as_hadoop;
    /* Operands are read one after another, and batches carry a `serial`. */
    bool sequential;
    bool prefers_sequential; /* the same, unless several operands could be decompressed at once */
};

/* For jobs to read. Nothing but `first` changes between input_open() and input_close(). */
struct input {
    struct job *job;
    struct format format;
    struct bytes preamble; /* what an output starts with: byte-order mark, comments and header */
    struct bytes header;   /* the record of column names, which ends `preamble`, or empty */
    struct bytes first;    /* the first record, if any and not raw; reading drops one over 1 MiB */
    struct key_spec *key;  /* from `by`, or the whole record; NULL when raw */
    struct key_rules *rules; /* as in the options, for every key that the job binds */
    size_t operand_count;    /* with each directory's files in its place */
    bool sequential;         /* as in the options */
    bool is_empty;           /* not even a header: any column's name will do */
    bool is_arrow;           /* its typed rows are from Arrow streams, or from datasets of those */
    bool is_filtered;        /* has records taken out, which only batch readers can do */
    const char *name;        /* of the operand that determined the above, for messages */
    const struct dataset *dataset; /* if that is the only operand, and is not filtered */

    /*
     * Of Parquet: the first file's. Columns that folders stand for have no annotation. `first` is
     * also empty if it is long, or if the pages of all columns do not fit in memory together.
     */
    enum page_codec page_codec;

    uint64_t
        size_bytes; /* of the records, or a little more (Parquet: about); or INPUT_SIZE_UNKNOWN */
    uint64_t stored_bytes; /* before decoding: what reading adds to the progress; 0 if unknown */
    bool rewindable;       /* no operand is a pipe */

    struct input_state *state; /* private */
};

/* For messages and plans. */
static inline struct short_text input_format_name(const struct input *input)
{
    return input->is_arrow ? (struct short_text){"arrow"} : format_name(&input->format);
}

/* What a reader of the input wants of each record (source/batch_reader.h). */
struct batch_options {
    const struct key_spec *key; /* usually input->key; NULL leaves the batches without keys */
    size_t extra_bytes;         /* what the caller spends on each record, out of the same memory */
    /* Optional, for --rejects: fails for a record as the caller would, were it given. */
    faro_status (*check)(void *context, struct bytes record, struct key_buffer *keys);
    void *context;
    bool spans_operands; /* a batch may have several parts */
};

/* The records of a batch that are from one operand: the ordinals from `begin` up to `end`. */
struct batch_part {
    struct position position; /* of the first */
    uint32_t begin, end;
    uint64_t line_offset; /* private: added to the cutter's line, gives the operand's */
};

#endif
