#include "sink/files_sink.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/checksum.h"
#include "io/file.h"
#include "key/string_index.h"
#include "sink/dataset_sink.h"
#include "sink/hive_path.h"
#include "sink/shard_names.h"
#include "sort/partition_sort.h"

#define KEPT_FDS_MAX 65536
#define WRITE_DEPTH_MAX 8
/* Finishing fewer files than this takes less time than starting a thread. */
#define FILES_PER_FINISHER 64

struct files_sink {
    struct sink sink;
    const char *suffix;
    bool named, by_value;
    unsigned dir_count;
    /* The first files stay open, and are shared. The others are opened for each write. */
    _Atomic int *kept_fds;
    uint32_t kept_count;
    /* Direct I/O needs a partial block for each file, so only the first ones may have it. */
    struct region partial_blocks;
    uint32_t direct_count;

    pthread_mutex_t mutex; /* guards the rest, which moves as it grows */
    uint32_t count;
    uint32_t highest_shard;     /* in any name */
    struct region totals;       /* a struct part_total for each file */
    struct record_buffer paths; /* of named files, as the values */
    struct string_index by_path;
};

struct part_total {
    uint64_t bytes; /* after the preamble */
    uint64_t records;
};

struct location {
    unsigned dir;
    char path[PATH_MAX];
};

/* An operator's sink may be one that encodes its records for this one. */
static struct files_sink *files_of(const struct sink *sink)
{
    return (struct files_sink *)(sink->target ?: sink);
}

static struct part_total *total_of(const struct files_sink *files, uint32_t file)
{
    return (struct part_total *)files->totals.data + file;
}

static faro_status check_suffix(const char *suffix)
{
    struct bytes text = {(const uint8_t *)suffix, strlen(suffix)};
    if (strchr(suffix, '/') || text.size > NAME_MAX - strlen("part-16777215-16777215"))
        return fail(FARO_E_ARGUMENT, "the suffix %s cannot end a file name; use one like .csv.gz",
                    quoted_text(text).text);
    return FARO_OK;
}

/* Takes half of the descriptors that remain after a worker's ring, input and scratch file. */
static faro_status divide_descriptors(struct files_sink *files)
{
    unsigned limit = files->sink.job->engine->machine.descriptors,
             workers = files->sink.job->workers;
    unsigned others = 16 + 3 * workers + 3 * files->dir_count;
    unsigned ours = (limit - MIN(limit, others)) / 2;
    files->sink.write_depth = CLAMP(ours / 2 / workers, 1, WRITE_DEPTH_MAX);

    uint32_t kept = MIN(ours - MIN(ours, workers * files->sink.write_depth), KEPT_FDS_MAX);
    if (!files->named)
        kept = MIN(kept, files->count);
    files->kept_fds = malloc((kept + 1) * sizeof *files->kept_fds);
    if (!files->kept_fds)
        return fail_memory();
    for (; files->kept_count < kept; files->kept_count++)
        atomic_init(&files->kept_fds[files->kept_count], -1);
    return FARO_OK;
}

/* A value's file is placed by its path, because its number depends on the workers' timing. */
static unsigned dir_of(const struct files_sink *files, uint32_t file, const char *path)
{
    return (files->by_value ? checksum_xxh3(path, strlen(path)) : file) % files->dir_count;
}

static void locate(struct files_sink *files, uint32_t file, struct location *location)
{
    if (!files->named) {
        snprintf(location->path, PATH_MAX, PART_NAME_FORMAT, file, files->suffix);
        location->dir = file % files->dir_count;
        return;
    }
    pthread_mutex_lock(&files->mutex);
    struct bytes path = record_buffer_value(&files->paths, file);
    memcpy(location->path, path.data, path.size);
    pthread_mutex_unlock(&files->mutex);
    location->path[path.size] = '\0';
    location->dir = dir_of(files, file, location->path);
}

static faro_status fail_to_write(const struct files_sink *files, const struct location *location,
                                 int error)
{
    return fail_system(error, "cannot write %s/%s",
                       dataset_builder_path(files->sink.builder, location->dir), location->path);
}

/*
 * A file system that ignores letter case gives two values one file, and they would overwrite each
 * other. So a new file gets a byte at once, and one that has a byte already is not new.
 */
static faro_status create_named(struct files_sink *files, const struct location *location)
{
    int fd;
    TRY(dataset_builder_open_file(files->sink.builder, location->dir, location->path, &fd));
    faro_status status = FARO_OK;
    if (lseek(fd, 0, SEEK_END) > 0)
        status = fail(FARO_E_INPUT,
                      "the file system cannot tell %s from another value's file, as when it "
                      "ignores letter case; write to another, or use {partitioner hash}",
                      location->path);
    else if (ftruncate(fd, 1) != 0)
        status = fail_to_write(files, location, errno);
    close(fd);
    return status;
}

static faro_status find_or_add(struct files_sink *files, struct location *location, uint32_t *file)
{
    struct bytes path = bytes_of_string(location->path);
    *file = string_index_find(&files->by_path, &files->paths, path);
    if (*file != STRING_ABSENT)
        return FARO_OK;
    if (files->count == PARTITIONS_MAX && sink_has_shards(files->sink.options))
        return fail(FARO_E_LIMIT, "more than %u shards; make them larger", PARTITIONS_MAX);
    if (files->count == PARTITIONS_MAX)
        return fail(FARO_E_LIMIT, "more than %u distinct values; use {partitioner hash}",
                    PARTITIONS_MAX);
    TRY(region_grow(&files->totals, files->sink.job->budget,
                    (files->count + 1) * sizeof(struct part_total)));
    location->dir = dir_of(files, files->count, location->path);
    TRY(create_named(files, location));
    TRY(string_index_add(&files->by_path, &files->paths, path));
    *file = files->count++;
    return FARO_OK;
}

faro_status files_sink_find(struct sink *sink, const struct bytes *values, uint32_t *file)
{
    struct files_sink *files = files_of(sink);
    struct location location;
    TRY(hive_path(sink->options->folder_names, values, sink->options->folder_count, files->suffix,
                  location.path));
    pthread_mutex_lock(&files->mutex);
    faro_status status = find_or_add(files, &location, file);
    pthread_mutex_unlock(&files->mutex);
    return status;
}

faro_status files_sink_next_shard(struct sink *sink, uint32_t *file)
{
    struct files_sink *files = files_of(sink);
    struct location location;
    locate(files, *file, &location);
    uint32_t number = shard_name_number(location.path, files->suffix) + 1;
    shard_name_renumber(location.path, files->suffix, number, PART_DIGITS_MIN);
    pthread_mutex_lock(&files->mutex);
    files->highest_shard = MAX(files->highest_shard, number);
    faro_status status = find_or_add(files, &location, file);
    pthread_mutex_unlock(&files->mutex);
    return status;
}

static faro_status add_first_shards(struct files_sink *files)
{
    struct sink_options *options = files->sink.options;
    struct partitioning *partitioning = &options->schema.partitioning;
    if (options->split_count)
        *partitioning = (struct partitioning){PARTITIONER_SPLIT, .count = options->split_count};
    for (uint32_t group = 0, file; group < MAX(partitioning->count, 1); group++) {
        struct location location;
        TRY(job_check(files->sink.job));
        shard_name_first(options, group, files->suffix, location.path);
        TRY(find_or_add(files, &location, &file));
        for (uint64_t i = 1; i < options->shards; i++)
            TRY(job_check(files->sink.job) ?: files_sink_next_shard(&files->sink, &file));
    }
    return FARO_OK;
}

void files_sink_count(struct sink *sink, const struct selection *sorted)
{
    struct files_sink *files = (struct files_sink *)sink;
    pthread_mutex_lock(&files->mutex);
    for (size_t begin = 0, end; begin < sorted->count; begin = end) {
        end = partition_end(sorted, begin);
        total_of(files, entry_partition(sorted->entries[begin]))->records += end - begin;
    }
    pthread_mutex_unlock(&files->mutex);
    files->sink.job->stats.records_out += sorted->count;
}

uint32_t files_sink_file_count(const struct sink *sink)
{
    return files_of(sink)->count;
}

void files_sink_save(const struct sink *sink, struct packer *packer)
{
    const struct files_sink *files = files_of(sink);
    pack_number(packer, files->count);
    for (uint32_t file = 0; file < files->count; file++) {
        if (files->named)
            pack_string(packer, record_buffer_value(&files->paths, file));
        pack_number(packer, total_of(files, file)->records);
    }
}

static faro_status restore_name(struct files_sink *files, struct unpacker *unpacker)
{
    struct bytes path = unpack_string(unpacker);
    unpacker->bad |= !path.size || path.size >= PATH_MAX;
    TRY(unpack_check(unpacker));
    struct location location;
    *(char *)mempcpy(location.path, path.data, path.size) = '\0';
    uint32_t file;
    return find_or_add(files, &location, &file);
}

faro_status files_sink_restore(struct sink *sink, struct unpacker *unpacker)
{
    struct files_sink *files = files_of(sink);
    size_t count = unpack_count(unpacker, 1);
    for (uint32_t file = 0; file < count; file++) {
        if (files->named)
            TRY(restore_name(files, unpacker));
        unpacker->bad |= file >= files->count;
        TRY(unpack_check(unpacker));
        total_of(files, file)->records = unpack_number(unpacker);
        files->sink.job->stats.records_out += total_of(files, file)->records;
    }
    return FARO_OK;
}

static uint8_t *partial_block_of(const struct files_sink *files, uint32_t file)
{
    return file < files->direct_count ? files->partial_blocks.data + file * IO_ALIGN : NULL;
}

static faro_status place(struct sink *sink, struct append *appends, size_t count)
{
    struct files_sink *files = (struct files_sink *)sink;
    pthread_mutex_lock(&files->mutex);
    for (size_t i = 0; i < count; i++) {
        struct append *append = &appends[i];
        struct part_total *total = total_of(files, append->file);
        append->offset = sink->preamble_bytes + total->bytes;
        total->bytes += append->size;
        total->records += append->records;
        if (append->file < files->direct_count)
            sink_exchange_block(partial_block_of(files, append->file), append);
    }
    pthread_mutex_unlock(&files->mutex);
    return FARO_OK;
}

static faro_status open_file(struct sink *sink, uint32_t file, int *fd)
{
    struct files_sink *files = (struct files_sink *)sink;
    bool kept = file < files->kept_count;
    if (kept && (*fd = files->kept_fds[file]) >= 0)
        return FARO_OK;
    struct location location;
    locate(files, file, &location);
    TRY(dataset_builder_open_file(sink->builder, location.dir, location.path, fd));
    if (file < files->direct_count)
        file_set_direct(*fd, true);
    int rival = -1;
    if (kept && !atomic_compare_exchange_strong(&files->kept_fds[file], &rival, *fd)) {
        close(*fd);
        *fd = rival;
    }
    return FARO_OK;
}

static faro_status end_write(struct sink *sink, uint32_t file, const struct io_op *op, bool dropped)
{
    struct files_sink *files = (struct files_sink *)sink;
    int error = op->error;
    if (file >= files->kept_count && close(op->fd) != 0 && errno != EINTR)
        error = error ?: errno;
    if (!error || dropped)
        return FARO_OK;
    struct location location;
    locate(files, file, &location);
    return fail_to_write(files, &location, error);
}

/* Leaves the file's whole size in its total. */
static faro_status finish_file(struct files_sink *files, uint32_t file)
{
    struct sink *sink = &files->sink;
    uint64_t *size = &total_of(files, file)->bytes;
    bool kept = file < files->kept_count, empty = !*size;
    if (!kept && !empty && !sink->preamble_bytes && !sink->codec && !sink->direct)
        return FARO_OK;
    int fd;
    struct location location;
    locate(files, file, &location);
    TRY(open_file(sink, file, &fd));
    if (kept)
        files->kept_fds[file] = -1;
    *size += sink->preamble_bytes;
    /* An empty named file still has the byte that create_named() gave it. */
    int error = empty && files->named && ftruncate(fd, 0) != 0 ? errno : 0;
    faro_status status =
        sink_complete_file(sink, fd, location.path, partial_block_of(files, file), size);
    if (close(fd) != 0 && errno != EINTR)
        error = error ?: errno;
    if (status)
        return fail_at(status, "%s", dataset_builder_path(sink->builder, location.dir));
    return error ? fail_to_write(files, &location, error) : FARO_OK;
}

static faro_status finish_share(struct worker *worker, void *context)
{
    struct files_sink *files = context;
    for (uint32_t file = worker->index; file < files->count; file += worker->count) {
        TRY(worker_check(worker));
        TRY(finish_file(files, file));
    }
    return FARO_OK;
}

/* Only now is it known how many digits the shards' numbers need. */
static faro_status widen_name(struct files_sink *files, uint32_t number, struct location *location)
{
    int digits = shard_digits(files->highest_shard);
    if (shard_digits(number) == digits)
        return FARO_OK;
    struct location old = *location;
    shard_name_renumber(location->path, files->suffix, number, digits);
    return dataset_builder_rename(files->sink.builder, old.dir, old.path, location->path);
}

/* The shards of a result that has no splits or partitions are a partition each. */
static bool shards_are_partitions(const struct files_sink *files)
{
    return !files->by_value &&
           files->sink.options->schema.partitioning.partitioner == PARTITIONER_CUSTOM;
}

static faro_status add_part(struct files_sink *files, uint32_t file)
{
    struct location location;
    locate(files, file, &location);
    struct dataset_part part = {
        .name = location.path,
        .dir = location.dir,
        .position.record = files->named ? 0 : file,
        .bytes = total_of(files, file)->bytes,
        .records = total_of(files, file)->records,
    };
    if (files->highest_shard) {
        uint32_t number = shard_name_number(location.path, files->suffix);
        part.continues = number && !shards_are_partitions(files);
        TRY(widen_name(files, number, &location));
    }
    return dataset_builder_add(files->sink.builder, &part);
}

static faro_status commit(struct sink *sink)
{
    struct files_sink *files = (struct files_sink *)sink;
    unsigned workers = CLAMP(files->count / FILES_PER_FINISHER, 1, sink->job->workers);
    stats_phase(&sink->job->stats, "commit", 0);
    TRY(workers_run(sink->job, workers, finish_share, files));
    for (uint32_t file = 0; file < files->count; file++)
        TRY(add_part(files, file));
    if (shards_are_partitions(files))
        sink->options->schema.partitioning.count = files->count;
    return dataset_builder_commit(sink->builder, &sink->options->schema);
}

static void close_files(struct sink *sink)
{
    struct files_sink *files = (struct files_sink *)sink;
    for (uint32_t file = 0; file < files->kept_count; file++)
        if (files->kept_fds[file] >= 0)
            close(files->kept_fds[file]);
    free(files->kept_fds);
    region_free(&files->partial_blocks);
    region_free(&files->totals);
    region_free(&files->by_path.slots);
    record_buffer_free(&files->paths);
}

faro_status files_sink_open(struct job *job, struct sink_options *options, struct sink **sink)
{
    static const struct sink_methods methods = {place, open_file, end_write, commit,
                                                .close = close_files};
    TRY(sink_create(job, options, &methods, sizeof(struct files_sink), sink));
    struct files_sink *files = (struct files_sink *)*sink;
    files->suffix = options->suffix ?: format_extension(&options->schema.format);
    files->by_value = options->schema.layout == LAYOUT_HIVE;
    files->named = files->by_value || options->split_count || sink_limits_shards(options);
    files->dir_count = options->paths.count;
    files->count = files->named ? 0 : options->schema.partitioning.count;
    files->paths.budget = job->budget;
    TRY(check_suffix(files->suffix));
    TRY(sink_set_codec(*sink, files->suffix));
    TRY(dataset_sink_open_builder(*sink));
    TRY(divide_descriptors(files));

    /* Only on request: many files get short writes, which the page cache joins into long ones. */
    (*sink)->direct = job->engine->direct == FARO_DIRECT_ON;
    if ((*sink)->direct) {
        size_t affordable = MIN(job->record_limit_bytes, MAX(job->work_bytes, MIB)) / 2 / IO_ALIGN;
        files->direct_count = MIN(affordable, files->count ?: PARTITIONS_MAX);
        TRY(region_reserve(&files->partial_blocks, job->budget, files->direct_count * IO_ALIGN));
    }
    if (files->named && !files->by_value)
        return add_first_shards(files);
    return region_reserve(&files->totals, job->budget,
                          (files->count + 1) * sizeof(struct part_total));
}
