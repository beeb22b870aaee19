/*
 * A source is an operand that is open. Only the input and its readers use one.
 *
 * Every source starts as a stream, which one thread at a time reads from front to back. A large,
 * plain file may then be split, after which workers read ranges of it side by side. Another stream
 * may be shared, as source/stream_share.h describes.
 */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "format/scan.h"
#include "runtime/worker.h"
#include "source/input_state.h"
#include "source/operand_table.h"
#include "source/text_decoding.h"

/* The first read of a source. A file no larger is never split. */
#define SOURCE_PROBE_BYTES (64 * KIB)
/* Bytes are scanned in pieces of this size, straight after the read, while they are in cache. */
#define SOURCE_PIECE_BYTES (256 * KIB)

/* For source/stream_share.h. */
struct sharing {
    bool has_begun;
    uint64_t fetched;  /* shares so far; for the stream's holder */
    uint64_t finished; /* those that have had their turn; under the input's mutex */
    bool lacks_frames; /* from here on, only the stream's own decoder is used */
    _Atomic bool has_bad_frames;
    uint64_t bad_frames_offset;
};

struct source {
    const struct input *input;
    struct operand *operand;
    size_t index; /* of the operand */
    int fd;
    uint64_t offset;     /* in a file: of the next byte to read or claim */
    uint64_t read_bytes; /* not yet in the statistics */

    struct decoder *decoder;
    struct region encoded;
    struct bytes undecoded;
    bool encoded_ended;
    struct transcoder transcoder;
    bool has_cr_ends;
    struct line_ends line_ends;
    uint64_t decoded_bytes; /* after decompression, transcoding and converting line ends */
    struct dataset *dataset;
    struct reader *reader;

    struct region ahead; /* bytes that have been read and not yet consumed */
    size_t ahead_at, ahead_end;
    bool drained; /* there is nothing beyond `ahead` */

    struct scan_state scan; /* up to the first byte that no chunk has covered */
    struct sharing sharing;

    /* Under the input's mutex. */
    size_t last; /* when its operand ends, it goes on to the next, up to and including this one */
    struct source *next;
    bool busy, split, direct;
    bool unopened; /* restored from a checkpoint: it has only `index`, `last`, `offset`, `scan` */
    uint64_t scanned; /* once split: the chunk that starts at this offset has the turn */
};

/* Whole records, except that the last may be malformed. */
struct chunk {
    uint8_t *data;
    size_t size;
    struct position position;
    uint64_t line;
    uint64_t records;
    uint64_t serial;
    const uint8_t *dropped; /* as in struct record_cutter */
};

/* The first bytes of a file that is not open yet; none if they cannot be read. */
struct bytes source_read_head(const struct operand *operand, uint8_t *buffer, size_t capacity);
/* The memory for the operand's decoder or dataset reader. A large window lowers the job's share. */
size_t source_plan_memory(struct job *job, const struct operand *operand);
unsigned source_dataset_descriptors(const struct job *job);

/* Opens operand source->index and reads its first bytes. Close it even after a failure. */
faro_status source_open(struct source *source, const struct input *input,
                        const struct worker *worker);
void source_close(struct source *source);

static inline struct bytes source_ahead(const struct source *source)
{
    if (!source->ahead.data)
        return (struct bytes){0};
    return (struct bytes){source->ahead.data + source->ahead_at,
                          source->ahead_end - source->ahead_at};
}

static inline bool source_ended(const struct source *source)
{
    return source->drained && source->ahead_at == source->ahead_end;
}

/* Whether offsets in its text are not those in its file. */
static inline bool source_is_decoded(const struct source *source)
{
    return source->decoder || source->transcoder.encoding || source->has_cr_ends;
}

/* Call these in this order, after the first read and before any byte is consumed. */
faro_status source_transcode(struct source *source, const struct worker *worker,
                             const char *encoding);
void source_convert_line_ends(struct source *source);

/*
 * Reads and decompresses beyond `ahead`, and changes nothing of `ahead` or `scan`. It gives less
 * than `size` only at the end or, if asked, between frames. A decoder's failure sets
 * *is_undecodable, and is for source_blame_text().
 */
faro_status source_read_plain(struct source *source, const struct worker *worker, uint8_t *data,
                              size_t size, bool stops_at_frame, size_t *done, bool *is_undecodable);
/* Reads the text beyond `ahead`, fully decoded. It gives less than `size` only at the end. */
faro_status source_read_fresh(struct source *source, const struct worker *worker, uint8_t *data,
                              size_t size, size_t *done);
/* Blames the line that `text`, which follows the last cut, ends in. */
faro_status source_blame_text(const struct source *source, struct bytes text, faro_status status);
/* Moves `scan` past the next bytes. */
void source_scan(struct source *source, struct bytes piece);

/* Reads more into `ahead`, or sets `drained`. `worker` may be NULL, here and throughout. */
faro_status source_look_further(struct source *source, const struct worker *worker);

/* Shows the next record or blank line, or the next line whatever its quotes; nothing at the end. */
faro_status source_peek(struct source *source, const struct worker *worker, struct bytes *record);
faro_status source_peek_line(struct source *source, const struct worker *worker,
                             struct bytes *line);
/* Consumes what a peek has shown, without counting it as a record. */
void source_skip(struct source *source, struct bytes unit);
/* Takes back the last bytes consumed: the start of a record, which will be scanned again. */
faro_status source_put_back(struct source *source, struct bytes tail);

/* What a reader of chunks may hold. */
struct chunk_room {
    struct region *buffer;
    size_t target_bytes;
    /* Optional: called before the buffer grows for a record that is larger than usual. */
    faro_status (*enlarge)(void *context);
    void *context;
    /* A record that outgrows the limit within quotes ends the chunk, and is not refused. */
    bool takes_open_quote;
    size_t used_bytes; /* by earlier chunks, which stay in the buffer; less than `target_bytes` */
};

/* How far a record may extend beyond a chunk before it needs the reserve. */
static inline size_t chunk_overhang_bytes(size_t target_bytes)
{
    return MAX(target_bytes / 2, 4 * KIB);
}

/* The next chunk of a stream, which is empty only at its end. */
faro_status source_read_chunk(struct source *source, struct worker *worker,
                              const struct chunk_room *room, struct chunk *chunk);

/* Splits the source if it is a file that is worth it. */
bool source_split(struct source *source);

/*
 * Ends the scan of a source whose last bytes lie before `end`. If they lack a terminator, it writes
 * one there and returns 1.
 */
size_t source_end_last_line(struct source *source, uint8_t *end);
/* Fails for the record that `scan` stands in, which has outgrown the limit. */
faro_status source_refuse_record(const struct source *source);
faro_status source_refuse_shrunk(const struct source *source);

/* Puts an operand's name and a line before the present message. */
faro_status input_blame(const struct input *input, size_t operand, uint64_t line,
                        faro_status status);
/* Whether an operand is the file that `file` describes; true if that cannot be ruled out. */
bool input_reads(const struct input *input, const struct stat *file);
/* Moves a source's count of bytes to the statistics. */
void input_count_bytes(const struct input *input, struct source *source);
/* Unlinks, closes and frees one of `sources`. */
void input_drop(struct input_state *state, struct source *source);

#endif
