/* The table of files: their names, sizes and descriptors. part_files_port.c moves the bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "codec/checksum.h"
#include "io/file.h"
#include "jobs/output_name.h"
#include "jobs/part_files_table.h"
#include "sort/partition_sort.h"

#define KEPT_FDS_MAX 65536
#define FDS_PER_PORT_MAX 8
#define FIRST_SLOT_COUNT 1024
/* Fewer are finished sooner than a thread starts. */
#define FILES_PER_FINISHER 64

struct part_total {
    uint64_t bytes; /* after the top */
    uint64_t records;
};

struct location {
    unsigned dir;
    char path[PATH_MAX];
};

static struct part_total *total_of(const struct part_files *files, uint32_t file)
{
    return (struct part_total *)files->totals.data + file;
}

static faro_status check_suffix(const char *suffix)
{
    struct bytes text = {(const uint8_t *)suffix, strlen(suffix)};
    if (strchr(suffix, '/') || text.size > NAME_MAX - strlen("part-16777215"))
        return fail(FARO_E_ARGUMENT, "the suffix %s cannot end a file name; use one like .csv.gz",
                    quoted_text(text).text);
    return output_check_name(suffix);
}

static faro_status store_top(struct part_files *files)
{
    struct budget *budget = &files->engine->budget;
    struct bytes top = files->options.top;
    if (!top.size)
        return FARO_OK;
    TRY(region_reserve(&files->top, budget, encoder_bound(files->codec, top.size)));
    if (files->codec == CODEC_NONE) {
        memcpy(files->top.data, top.data, top.size);
        files->top_bytes = top.size;
        return FARO_OK;
    }
    struct encoder *encoder;
    TRY(encoder_open(files->codec, budget, &encoder));
    faro_status status = encoder_run(encoder, top, files->top.data, &files->top_bytes);
    encoder_close(encoder);
    return status;
}

/* Takes half of the descriptors that remain after a worker's ring, input and scratch file. */
static faro_status divide_descriptors(struct part_files *files)
{
    unsigned limit = files->engine->machine.descriptors, workers = files->engine->workers;
    unsigned others = 16 + 3 * workers + 3 * files->options.target->dir_count;
    unsigned ours = (limit - MIN(limit, others)) / 2;
    files->fds_per_port = CLAMP(ours / 2 / workers, 1, FDS_PER_PORT_MAX);

    uint32_t kept = MIN(ours - MIN(ours, workers * files->fds_per_port), KEPT_FDS_MAX);
    if (files->options.count)
        kept = MIN(kept, files->options.count);
    files->kept_fds = malloc((kept + 1) * sizeof *files->kept_fds);
    if (!files->kept_fds)
        return fail_memory();
    for (; files->kept_count < kept; files->kept_count++)
        atomic_init(&files->kept_fds[files->kept_count], -1);
    return FARO_OK;
}

static faro_status prepare(struct part_files *files)
{
    TRY(check_suffix(files->options.suffix));
    engine_set_aside(files->engine, files->engine->workers * encoder_memory_bytes(files->codec));
    TRY(store_top(files));
    TRY(divide_descriptors(files));
    return region_reserve(&files->totals, &files->engine->budget,
                          (files->count + 1) * sizeof(struct part_total));
}

faro_status part_files_open(struct faro_engine *engine, const struct part_files_options *options,
                            struct part_files **result)
{
    struct part_files *files = malloc(sizeof *files);
    if (!files)
        return fail_memory();
    *files = (struct part_files){
        .engine = engine,
        .options = *options,
        .codec = codec_of_name(options->suffix, NULL),
        .turn = TURN_INIT,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .count = options->count,
        .paths.budget = &engine->budget,
    };
    faro_status status = prepare(files);
    if (status == FARO_OK)
        *result = files;
    else
        part_files_close(files);
    return status;
}

void part_files_close(struct part_files *files)
{
    if (!files)
        return;
    for (uint32_t file = 0; file < files->kept_count; file++)
        if (files->kept_fds[file] >= 0)
            close(files->kept_fds[file]);
    free(files->kept_fds);
    region_free(&files->top);
    region_free(&files->totals);
    region_free(&files->slots);
    arena_free(&files->paths);
    free(files);
}

/* By the path, because a named file's number depends on timing. */
static unsigned dir_of_path(const struct part_files *files, const char *path)
{
    return checksum_xxh3(path, strlen(path)) % files->options.target->dir_count;
}

/* With the mutex held. */
static struct bytes path_of(const struct part_files *files, uint32_t file)
{
    struct records paths = arena_records(&files->paths);
    return records_value(&paths, file);
}

static void locate(struct part_files *files, uint32_t file, struct location *location)
{
    if (files->options.count) {
        snprintf(location->path, PATH_MAX, PART_NAME_FORMAT, file, files->options.suffix);
        location->dir = file % files->options.target->dir_count;
        return;
    }
    pthread_mutex_lock(&files->mutex);
    struct bytes path = path_of(files, file);
    memcpy(location->path, path.data, path.size);
    pthread_mutex_unlock(&files->mutex);
    location->path[path.size] = '\0';
    location->dir = dir_of_path(files, location->path);
}

static faro_status fail_to_write(const struct part_files *files, const struct location *location,
                                 int error)
{
    return fail_system(error, "cannot write %s/%s",
                       dataset_builder_path(files->options.builder, location->dir), location->path);
}

faro_status part_files_fail(struct part_files *files, uint32_t file, int error)
{
    struct location location;
    locate(files, file, &location);
    return fail_to_write(files, &location, error);
}

/* The slot that holds `path`, or the free one where it belongs. */
static uint32_t *slot_of(const struct part_files *files, struct bytes path)
{
    uint32_t *slots = (uint32_t *)files->slots.data;
    for (size_t at = checksum_xxh3(path.data, path.size) >> 32;; at++) {
        uint32_t *slot = &slots[at & (files->slot_count - 1)];
        if (!*slot || bytes_equal(path_of(files, *slot - 1), path))
            return slot;
    }
}

static faro_status make_room_for_name(struct part_files *files)
{
    struct budget *budget = &files->engine->budget;
    TRY(region_grow(&files->totals, budget, (files->count + 1) * sizeof(struct part_total)));
    if (files->count < files->slot_count / 2)
        return FARO_OK;

    size_t slot_count = MAX(2 * files->slot_count, FIRST_SLOT_COUNT);
    TRY(region_reserve(&files->slots, budget, slot_count * sizeof(uint32_t)));
    memset(files->slots.data, 0, slot_count * sizeof(uint32_t));
    files->slot_count = slot_count;
    for (uint32_t file = 0; file < files->count; file++)
        *slot_of(files, path_of(files, file)) = file + 1;
    return FARO_OK;
}

/*
 * A file system that ignores letter case gives two values one file, and they would overwrite each
 * other. So a new file gets a byte at once, and one that has a byte already is not new.
 */
static faro_status create_named(struct part_files *files, const struct location *location)
{
    int fd;
    TRY(dataset_builder_open_file(files->options.builder, location->dir, location->path, &fd));
    faro_status status = FARO_OK;
    if (lseek(fd, 0, SEEK_END) > 0)
        status = fail(FARO_E_INPUT,
                      "the file system cannot tell %s from another value's file, as when it "
                      "ignores letter case; write to another, or use --partitioner hash",
                      location->path);
    else if (ftruncate(fd, 1) != 0)
        status = fail_to_write(files, location, errno);
    close(fd);
    return status;
}

static faro_status find_or_add(struct part_files *files, struct location *location, uint32_t *file)
{
    TRY(make_room_for_name(files));
    struct bytes path = {(const uint8_t *)location->path, strlen(location->path)};
    uint32_t *slot = slot_of(files, path);
    if (!*slot) {
        if (files->count == PARTITIONS_MAX)
            return fail(FARO_E_LIMIT, "more than %u distinct values; use --partitioner hash",
                        PARTITIONS_MAX);
        location->dir = dir_of_path(files, location->path);
        TRY(create_named(files, location));
        TRY(arena_append(&files->paths, (struct bytes){path.data, 0}, path));
        *slot = ++files->count;
    }
    *file = *slot - 1;
    return FARO_OK;
}

faro_status part_files_find(struct part_files *files, const struct bytes *values, uint32_t *file)
{
    struct location location;
    TRY(part_files_hive_path(&files->options, values, location.path));
    pthread_mutex_lock(&files->mutex);
    faro_status status = find_or_add(files, &location, file);
    pthread_mutex_unlock(&files->mutex);
    return status;
}

void part_files_claim(struct part_files *files, struct part_claim *claims, size_t count)
{
    pthread_mutex_lock(&files->mutex);
    for (struct part_claim *claim = claims; claim < claims + count; claim++) {
        struct part_total *total = total_of(files, claim->file);
        claim->offset = files->top_bytes + total->bytes;
        total->bytes += claim->size;
        total->records += claim->records;
    }
    pthread_mutex_unlock(&files->mutex);
}

void part_files_count(struct part_files *files, const struct selection *sorted)
{
    pthread_mutex_lock(&files->mutex);
    for (size_t begin = 0, end; begin < sorted->count; begin = end) {
        end = partition_end(sorted, begin);
        total_of(files, entry_partition(sorted->entries[begin]))->records += end - begin;
    }
    pthread_mutex_unlock(&files->mutex);
    files->engine->stats.records_out += sorted->count;
}

void part_files_save(const struct part_files *files, struct packer *packer)
{
    pack_number(packer, files->count);
    for (uint32_t file = 0; file < files->count; file++) {
        if (!files->options.count)
            pack_string(packer, path_of(files, file));
        pack_number(packer, total_of(files, file)->records);
    }
}

static faro_status restore_name(struct part_files *files, struct unpacker *unpacker)
{
    struct bytes path = unpack_string(unpacker);
    unpacker->bad |= !path.size || path.size >= PATH_MAX;
    TRY(unpack_check(unpacker));
    struct location location;
    *(char *)mempcpy(location.path, path.data, path.size) = '\0';
    uint32_t file;
    return find_or_add(files, &location, &file);
}

faro_status part_files_restore(struct part_files *files, struct unpacker *unpacker)
{
    size_t count = unpack_count(unpacker, 1);
    for (uint32_t file = 0; file < count; file++) {
        if (!files->options.count)
            TRY(restore_name(files, unpacker));
        unpacker->bad |= file >= files->count;
        TRY(unpack_check(unpacker));
        total_of(files, file)->records = unpack_number(unpacker);
        files->engine->stats.records_out += total_of(files, file)->records;
    }
    return FARO_OK;
}

faro_status part_files_descriptor(struct part_files *files, uint32_t file, int *fd)
{
    bool kept = file < files->kept_count;
    if (kept && (*fd = files->kept_fds[file]) >= 0)
        return FARO_OK;

    struct location location;
    locate(files, file, &location);
    TRY(dataset_builder_open_file(files->options.builder, location.dir, location.path, fd));
    int rival = -1;
    if (kept && !atomic_compare_exchange_strong(&files->kept_fds[file], &rival, *fd)) {
        close(*fd);
        *fd = rival;
    }
    return FARO_OK;
}

/* For the few bytes that go before and after a file's records. */
static faro_status write_small(struct part_files *files, uint32_t file, int fd, struct bytes bytes,
                               uint64_t offset)
{
    if (!bytes.size)
        return FARO_OK;
    struct location location;
    locate(files, file, &location);
    faro_status status = file_write(fd, location.path, bytes.data, bytes.size, offset);
    if (status != FARO_OK)
        return fail_at(status, "%s", dataset_builder_path(files->options.builder, location.dir));
    files->engine->stats.bytes_out += bytes.size;
    return FARO_OK;
}

faro_status part_files_write_top(struct part_files *files, uint32_t file, int fd)
{
    return write_small(files, file, fd, (struct bytes){files->top.data, files->top_bytes}, 0);
}

static uint64_t end_of_records(const struct part_files *files, uint32_t file)
{
    return files->top_bytes + total_of(files, file)->bytes;
}

static struct bytes trailer_of(const struct part_files *files, uint32_t file)
{
    return encoder_trailer(files->codec, end_of_records(files, file) == 0);
}

static faro_status complete(struct part_files *files, uint32_t file, int fd)
{
    if (!total_of(files, file)->bytes) {
        /* A named file still has its first byte. */
        if (!files->options.count && ftruncate(fd, 0) != 0)
            return part_files_fail(files, file, errno);
        TRY(part_files_write_top(files, file, fd));
    }
    return write_small(files, file, fd, trailer_of(files, file), end_of_records(files, file));
}

static faro_status finish_file(struct part_files *files, uint32_t file)
{
    bool kept = file < files->kept_count;
    if (!kept && total_of(files, file)->bytes && !trailer_of(files, file).size)
        return FARO_OK;

    int fd;
    TRY(part_files_descriptor(files, file, &fd));
    if (kept)
        files->kept_fds[file] = -1;
    faro_status status = complete(files, file, fd);
    if (close(fd) != 0 && errno != EINTR && status == FARO_OK)
        return part_files_fail(files, file, errno);
    return status;
}

static faro_status finish_share(struct worker *worker, void *context)
{
    struct part_files *files = context;
    for (uint32_t file = worker->index; file < files->count; file += worker->count) {
        TRY(worker_check(worker));
        TRY(finish_file(files, file));
    }
    return FARO_OK;
}

faro_status part_files_finish(struct part_files *files)
{
    unsigned workers = CLAMP(files->count / FILES_PER_FINISHER, 1, files->engine->workers);
    TRY(workers_run(files->engine, workers, finish_share, files));

    for (uint32_t file = 0; file < files->count; file++) {
        struct location location;
        locate(files, file, &location);
        struct dataset_part part = {
            .name = location.path,
            .dir = location.dir,
            .position.record = files->options.count ? file : 0,
            .bytes = end_of_records(files, file) + trailer_of(files, file).size,
            .records = total_of(files, file)->records,
        };
        TRY(dataset_builder_add(files->options.builder, &part));
    }
    return FARO_OK;
}
