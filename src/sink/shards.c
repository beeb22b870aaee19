/*
 * A piece is first divided into ranges of one group each: a split, a partition or the whole result.
 * Their sizes are added up outside the turn, so in the turn only a range in which a shard ends is
 * gone through again.
 */
#include "sink/shards.h"

#include "sink/files_sink.h"
#include "sort/partition_sort.h"

struct group_range {
    size_t end;
    uint32_t group;
    uint64_t bytes; /* 0 unless shards are limited by size */
};

struct shard_range {
    size_t end;
    uint32_t file;
};

/* The shard that a group is filling. Starts as zeroes. */
struct last_shard {
    uint64_t bytes, records;
    uint32_t number, file;
};

struct cut_piece {
    struct sink *sink;
    struct selection records;
    struct region entries, groups, files;
    size_t group_count, file_count;
};

static uint64_t counted_bytes(const struct cut_piece *piece, size_t index)
{
    return piece->sink->options->shard_bytes ? selection_value(&piece->records, index).size : 0;
}

static faro_status add_group_range(struct cut_piece *piece, uint32_t group, size_t begin,
                                   size_t end)
{
    if (begin == end)
        return FARO_OK;
    uint64_t bytes = 0;
    for (size_t i = begin; piece->sink->options->shard_bytes && i < end; i++)
        bytes += selection_value(&piece->records, i).size;
    TRY(region_grow(&piece->groups, piece->sink->job->budget,
                    (piece->group_count + 1) * sizeof(struct group_range)));
    ((struct group_range *)piece->groups.data)[piece->group_count++] =
        (struct group_range){end, group, bytes};
    return FARO_OK;
}

static faro_status group_by_partition(struct cut_piece *piece)
{
    for (size_t begin = 0, end; begin < piece->records.count; begin = end) {
        end = partition_end(&piece->records, begin);
        TRY(add_group_range(piece, entry_partition(piece->records.entries[begin]), begin, end));
    }
    return FARO_OK;
}

/* Each entry's partition is the number of its split. They come in any order. */
static faro_status group_by_split(struct cut_piece *piece)
{
    size_t count = piece->records.count;
    if (!count)
        return FARO_OK;
    TRY(region_reserve(&piece->entries, piece->sink->job->budget, count * PARTITION_SORT_BYTES));
    uint64_t *entries = (uint64_t *)piece->entries.data;
    memcpy(entries, piece->records.entries, count * sizeof *entries);
    piece->records.entries = partition_sort(entries, entries + count, count, SPLITS_MAX);
    return group_by_partition(piece);
}

/* `first` is the number of the piece's first record, in the whole result. */
static faro_status group_by_number(struct cut_piece *piece, uint64_t first)
{
    const struct sink_options *options = piece->sink->options;
    size_t begin = 0, count = piece->records.count;
    uint32_t group = 0;
    for (uint64_t after = 0; group + 1 < options->split_count; group++) {
        after += options->splits[group].records;
        size_t end = MIN(after - MIN(after, first), count);
        TRY(add_group_range(piece, group, begin, end));
        begin = end;
    }
    return add_group_range(piece, group, begin, count);
}

static uint64_t limit_of(const struct sink_options *options)
{
    return options->limited ? options->limit : UINT64_MAX;
}

/* With a number of shards, their counts differ by one at most, and the larger ones come first. */
static uint64_t most_records(const struct sink *sink, uint32_t group, uint32_t number)
{
    const struct sink_options *options = sink->options;
    if (!options->shards)
        return options->shard_records ?: UINT64_MAX;
    uint64_t total = options->split_count ? options->splits[group].records
                                          : MIN(sink->total_records, limit_of(options));
    if (number + 1 == options->shards)
        return UINT64_MAX;
    return total / options->shards + (number < total % options->shards);
}

/* Moves records from the front of a range to `shard` while they fit. Returns where that ends. */
static size_t fill_shard(const struct cut_piece *piece, struct group_range *range, size_t at,
                         struct last_shard *shard)
{
    const struct sink_options *options = piece->sink->options;
    uint64_t room = most_records(piece->sink, range->group, shard->number) - shard->records;
    uint64_t most_bytes =
        options->shard_bytes - MIN(options->shard_bytes, options->schema.header.size);
    if (range->end - at <= room && shard->bytes + range->bytes <= most_bytes) {
        shard->records += range->end - at;
        shard->bytes += range->bytes;
        return range->end;
    }
    for (; at < range->end && room; at++, room--) {
        uint64_t size = counted_bytes(piece, at);
        if (shard->records && shard->bytes + size > most_bytes)
            break;
        shard->records++;
        shard->bytes += size;
        range->bytes -= size;
    }
    return at;
}

static faro_status add_shard_range(struct cut_piece *piece, uint32_t file, size_t end)
{
    TRY(region_grow(&piece->files, piece->sink->job->budget,
                    (piece->file_count + 1) * sizeof(struct shard_range)));
    ((struct shard_range *)piece->files.data)[piece->file_count++] =
        (struct shard_range){end, file};
    return FARO_OK;
}

static faro_status cut_range(struct cut_piece *piece, struct group_range range, size_t begin)
{
    struct sink *sink = piece->sink;
    uint32_t shards = sink->options->shards;
    TRY(region_grow(&sink->last_shards, sink->job->budget,
                    (range.group + 1) * sizeof(struct last_shard)));
    struct last_shard *shard = (struct last_shard *)sink->last_shards.data + range.group;
    if (!shard->number)
        shard->file = range.group * MAX(shards, 1);
    for (size_t end;; begin = end) {
        end = fill_shard(piece, &range, begin, shard);
        if (end > begin)
            TRY(add_shard_range(piece, shard->file, end));
        if (end == range.end)
            return FARO_OK;
        *shard = (struct last_shard){.number = shard->number + 1, .file = shard->file};
        if (shards)
            shard->file++;
        else
            TRY(job_check(sink->job) ?: files_sink_next_shard(sink, &shard->file));
    }
}

static size_t next_file(const void *context, const struct selection *unused, size_t begin,
                        uint32_t *file)
{
    (void)unused;
    const struct cut_piece *piece = context;
    const struct shard_range *ranges = (const struct shard_range *)piece->files.data;
    size_t low = 0;
    for (size_t high = piece->file_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].end <= begin)
            low = middle + 1;
        else
            high = middle;
    }
    *file = ranges[low].file;
    return ranges[low].end;
}

static faro_status cut_and_write(struct cut_piece *piece, struct sink_writer *writer)
{
    const struct group_range *ranges = (const struct group_range *)piece->groups.data;
    TRY(turn_wait(&piece->sink->cutting, writer->worker, writer->ticket));
    for (size_t i = 0; i < piece->group_count; i++)
        TRY(cut_range(piece, ranges[i], i ? ranges[i - 1].end : 0));
    turn_pass(&piece->sink->cutting, writer->next_ticket);
    return sink_write_files(writer, &piece->records, next_file, piece);
}

/* Writes the piece if `status`, that of grouping it, is good. */
static faro_status finish_piece(struct cut_piece *piece, struct sink_writer *writer,
                                faro_status status)
{
    status = status ?: cut_and_write(piece, writer);
    region_free(&piece->entries);
    region_free(&piece->groups);
    region_free(&piece->files);
    return status;
}

static faro_status number_and_write(struct sink_writer *writer, struct selection records)
{
    struct sink *sink = writer->sink;
    const struct sink_options *options = sink->options;
    uint64_t first = 0;
    if (options->limited || options->split_count) {
        TRY(turn_wait(&sink->numbering, writer->worker, writer->ticket));
        first = sink->numbered_records;
        records.count = MIN(records.count, limit_of(options) - first);
        sink->numbered_records += records.count;
        turn_pass(&sink->numbering, writer->next_ticket);
    }
    if (!sink_has_shards(options))
        return sink_write_selection(writer, &records);
    struct cut_piece piece = {sink, .records = records};
    return finish_piece(&piece, writer,
                        options->keys_name_splits ? group_by_split(&piece)
                                                  : group_by_number(&piece, first));
}

faro_status sink_write_slice(struct sink_writer *writer, struct selection records)
{
    const struct sink_options *options = writer->sink->options;
    /* Copy each split's number from the key to the entry now: conversion drops the keys. */
    for (size_t i = 0; options->keys_name_splits && i < records.count; i++) {
        struct bytes key = selection_key(&records, i);
        ((uint64_t *)records.entries)[i] |= entry_make(key.data[key.size - 1], 0, 0);
    }
    if (writer->converted && options->is_dataset)
        return sink_convert_piece(writer, records, number_and_write);
    return number_and_write(writer, records);
}

faro_status sink_write_partition_shards(struct sink_writer *writer, const struct selection *sorted)
{
    if (!sink_limits_shards(writer->sink->options))
        return sink_write_partitions(writer, sorted, false);
    struct cut_piece piece = {writer->sink, .records = *sorted};
    return finish_piece(&piece, writer, group_by_partition(&piece));
}
