/*
 * One worker's output buffer, for any sink. Records are copied, compressed and written side by
 * side; writers take turns only to be given their offsets, or to write to a stream.
 *
 *     open; { [ begin_piece ]; writes; [ end_piece ] }; close
 *
 * A piece is the records between those two calls, and pieces come out in the order of their
 * tickets. Records outside a piece come out whole, but in any order between writers. Writers that
 * are open together all work the one way or the other.
 *
 * If the sink has a conversion, a writer only collects records, and gives what it makes of them to
 * a second writer. Then there are no fragments, and no sink_write_segments().
 */
#ifndef SINK_SINK_WRITER_H
#define SINK_SINK_WRITER_H

#include "sink/append_writer.h"

/* Enough for records that are written outside pieces. */
#define UNORDERED_PIECE_BYTES (256 * KIB)

/* It does not move once it is open. */
struct sink_writer {
    uint8_t *at, *end; /* the free part of `plain` */
    struct worker *worker;
    size_t plain_bytes; /* a piece of this size is made without waiting for its turn */

    /* Private. */
    struct sink *sink;
    struct region plain, encoded, appends, heads;
    size_t listed_bytes; /* of `plain` or `encoded`, which the appends cover */
    size_t append_count;
    size_t encoded_bytes_max;
    uint64_t records; /* not yet in an append */
    uint32_t file;
    bool counts_records, within_record;
    struct encoder *encoder;
    struct append_writer out;
    bool in_piece, has_turn;
    uint64_t ticket, next_ticket;

    struct sink_writer *converted; /* the second writer, or NULL */
    struct converter converter;
    size_t portion_bytes; /* what sink_convert_piece() converts at a time */
    struct region entries;
};

/* What a writer needs to make pieces of `piece_bytes` without waiting, beside its encoder. */
size_t sink_writer_bytes(const struct sink *sink, size_t piece_bytes);
/* Takes up to `memory_bytes` as it needs them. Close it after a failure too. */
faro_status sink_writer_open(struct sink_writer *writer, struct sink *sink, struct worker *worker,
                             size_t memory_bytes);
/* Writes what is left, unless `status` is a failure. Returns the outcome of both. Takes zeroes. */
faro_status sink_writer_close(struct sink_writer *writer, faro_status status);

/* Tickets start at 0. A piece may be empty. */
void sink_begin_piece(struct sink_writer *writer, uint64_t ticket, uint64_t next_ticket);
faro_status sink_end_piece(struct sink_writer *writer);

/*
 * Outside pieces: sends what follows to another of the sink's files. In a file that has no other
 * writer, sink_write() may be given any stretch of bytes, with the count of records that end in it.
 */
faro_status sink_set_file(struct sink_writer *writer, uint32_t file);

/* Writes `count` whole records, which lie in two parts. Long parts take no extra memory. */
faro_status sink_write(struct sink_writer *writer, struct bytes head, struct bytes tail,
                       uint64_t count);
faro_status sink_write_selection(struct sink_writer *writer, const struct selection *records);

/* Finds the file for the records from `begin` on, and returns where that file's records end. */
typedef size_t file_range_fn(const void *context, const struct selection *records, size_t begin,
                             uint32_t *file);

/* Each of these three writes a whole piece. This one writes each range of records to its file. */
faro_status sink_write_files(struct sink_writer *writer, const struct selection *records,
                             file_range_fn *next_file, const void *context);
/*
 * Writes each value to the file that its entry names as its partition; they are in that order.
 * `fragments` are stretches of records, cut anywhere, and do not count as records.
 */
faro_status sink_write_partitions(struct sink_writer *writer, const struct selection *sorted,
                                  bool fragments);

/*
 * The same from where segments_scatter() has put them, without a copy. It returns when they have
 * been written. Not for a sink that compresses or uses direct I/O.
 */
faro_status sink_write_segments(struct sink_writer *writer, const void *space, uint32_t count);

typedef faro_status write_piece_fn(struct sink_writer *writer, struct selection records);

/*
 * For a writer with a second one, when `write` must see the records as they will be written. It is
 * given them, with their keys, in as many whole pieces as the memory calls for.
 */
faro_status sink_convert_piece(struct sink_writer *writer, struct selection records,
                               write_piece_fn *write);

/* The slow half of sink_room(). */
faro_status sink_make_room(struct sink_writer *writer, size_t size);

/* Gives room for a record of up to `size` bytes, followed by SLACK_BYTES. */
static inline faro_status sink_room(struct sink_writer *writer, size_t size, uint8_t **room)
{
    if (UNLIKELY(size > (size_t)(writer->end - writer->at)))
        TRY(sink_make_room(writer, size));
    *room = writer->at;
    return FARO_OK;
}

/* Ends the record that was written in the room. */
static inline void sink_advance(struct sink_writer *writer, size_t size)
{
    writer->at += size;
    writer->records++;
}

/* sink_write() for one record, whose parts are followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status sink_write_record(struct sink_writer *writer, struct bytes head,
                                                   struct bytes tail)
{
    if (UNLIKELY(head.size + tail.size > (size_t)(writer->end - writer->at)))
        return sink_write(writer, head, tail, 1);
    copy_loosely(writer->at, head.data, head.size);
    copy_loosely(writer->at + head.size, tail.data, tail.size);
    sink_advance(writer, head.size + tail.size);
    return FARO_OK;
}

#endif
