/*
 * A sink takes a job's results. Workers write to it through sink/sink_writer.h, so an operator need
 * not know which kind it is:
 *
 *     file_sink       one file, pipe or descriptor
 *     files_sink      a dataset of plain files: partitions, shards or Hive folders
 *     dataset_sink    a dataset of map outputs, which only partitioning writes
 *     parquet_sink    typed rows, encoded into the file or plain files of one of the first two
 *     iterator_sink   the library's caller
 *
 * Each kind has an open function that takes the options below, and sets *sink even when it fails.
 *
 *     open; writers; [ commit ]; close
 */
#ifndef SINK_SINK_H
#define SINK_SINK_H

#include "base/text_list.h"
#include "codec/encoder.h"
#include "dataset/dataset_builder.h"
#include "format/conversion.h"
#include "runtime/worker.h"
#include "source/input.h"

#define SPLITS_MAX 64
#define SPLIT_NAME_MAX 63

/* A folder for a part of the result. */
struct split {
    char name[SPLIT_NAME_MAX + 1];
    uint64_t records; /* that it will get; the operator sets it before it writes */
};

/* All that these point to lasts as long as the sink. */
struct sink_options {
    struct text_list paths; /* one file, or a dataset's directories; none for `fd` */
    int fd;
    bool is_dataset;
    bool force;                       /* a dataset may replace another */
    bool sync;                        /* the result survives a loss of power */
    const char *suffix;               /* of a dataset's plain files; NULL for the format's */
    uint64_t level;                   /* of compression; 0 for the codec's default */
    struct publish_hook publish_hook; /* of the file whose appearance publishes the result */
    uint64_t row_group_bytes;         /* of Parquet; 0 for the default */
    int parquet_codec;                /* a place in PARQUET_CODEC_CHOICES */
    /* A result that replaces an input file is always synced, or a crash could lose both. */
    struct input *const *inputs; /* two, of which the second may be NULL */

    /* The result, or each split or partition, is cut in order into plain files: sink/shards.h. */
    uint64_t shards;                     /* this many, of equal counts */
    uint64_t shard_bytes, shard_records; /* or as many as these limits take; 0 for none */
    struct split splits[SPLITS_MAX];
    unsigned split_count;
    bool keys_name_splits; /* by their last byte; else the splits are filled one after another */

    /* The operator's description of its result. It may add to `schema` until the commit. */
    struct schema schema;
    struct bytes folder_names[COLUMNS_MAX]; /* for LAYOUT_HIVE, outermost first */
    unsigned folder_count;
    uint64_t expected_bytes; /* 0 or INPUT_SIZE_UNKNOWN if it cannot tell */
    bool limited;            /* only the first `limit` records of a merge are wanted */
    uint64_t limit;
    const struct key_spec *order;  /* of each file's records, or NULL; read as the sink opens */
    struct conversion *conversion; /* optional: writers make the schema's records with it */
};

static inline bool sink_limits_shards(const struct sink_options *options)
{
    return options->shard_bytes || options->shard_records;
}

static inline bool sink_has_shards(const struct sink_options *options)
{
    return options->shards || options->split_count || sink_limits_shards(options);
}

/* Bytes for the end of one of the sink's files. */
struct append {
    uint32_t file;
    bool direct; /* set with `offset` */
    uint64_t records, size;
    uint64_t offset;
    /* For direct I/O, which moves whole blocks: gets the part of a block that comes before. */
    uint8_t *head;
    const uint8_t *data; /* NULL if the bytes have yet to be gathered */
    bool ends_record;
};

struct sink;

struct sink_methods {
    /* Called by one writer at a time. A stream writes the bytes now; others set their offsets. */
    faro_status (*place)(struct sink *sink, struct append *appends, size_t count);
    /* Unless it is a stream: around each write. `dropped` is as in struct write_ring. */
    faro_status (*begin_write)(struct sink *sink, uint32_t file, int *fd);
    faro_status (*end_write)(struct sink *sink, uint32_t file, const struct io_op *op,
                             bool dropped);
    faro_status (*commit)(struct sink *sink);
    void (*close)(struct sink *sink);
    /* For a sink with a `target`: in place of `place`, and for work that needs no turn. */
    faro_status (*take)(struct sink *sink, struct worker *worker, const struct append *appends,
                        size_t count);
    faro_status (*after_turn)(struct sink *sink, struct worker *worker);
};

/* The first member of each kind's own struct. */
struct sink {
    const struct sink_methods *methods;
    struct job *job;
    struct sink_options *options;
    struct dataset_builder *builder; /* of a dataset */
    struct sink *target;             /* if this one only encodes the records, for that to write */
    enum codec codec;
    bool is_stream, direct;
    bool extends_input;     /* what is written appears at once in a file that the job reads */
    unsigned write_depth;   /* writes that one writer may have in flight */
    struct region preamble; /* the schema's header, compressed as the records are */
    size_t preamble_bytes;

    struct turn turn;      /* between writers that are in pieces */
    pthread_mutex_t mutex; /* between those that are not */
    struct turn numbering;
    uint64_t numbered_records;
    uint64_t total_records; /* that the merge holds; the operator sets it for `shards` */
    struct turn cutting;
    struct region last_shards; /* of each split or partition */
};

/* For each kind's open function: makes a zeroed struct of `size`, which begins with the sink. */
faro_status sink_create(struct job *job, struct sink_options *options,
                        const struct sink_methods *methods, size_t size, struct sink **sink);
/* Sets `codec` by a file's name or suffix, and `preamble`. */
faro_status sink_set_codec(struct sink *sink, const char *name);
/*
 * For direct I/O. `block` is the file's last partial block. Copies it to the append's `head`, and
 * replaces it with the partial block that the append ends in.
 */
void sink_exchange_block(uint8_t block[IO_ALIGN], struct append *append);
/* Writes a file's preamble, its last partial `block` of direct I/O, and its trailer at *end. */
faro_status sink_complete_file(struct sink *sink, int fd, const char *name, const uint8_t *block,
                               uint64_t *end);
/* Whether `file` is one of the inputs. */
bool sink_replaces_input(const struct sink *sink, const struct stat *file);

/* Publishes the result, once every writer has closed. */
static inline faro_status sink_commit(struct sink *sink)
{
    return sink->methods->commit(sink);
}

/* Discards a result that was not committed. Takes NULL. */
void sink_close(struct sink *sink);

#endif
