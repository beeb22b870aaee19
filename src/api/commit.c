/* Writes a writer's records as a map output, in a dataset or in the caller's file. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/builder.h"
#include "api/shape.h"
#include "api/writer.h"
#include "codec/segment_sums.h"
#include "shuffle/map_output.h"
#include "shuffle/merge.h"

#define OUTPUT_BYTES (4 * MIB)
/* Entries between two looks at the cancel flag; few enough to label on the stack. */
#define STRETCH 2048

struct commit {
    struct faro_writer *writer;

    /* Either a dataset's map, or a place in a file. */
    struct faro_builder *builder;
    uint32_t map;
    int fd;
    uint64_t offset;
    uint64_t *lengths;
    struct segment_sums sums;

    struct map_output *output;
    uint64_t records;
    uint32_t next_bin;
};

static faro_status begin_output(struct commit *commit, size_t memory_bytes, uint64_t expected_bytes)
{
    struct faro_writer *writer = commit->writer;
    struct map_output_options options = {
        .partitions = writer->options.partitions,
        .codec = writer->bins.count ? FARO_CODEC_NONE : writer->options.codec,
        .memory_bytes = MIN(memory_bytes, expected_bytes),
        /* O_DIRECT would change the caller's descriptor. */
        .direct = commit->builder && engine_goes_direct(writer->tenant.engine, expected_bytes),
        .observe = commit->sums.kind ? segment_sums_add : NULL,
        .context = &commit->sums,
    };
    TRY(map_output_open(&writer->worker, &options, &commit->output));
    if (commit->builder)
        return map_output_begin(commit->output, commit->builder->files, expected_bytes);
    map_output_begin_fd(commit->output, commit->fd, "the map's file", commit->offset,
                        commit->lengths);
    return FARO_OK;
}

static uint32_t partition_at(const struct selection *selection, size_t index)
{
    return load_be32(selection_key(selection, index).data);
}

/* Sorting by key leaves the entries without partitions. Most stretches have only one. */
static faro_status append_sorted(struct commit *commit, const struct selection *stretch)
{
    uint64_t entries[STRETCH];
    uint32_t partition = partition_at(stretch, 0), last = partition_at(stretch, stretch->count - 1);
    for (size_t i = 0; i < stretch->count; i++) {
        uint64_t entry = stretch->entries[i];
        if (partition != last)
            partition = partition_at(stretch, i);
        entries[i] = entry_make(partition, entry_part(entry), entry_ordinal(entry));
    }
    commit->records += stretch->count;
    return map_output_append(commit->output,
                             &(struct selection){stretch->parts, entries, stretch->count});
}

static faro_status append_records(struct commit *commit, const struct selection *records)
{
    for (size_t begin = 0; begin < records->count; begin += STRETCH) {
        struct selection stretch =
            selection_range(records, begin, MIN(begin + STRETCH, records->count));
        TRY(tenant_check(&commit->writer->tenant));
        TRY(commit->writer->options.sorted ? append_sorted(commit, &stretch)
                                           : map_output_append(commit->output, &stretch));
    }
    return FARO_OK;
}

/* What is left in a bin ends its segment. */
static faro_status append_bins(struct commit *commit, uint32_t end)
{
    struct bins *bins = &commit->writer->bins;
    for (; commit->next_bin < MIN(end, bins->count); commit->next_bin++) {
        uint8_t block[BIN_ENCODED_BYTES];
        size_t size;
        if (!bins_size(bins, commit->next_bin))
            continue;
        TRY(tenant_check(&commit->writer->tenant));
        TRY(bins_encode(bins, commit->next_bin, block, &size));
        TRY(map_output_write(commit->output, commit->next_bin, (struct bytes){block, size}));
    }
    return FARO_OK;
}

/* The records of unsorted runs are pieces of segments, as are those that come from bins. */
static faro_status append_pieces(struct commit *commit, const struct selection *pieces)
{
    TRY(tenant_check(&commit->writer->tenant));
    for (size_t i = 0; i < pieces->count; i++) {
        uint32_t partition = partition_at(pieces, i);
        TRY(append_bins(commit, partition));
        TRY(map_output_write(commit->output, partition, selection_value(pieces, i)));
    }
    return FARO_OK;
}

static faro_status write_batch(struct commit *commit, const struct selection *sorted,
                               size_t memory_bytes)
{
    const struct bins *bins = &commit->writer->bins;
    TRY(begin_output(commit, memory_bytes,
                     commit->writer->intake.arena.value_bytes + bins->fresh / 2));
    if (!bins->count)
        return append_records(commit, sorted);
    TRY(append_pieces(commit, sorted));
    return append_bins(commit, bins->count);
}

static faro_status write_slices(struct commit *commit, struct merge *merge, struct slice *slice)
{
    struct faro_writer *writer = commit->writer;
    do {
        TRY(merge_next(merge, &writer->worker, slice));
        TRY(writer->options.sorted ? append_records(commit, &slice->records)
                                   : append_pieces(commit, &slice->records));
    } while (slice->records.count);
    return FARO_OK;
}

static faro_status write_runs(struct commit *commit, size_t memory_bytes)
{
    struct faro_writer *writer = commit->writer;
    size_t output_bytes = MIN(memory_bytes / 4, OUTPUT_BYTES);
    uint64_t expected_bytes = writer->runs.bytes;

    struct merge *merge;
    struct slice slice = {0};
    TRY(merge_open(&writer->runs, &writer->worker, memory_bytes - output_bytes, &merge));
    faro_status status = begin_output(commit, output_bytes, expected_bytes);
    if (!status)
        status = write_slices(commit, merge, &slice);
    slice_close(&slice);
    merge_close(merge);
    return status;
}

static faro_status write_map(struct commit *commit)
{
    struct faro_writer *writer = commit->writer;
    struct records parts[2];
    struct selection sorted;
    bool merges = writer->earlier_records != 0;
    if (writer->bins.count)
        commit->records = writer->binned_records;
    else if (!writer->options.sorted)
        commit->records = writer->earlier_records + writer->intake.arena.count;
    TRY(merges ? writer_unload(writer) : writer_sort(writer, parts, &sorted));
    size_t memory_bytes = tenant_settle(&writer->tenant, merges ? SIZE_MAX : OUTPUT_BYTES);

    tenant_take_permit(&writer->tenant);
    faro_status status =
        merges ? write_runs(commit, memory_bytes) : write_batch(commit, &sorted, memory_bytes);
    if (!status)
        status = map_output_end(commit->output, (struct position){.input = commit->map},
                                commit->records);
    map_output_close(commit->output);
    writer_discard(writer);
    tenant_return_permit(&writer->tenant);
    writer->committed = true;
    tenant_settle(&writer->tenant, 0);
    return status;
}

static faro_status commit_to_builder(struct commit *commit)
{
    struct schema schema = shape_schema(&commit->writer->options);
    TRY(writer_check_uncommitted(commit->writer));
    TRY(builder_claim(commit->builder, commit->map, &schema));
    faro_status status = write_map(commit);
    builder_resolve(commit->builder, commit->map, status == FARO_OK);
    return status;
}

faro_status faro_writer_commit(faro_writer *writer, faro_builder *builder, uint32_t map)
{
    struct commit commit = {.writer = writer, .builder = builder, .map = map};
    faro_status status = tenant_enter(&writer->tenant);
    return tenant_leave(&writer->tenant, status ? status : commit_to_builder(&commit));
}

static faro_status find_end(int fd, uint64_t *offset)
{
    struct stat file;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstat(fd, &file) != 0)
        return fail_errno("cannot use descriptor %d", fd);
    /* Writes overlap, and O_APPEND would place them in the order that they happen to run. */
    if (!S_ISREG(file.st_mode) || (flags & O_ACCMODE) == O_RDONLY || flags & (O_APPEND | O_DIRECT))
        return fail(FARO_E_ARGUMENT,
                    "descriptor %d must be a regular file, open for writing without O_APPEND or "
                    "O_DIRECT",
                    fd);
    *offset = file.st_size;
    return FARO_OK;
}

static faro_status commit_to_file(struct commit *commit)
{
    const struct segment_sums *sums = &commit->sums;
    TRY(writer_check_uncommitted(commit->writer));
    if ((unsigned)sums->kind > FARO_CHECKSUM_CRC32C)
        return fail(FARO_E_ARGUMENT, "`checksum` has an unknown value");
    if (!commit->lengths || (sums->kind && !sums->values))
        return fail(FARO_E_ARGUMENT, "`lengths` or `checksums` is NULL");
    TRY(find_end(commit->fd, &commit->offset));
    if (sums->kind)
        segment_sums_reset(sums, commit->writer->options.partitions);
    faro_status status = write_map(commit);
    if (status && ftruncate(commit->fd, (off_t)commit->offset) != 0)
        message_set(errno, "%s; nor can the file be cut back", message_get());
    return status;
}

faro_status faro_writer_commit_fd(faro_writer *writer, int fd, faro_checksum checksum,
                                  uint64_t *lengths, uint64_t *checksums)
{
    struct commit commit = {
        .writer = writer, .fd = fd, .lengths = lengths, .sums = {checksum, checksums}};
    faro_status status = tenant_enter(&writer->tenant);
    return tenant_leave(&writer->tenant, status ? status : commit_to_file(&commit));
}
