/*
 * faro: a single-node shuffle engine. It sorts and partitions more records than fit in memory.
 *
 *     engine    a memory budget and scratch directories, shared by the handles below
 *     job       partitions, sorts, shuffles, groups or joins files, as the faro command does
 *     sorter    takes keys and values, and gives them back in order
 *     writer    divides the records of one task (a map) into partitions
 *     builder   collects the writers' maps and publishes them as a dataset
 *     dataset   a published set of maps; a partition's bytes in one map are a segment
 *     reader    reads some partitions of some maps
 *
 * Records that do not fit in memory are spilled: written to scratch directories (local dirs).
 *
 * A sort, without its error checks:
 *
 *     faro_engine_open(NULL, &engine);
 *     faro_sorter_open(engine, NULL, &sorter);
 *     while ((count = produce(records, 256)) > 0)
 *         faro_sorter_put(sorter, records, count);
 *     faro_sorter_finish(sorter);
 *     while (faro_sorter_next(sorter, records, 256, &count) == FARO_OK && count > 0)
 *         consume(records, count);
 *     faro_sorter_close(sorter);
 *     faro_engine_close(engine);
 *
 * Errors. A call that can fail returns a status and leaves its reason in faro_message(). A job,
 * sorter, writer or reader keeps its first failure and returns it from every later call, so
 * checking the last one is enough. A failed open gives a NULL handle; every close accepts NULL. The
 * library never prints, exits, raises SIGPIPE, installs a signal handler or pins your threads. But
 * io_uring can act like a signal: soon after a thread has used it through the library, one of that
 * thread's own waits, such as epoll_wait(), may fail with EINTR, or a blocking transfer on a pipe
 * or socket may be short.
 *
 * Options. Zero the struct, set `size` to its sizeof, then set the fields you need: zero is each
 * one's default, and a NULL struct is all defaults. Options are copied, with their strings.
 *
 * Threads. Engines, builders and datasets may be shared. The other handles take one call at a time,
 * from any thread. The exceptions are *_cancel(), faro_job_progress() and faro_writer_spill(),
 * which may overlap any call but a close. Close a handle before whatever it was opened from.
 * Handles do not survive fork().
 *
 * Callbacks may run on any thread that uses the engine, or on the library's own, and on several at
 * once. They must return normally. Of the functions that take a handle, they may call only
 * *_cancel(), faro_job_progress() and faro_writer_spill(). A job's read function may also take
 * records from another job, with faro_job_next() and faro_job_header(). A writer's memory callbacks
 * may call faro_sorter_spill() and faro_engine_usage() for another engine.
 *
 * Limits. 16,777,216 partitions. A key and its value together may take an eighth of the budget,
 * though 8 MiB is always allowed and 1 GiB is the most.
 */
#ifndef FARO_H
#define FARO_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FARO_VERSION "0.2.0"
#define FARO_API __attribute__((visibility("default")))

/* The version of the library that is running, which may be later than FARO_VERSION. */
FARO_API const char *faro_version(void);

/* The numbers never change. Later releases may add some. */
typedef enum faro_status {
    FARO_OK = 0,
    FARO_E_ARGUMENT = 1,  /* a bad option, or a call out of order */
    FARO_E_INPUT = 2,     /* malformed records */
    FARO_E_LIMIT = 3,     /* beyond a documented limit */
    FARO_E_MEMORY = 4,    /* the budget, the host or the system refused memory */
    FARO_E_IO = 5,        /* a system call failed */
    FARO_E_NO_SPACE = 6,  /* a disk or a quota is full */
    FARO_E_CORRUPT = 7,   /* stored bytes are not the ones that were written */
    FARO_E_CANCELLED = 8, /* cancelled, or the reader of a pipe went away */
    FARO_E_DISORDER = 9,  /* a sort that was asked to check its input found it out of order */
} faro_status;

/* Why this thread's last call failed, in plain words. Any call but a close may change it. */
FARO_API const char *faro_message(void);

/* ---- Records ---- */

/* `data` may be NULL when `size` is 0. Bytes that come from the library are not aligned. */
typedef struct faro_bytes {
    const void *data;
    size_t size;
} faro_bytes;

typedef struct faro_record {
    faro_bytes key;
    faro_bytes value;
    uint32_t partition; /* set by readers, and read by writers with `numbered` */
} faro_record;

/*
 * Keys compare as unsigned bytes, and a prefix sorts before a longer key. These functions turn a
 * number into 8 bytes that compare as the number does, and back. Concatenate several for a key of
 * several columns, and invert a column's bits to reverse its order. -0.0 becomes 0.0, and all NaNs
 * become one, after infinity.
 */
FARO_API void faro_key_from_uint(uint64_t number, void *key);
FARO_API void faro_key_from_int(int64_t number, void *key);
FARO_API void faro_key_from_double(double number, void *key);
FARO_API uint64_t faro_key_to_uint(const void *key);
FARO_API int64_t faro_key_to_int(const void *key);
FARO_API double faro_key_to_double(const void *key);

/* A custom key order, several times slower than byte order. Returns a sign, as memcmp() does. */
typedef int faro_compare_fn(void *context, faro_bytes a, faro_bytes b);

/*
 * Combines `count` values of one key into one. There are two or more, in the order they were put.
 * It must be associative: it may run any number of times, on its own results too, and does not run
 * for a key with one value. Like snprintf(), it returns the result's size, and is called again with
 * more room if that exceeds `capacity`. Return FARO_COMBINE_FAILED to make the handle fail.
 */
typedef size_t faro_combine_fn(void *context, faro_bytes key, const faro_bytes *values,
                               size_t count, void *result, size_t capacity);
#define FARO_COMBINE_FAILED ((size_t)-1)

/* ---- Engine ---- */

typedef enum faro_io {
    FARO_IO_AUTO = 0, /* io_uring, or FARO_IO_SYNC where the host refuses it */
    FARO_IO_URING = 1,
    FARO_IO_SYNC = 2, /* pread and pwrite */
} faro_io;

typedef enum faro_direct {
    FARO_DIRECT_AUTO = 0, /* the page cache while the data fits in free memory */
    FARO_DIRECT_ON = 1,   /* wherever the file system allows it */
    FARO_DIRECT_OFF = 2,
} faro_direct;

typedef enum faro_codec {
    FARO_CODEC_AUTO = 0, /* compress spills while the disks are the bottleneck; never segments */
    FARO_CODEC_NONE = 1,
    FARO_CODEC_ZSTD = 2,
    FARO_CODEC_LZ4 = 3,
    FARO_CODEC_SNAPPY = 4, /* only for writers that end with faro_writer_commit_fd() */
} faro_codec;

typedef struct faro_engine_options {
    size_t size;
    /*
     * The budget for all the engine's handles, which get equal shares. Opening a handle makes those
     * that hold more than their new share spill. Default: a quarter of what the machine and its
     * cgroups allow. A budget under 64 MiB is not guaranteed: large records or many handles may
     * exceed it.
     */
    size_t memory_bytes;
    /* For spills; ideally one per disk. Default: FARO_LOCAL_DIRS, else TMPDIR, else /tmp. */
    const char *const *local_dirs;
    size_t local_dir_count;
    uint32_t threads; /* the most that sort, spill or commit at once; default: the cores */
    faro_io io;
    faro_direct direct;
    faro_codec spill_codec;
    /*
     * For a host program that accounts for memory itself; set both or neither. `acquire` is called
     * before each piece of the budget is used, and returns nonzero to grant all of it. A handle
     * that is refused spills, and fails only if it cannot get the memory that spilling needs: up to
     * 12 MiB.
     */
    int (*acquire)(void *context, size_t bytes);
    void (*release)(void *context, size_t bytes);
    void *context;
} faro_engine_options;

typedef struct faro_engine faro_engine;

FARO_API faro_status faro_engine_open(const faro_engine_options *options, faro_engine **engine);
FARO_API void faro_engine_close(faro_engine *engine);

typedef struct faro_usage {
    size_t size;           /* set by the caller */
    uint64_t memory_bytes; /* of the budget, in use now */
    uint64_t spill_bytes;  /* written to the local dirs so far */
} faro_usage;

FARO_API faro_status faro_engine_usage(const faro_engine *engine, faro_usage *usage);

/* ---- Job: create, set ..., add inputs ..., run or next ..., destroy ---- */

typedef struct faro_job faro_job;

/*
 * `type` is "partition", "sort", "shuf", "uniq", "reduce", "join", "mapreduce" or "cat". "cat"
 * copies its input unchanged. With the option "partitions", such as "17" or "3-7", it copies only
 * those partitions of a dataset.
 *
 * With a NULL engine, the job makes one of its own from its options. Jobs that share an engine each
 * get half of the memory that is left, or what their option "memory" says, and may wait for others
 * to end when little is left.
 */
FARO_API faro_status faro_job_create(faro_engine *engine, const char *type, faro_job **job);

/*
 * Sets one of the command's long options, named without its dashes: "by", "output", "unique".
 * `value` is as on the command line, and NULL for an option that takes none. It is copied.
 */
FARO_API faro_status faro_job_set(faro_job *job, const char *option, const char *value);

/* A file, a directory of files or a dataset. A join takes two inputs: the left, then the right. */
FARO_API faro_status faro_job_add_input(faro_job *job, const char *path);

/*
 * Reads a descriptor from its current position, and does not close it. `name` is for messages, and
 * gives the format and the compression as a file's name does.
 */
FARO_API faro_status faro_job_add_input_fd(faro_job *job, int fd, const char *name);

/* Puts up to `capacity` bytes in `buffer`. Returns how many: 0 at the end, or FARO_READ_FAILED. */
typedef size_t faro_read_fn(void *context, void *buffer, size_t capacity);
#define FARO_READ_FAILED ((size_t)-1)

/* Reads by calling `read`, on one thread at a time. `read` may take records from another job. */
FARO_API faro_status faro_job_add_input_fn(faro_job *job, faro_read_fn *read, void *context,
                                           const char *name);

/* From Arrow's C stream interface. Your Arrow library defines it. */
struct ArrowArrayStream;

/*
 * Reads a stream of record batches. The job takes ownership of it, even if this call fails. The job
 * calls it on one thread at a time, and may release its batches on any thread. Several streams of
 * one schema may make up an input. `name` is for messages.
 */
FARO_API faro_status faro_job_add_input_arrow(faro_job *job, struct ArrowArrayStream *stream,
                                              const char *name);

/* Where results go if the option "output" is not set. The job does not close `fd`. */
FARO_API faro_status faro_job_set_output_fd(faro_job *job, int fd);

/* Receives warnings, such as for rows with too many fields. By default they are discarded. */
typedef void faro_warning_fn(void *context, const char *message);
FARO_API faro_status faro_job_on_warning(faro_job *job, faro_warning_fn *warn, void *context);

/* Runs the job to its end. A file or dataset named by "output" appears whole or not at all. */
FARO_API faro_status faro_job_run(faro_job *job);

/*
 * Use instead of an output and faro_job_run(). Gives 1 to `capacity` records of the result, each
 * with its line end, or none at the end. Their bytes are valid until the next call. The job runs on
 * threads of its own, and only as far ahead as its buffers allow.
 */
FARO_API faro_status faro_job_next(faro_job *job, faro_bytes *records, size_t capacity,
                                   size_t *count);

/* After the first faro_job_next(): the comments and column names that go above those records. */
FARO_API faro_bytes faro_job_header(const faro_job *job);

/*
 * Use instead of an output and faro_job_run(), if the input is Arrow or Parquet. Plans the job, and
 * gives its result as a stream. Work starts when the first batch is asked for, and goes only as far
 * ahead as the job's buffers allow. You own the batches, which may outlive the job and its engine.
 *
 * If the result is text, this fails, but the job stays planned and can go on to faro_job_next().
 *
 * The stream keeps the job alive: it may be released before or after faro_job_destroy(), on any
 * thread, but before the engine is closed. Releasing it early stops the job.
 */
FARO_API faro_status faro_job_output_arrow(faro_job *job, struct ArrowArrayStream *out);

typedef struct faro_progress {
    size_t size;          /* set by the caller */
    const char *phase;    /* such as "read" or "merge"; NULL before and after the job's work */
    uint64_t done_bytes;  /* of this phase */
    uint64_t total_bytes; /* of this phase; 0 if unknown */
    uint64_t records_in, records_out;
} faro_progress;

FARO_API faro_status faro_job_progress(const faro_job *job, faro_progress *progress);

/*
 * Makes later calls, and soon the running one, fail with FARO_E_CANCELLED. A job that waits for the
 * reader of a named pipe, or for the list of "files0-from", notices only when that wait ends.
 */
FARO_API void faro_job_cancel(faro_job *job);

typedef enum faro_report {
    FARO_REPORT_PLAN = 0, /* what the job would do. Opens the inputs and freezes the options */
    FARO_REPORT_STATISTICS = 1, /* what it did, once it has ended or failed */
} faro_report;

/* Gives a JSON object, which is valid until the job's next report. */
FARO_API faro_status faro_job_report(faro_job *job, faro_report which, const char **json);

/*
 * May be called at any point. An unfinished job is cancelled and leaves nothing behind, unless its
 * Arrow stream is still open.
 */
FARO_API void faro_job_destroy(faro_job *job);

/* ---- Sorter: open, put ..., finish, next ..., close ---- */

typedef struct faro_sorter_options {
    size_t size;
    faro_compare_fn *compare; /* default: byte order */
    faro_combine_fn *combine; /* leaves one record for each key */
    void *context;
} faro_sorter_options;

typedef struct faro_sorter faro_sorter;

/* The sort is stable. It runs on threads of its own, while you put records and take them. */
FARO_API faro_status faro_sorter_open(faro_engine *engine, const faro_sorter_options *options,
                                      faro_sorter **sorter);
/* Copies the records. One at a time is fine; some hundreds are faster. */
FARO_API faro_status faro_sorter_put(faro_sorter *sorter, const faro_record *records, size_t count);
FARO_API faro_status faro_sorter_finish(faro_sorter *sorter);
/* Gives 1 to `capacity` records, or none at the end. They are valid until the next call. */
FARO_API faro_status faro_sorter_next(faro_sorter *sorter, faro_record *records, size_t capacity,
                                      size_t *count);
/*
 * Gives memory back, at any point: moves the sorter's records to the local dirs, with all else that
 * the engine has cached. Once finished, it keeps its merge buffers and the records last given out.
 */
FARO_API faro_status faro_sorter_spill(faro_sorter *sorter);
/* Makes later calls, and soon the running one, fail with FARO_E_CANCELLED. */
FARO_API void faro_sorter_cancel(faro_sorter *sorter);
/* May be called at any point. */
FARO_API void faro_sorter_close(faro_sorter *sorter);

/* ---- Writer: open, put ..., commit or commit_fd, close ---- */

/* How a record is stored. Sizes are big-endian 32-bit numbers. */
typedef enum faro_framing {
    FARO_FRAMING_KEY_VALUE = 0, /* size of the rest, key size, key, value; no other keeps keys */
    FARO_FRAMING_LENGTH_PREFIXED = 1, /* value size, value */
    FARO_FRAMING_DELIMITED = 2,       /* value, then `delimiter`, which it must not contain */
    FARO_FRAMING_FIXED = 3,           /* value, of exactly `value_bytes` */
    FARO_FRAMING_RAW = 4,             /* value; only you can tell where it ends */
} faro_framing;

/* Returns a number below `partitions`. */
typedef uint32_t faro_partition_fn(void *context, faro_bytes key, uint32_t partitions);

typedef struct faro_writer_options {
    size_t size;
    uint32_t partitions;          /* default: 1 */
    int numbered;                 /* each record brings its partition; otherwise its key decides */
    faro_partition_fn *partition; /* default: XXH3-64 of the key, modulo `partitions` */
    faro_framing framing;
    int delimiter; /* a byte */
    uint32_t value_bytes;
    faro_codec codec; /* of segments, framed as Spark frames them */
    /*
     * If set, each segment is stably sorted by key. Otherwise its records stay in the order they
     * were put. Setting `compare` or `combine` implies it. Readers merge sorted maps that keep
     * their keys.
     */
    int sorted;
    faro_compare_fn *compare;
    faro_combine_fn *combine; /* leaves one record for each key in each of the map's segments */
    void *context;
    /*
     * Of FARO_CODEC_ZSTD: from -131072, the fastest, to 22; default: 1. Above 1, each commit takes
     * up to 18 MiB more of the budget.
     */
    int64_t level;
} faro_writer_options;

typedef struct faro_writer faro_writer;
typedef struct faro_builder faro_builder;

/* A writer starts no thread. For more cores, give each thread a writer. */
FARO_API faro_status faro_writer_open(faro_engine *engine, const faro_writer_options *options,
                                      faro_writer **writer);
/* Copies the records. One at a time is fine; some hundreds are faster. */
FARO_API faro_status faro_writer_put(faro_writer *writer, const faro_record *records, size_t count);
/* Stores the records as map number `map`. If that fails, another writer may take the number. */
FARO_API faro_status faro_writer_commit(faro_writer *writer, faro_builder *builder, uint32_t map);

typedef enum faro_checksum {
    FARO_CHECKSUM_NONE = 0,
    FARO_CHECKSUM_ADLER32 = 1,
    FARO_CHECKSUM_CRC32 = 2,
    FARO_CHECKSUM_CRC32C = 3,
} faro_checksum;

/*
 * Writes the segments back to back, as in Spark's data files, at the end of `fd`: a regular file,
 * open without O_APPEND or O_DIRECT. `lengths` and `checksums` get one element for each partition,
 * for its stored bytes; `checksums` may be NULL for FARO_CHECKSUM_NONE. The descriptor is not
 * closed, its position does not move, and nothing is synced. After a failure the file has its
 * former size.
 */
FARO_API faro_status faro_writer_commit_fd(faro_writer *writer, int fd, faro_checksum checksum,
                                           uint64_t *lengths, uint64_t *checksums);
/*
 * For a host program that wants memory back: moves the writer's records to the local dirs, and
 * returns about how many bytes that freed. (Without `acquire` they stay cached until another handle
 * needs the room.) If another call on the writer is running, that call does the spilling, and this
 * one returns 0 at once. A failure is kept for the writer's next call.
 */
FARO_API size_t faro_writer_spill(faro_writer *writer);
/* Makes later calls, and soon the running one, fail with FARO_E_CANCELLED. */
FARO_API void faro_writer_cancel(faro_writer *writer);
/* Without a commit, this aborts the map and leaves nothing of it. */
FARO_API void faro_writer_close(faro_writer *writer);

/* ---- Builder: open, faro_writer_commit() ..., publish, close ---- */

typedef struct faro_builder_options {
    size_t size;
    /* Required. Each is new or empty, ideally one per disk; the first names the dataset. */
    const char *const *dirs;
    size_t dir_count;
    int replace; /* they may hold a dataset instead, which stays readable until this one appears */
    int sync;    /* once published, the dataset survives a loss of power */
} faro_builder_options;

/* `maps` are the options that the dataset's writers will have; any that disagree are refused. */
FARO_API faro_status faro_builder_open(faro_engine *engine, const faro_builder_options *options,
                                       const faro_writer_options *maps, faro_builder **builder);
/* The dataset appears, whole. Exactly the maps from 0 to map_count - 1 must have been committed. */
FARO_API faro_status faro_builder_publish(faro_builder *builder, uint32_t map_count);
/* Unless the dataset was published, this removes all that was made for it. */
FARO_API void faro_builder_close(faro_builder *builder);

/* ---- Dataset ---- */

typedef struct faro_dataset faro_dataset;

/* Opens a dataset that a builder or the faro command wrote. */
FARO_API faro_status faro_dataset_open(faro_engine *engine, const char *path,
                                       faro_dataset **dataset);
FARO_API void faro_dataset_close(faro_dataset *dataset);

typedef struct faro_description {
    size_t size; /* set by the caller */
    uint32_t partitions;
    uint32_t maps;
    uint64_t records;
    uint64_t bytes;       /* as stored */
    faro_framing framing; /* the command's text formats are delimited */
    faro_codec codec;
    faro_bytes header; /* what the command found above the records; the dataset owns it */
} faro_description;

FARO_API faro_status faro_dataset_describe(const faro_dataset *dataset,
                                           faro_description *description);

/* Each range includes its begin and excludes its end. */
typedef struct faro_range {
    uint32_t partition_begin, partition_end;
    uint32_t map_begin, map_end;
} faro_range;

/* Runs on the caller's thread, and may make any call. Anything but FARO_OK ends the planning. */
typedef faro_status faro_task_fn(void *context, faro_range range, uint64_t bytes);

/*
 * Divides the dataset into reading tasks of about `target_bytes`, as stored: empty partitions are
 * dropped and small neighbours joined. With `split`, larger partitions are cut by map range, so
 * that a key may span tasks. Every record is in exactly one.
 */
FARO_API faro_status faro_dataset_plan(const faro_dataset *dataset, uint64_t target_bytes,
                                       int split, faro_task_fn *task, void *context);

/* ---- Reader: open, one of the four ways to read ..., close ---- */

typedef struct faro_reader_options {
    size_t size;
    const faro_range *range;  /* default: everything */
    int skip_checks;          /* otherwise bytes are checked before you or your peer see them */
    int unmerged;             /* map by map, even if the maps are sorted */
    faro_compare_fn *compare; /* to merge maps that were sorted with one */
    void *context;
} faro_reader_options;

typedef struct faro_reader faro_reader;

/* Reads one partition after another: each map by map, or in key order if its maps can merge. */
FARO_API faro_status faro_reader_open(const faro_dataset *dataset,
                                      const faro_reader_options *options, faro_reader **reader);
/*
 * Gives 1 to `capacity` records without their framing, or none at the end. Their bytes are valid
 * until the next call. Keys are empty unless the framing keeps them. Not for FARO_FRAMING_RAW.
 */
FARO_API faro_status faro_reader_next(faro_reader *reader, faro_record *records, size_t capacity,
                                      size_t *count);
/* Gives the records, framed and decompressed, as a stream. *size is short only at its end. */
FARO_API faro_status faro_reader_read(faro_reader *reader, void *buffer, size_t capacity,
                                      size_t *size);
/*
 * Writes all of that stream to a pipe, socket or file, waiting if it must, and without a copy
 * unless it has to decompress or merge. `sent_bytes` may be NULL.
 */
FARO_API faro_status faro_reader_send(faro_reader *reader, int fd, uint64_t *sent_bytes);

/* Stored bytes, still compressed. `fd` is the reader's, and stays open until the next call. */
typedef struct faro_segment {
    int fd;
    uint32_t partition, map;
    uint64_t offset, size;
} faro_segment;

/* Gives the next segment that is not empty, never merging, or a `size` of 0 at the end. */
FARO_API faro_status faro_reader_next_segment(faro_reader *reader, faro_segment *segment);
/* Makes later calls fail with FARO_E_CANCELLED, and the running one unless its peer blocks it. */
FARO_API void faro_reader_cancel(faro_reader *reader);
FARO_API void faro_reader_close(faro_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
