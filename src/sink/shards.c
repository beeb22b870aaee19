#include "sink/shards.h"

/* Shards' counts differ by one at most, and the larger ones come first. */
struct sharding {
    uint64_t small_records, large_count;
    uint64_t first; /* the number of the slice's first record, in the whole result */
};

static size_t next_shard(const void *context, const struct selection *records, size_t begin,
                         uint32_t *file)
{
    const struct sharding *sharding = context;
    uint64_t number = sharding->first + begin, size = sharding->small_records + 1, before = 0;
    if (number >= sharding->large_count * size) {
        before = sharding->large_count;
        number -= before * size--;
    }
    *file = before + number / size;
    return MIN(begin + size - number % size, records->count);
}

faro_status sink_write_slice(struct sink_writer *writer, struct selection records)
{
    struct sink *sink = writer->sink;
    const struct sink_options *options = sink->options;
    if (writer->converted && options->is_dataset)
        return sink_convert_piece(writer, records, sink_write_slice);
    uint64_t limit = options->limited ? options->limit : UINT64_MAX, first = 0;
    if (options->limited || options->shards) {
        TRY(turn_wait(&sink->numbering, writer->worker, writer->ticket));
        first = sink->numbered_records;
        records.count = MIN(records.count, limit - first);
        sink->numbered_records += records.count;
        turn_pass(&sink->numbering, writer->next_ticket);
    }
    if (!options->shards)
        return sink_write_selection(writer, &records);
    uint64_t total = MIN(sink->total_records, limit);
    return sink_write_files(
        writer, &records, next_shard,
        &(struct sharding){total / options->shards, total % options->shards, first});
}
