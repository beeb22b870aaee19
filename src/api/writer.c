/* The public writer of map outputs, and the builder that collects them into a dataset. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/sized_struct.h"
#include "api/writer_options.h"
#include "dataset/dataset_builder.h"
#include "ops/partition/map_commit.h"

/* It tracks map numbers, so that a map committed twice, or never, stops the publishing. */
struct faro_builder {
    struct dataset_builder *files;
    struct schema schema;

    pthread_mutex_t mutex;
    void *claims; /* a tsearch() tree of the numbers that are committed or under way */
    uint32_t under_way;
    uint64_t committed;
    bool sealed; /* publishing has been tried */
};

/* The tree's keys are the numbers themselves, never dereferenced. */
static void *claim_of(uint32_t map)
{
    return (void *)(uintptr_t)map; /* NOLINT(performance-no-int-to-ptr) */
}

static int compare_claims(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void forget_claim(void *claim)
{
    (void)claim;
}

static bool is_claimed(const struct faro_builder *builder, uint32_t map)
{
    return tfind(claim_of(map), &builder->claims, compare_claims) != NULL;
}

faro_status faro_builder_open(faro_engine *engine, const faro_builder_options *given,
                              const faro_writer_options *maps, faro_builder **opened)
{
    faro_builder_options options;
    faro_writer_options map_options;
    *opened = NULL;
    TRY(sized_read(&options, sizeof options, given));
    TRY(writer_options_read(&map_options, maps));
    if (map_options.codec == FARO_CODEC_SNAPPY)
        return fail(FARO_E_ARGUMENT, "a dataset cannot hold snappy; use lz4 or zstd");
    if (!options.dirs || !options.dir_count || options.dir_count > MANIFEST_DIRS_MAX)
        return fail(FARO_E_ARGUMENT, "a dataset takes from 1 to %d `dirs`", MANIFEST_DIRS_MAX);

    struct faro_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return fail_memory();
    struct dataset_target target = {options.dirs, options.dir_count, .force = options.replace,
                                    .sync = options.sync};
    faro_status status = dataset_builder_open(engine, &target, &builder->files);
    if (status) {
        free(builder);
        return status;
    }
    builder->schema = schema_of_options(&map_options);
    pthread_mutex_init(&builder->mutex, NULL);
    *opened = builder;
    return FARO_OK;
}

void faro_builder_close(faro_builder *builder)
{
    if (!builder)
        return;
    dataset_builder_close(builder->files);
    tdestroy(builder->claims, forget_claim);
    pthread_mutex_destroy(&builder->mutex);
    free(builder);
}

static faro_status check_unsealed(const struct faro_builder *builder)
{
    return builder->sealed ? fail(FARO_E_ARGUMENT, "the builder has already been told to publish")
                           : FARO_OK;
}

static faro_status claim(struct faro_builder *builder, uint32_t map)
{
    TRY(check_unsealed(builder));
    if (is_claimed(builder, map))
        return fail(FARO_E_ARGUMENT, "another writer has taken map %u", map);
    if (!tsearch(claim_of(map), &builder->claims, compare_claims))
        return fail_memory();
    builder->under_way++;
    return FARO_OK;
}

/* Reserves a number for a map with that schema, until builder_resolve() keeps or frees it. */
static faro_status builder_claim(struct faro_builder *builder, uint32_t map,
                                 const struct schema *schema)
{
    TRY(schemas_match(schema, &builder->schema));
    pthread_mutex_lock(&builder->mutex);
    faro_status status = claim(builder, map);
    pthread_mutex_unlock(&builder->mutex);
    return status;
}

static void builder_resolve(struct faro_builder *builder, uint32_t map, bool committed)
{
    pthread_mutex_lock(&builder->mutex);
    builder->under_way--;
    if (committed)
        builder->committed++;
    else
        tdelete(claim_of(map), &builder->claims, compare_claims);
    pthread_mutex_unlock(&builder->mutex);
}

static faro_status publish(struct faro_builder *builder, uint32_t map_count)
{
    TRY(check_unsealed(builder));
    if (builder->under_way)
        return fail(FARO_E_ARGUMENT, "a writer is still committing");
    for (uint32_t map = 0; map < map_count; map++)
        if (!is_claimed(builder, map))
            return fail(FARO_E_ARGUMENT, "map %u has not been committed", map);
    if (builder->committed != map_count)
        return fail(FARO_E_ARGUMENT, "%" PRIu64 " maps were committed, not %u", builder->committed,
                    map_count);
    builder->sealed = true;
    return dataset_builder_commit(builder->files, &builder->schema);
}

faro_status faro_builder_publish(faro_builder *builder, uint32_t map_count)
{
    pthread_mutex_lock(&builder->mutex);
    faro_status status = publish(builder, map_count);
    pthread_mutex_unlock(&builder->mutex);
    return status;
}

faro_status faro_writer_open(faro_engine *engine, const faro_writer_options *given,
                             faro_writer **opened)
{
    faro_writer_options options;
    *opened = NULL;
    TRY(writer_options_read(&options, given));
    struct schema schema = schema_of_options(&options);
    return writer_open(engine, &options, framing_of_schema(&schema), opened);
}

static faro_status check_uncommitted(const struct faro_writer *writer)
{
    return writer->committed ? fail(FARO_E_ARGUMENT, "the writer has already committed") : FARO_OK;
}

faro_status faro_writer_put(faro_writer *writer, const faro_record *records, size_t count)
{
    return JOB_CALL(&writer->job, check_uncommitted(writer) ?: writer_put(writer, records, count));
}

static faro_status commit_to_builder(struct faro_writer *writer, struct faro_builder *builder,
                                     uint32_t map)
{
    struct schema schema = schema_of_options(&writer->options);
    TRY(builder_claim(builder, map, &schema));
    faro_status status = map_commit_run(
        &(struct map_commit){.writer = writer, .builder = builder->files, .map = map});
    builder_resolve(builder, map, status == FARO_OK);
    return status;
}

faro_status faro_writer_commit(faro_writer *writer, faro_builder *builder, uint32_t map)
{
    return JOB_CALL(&writer->job,
                    check_uncommitted(writer) ?: commit_to_builder(writer, builder, map));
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

static faro_status commit_to_file(struct map_commit *commit)
{
    const struct segment_sums *sums = &commit->sums;
    TRY(check_uncommitted(commit->writer));
    if ((unsigned)sums->kind > FARO_CHECKSUM_CRC32C)
        return fail(FARO_E_ARGUMENT, "`checksum` has an unknown value");
    if (!commit->lengths || (sums->kind && !sums->values))
        return fail(FARO_E_ARGUMENT, "`lengths` or `checksums` is NULL");
    TRY(find_end(commit->fd, &commit->offset));
    if (sums->kind)
        segment_sums_reset(sums, commit->writer->options.partitions);
    faro_status status = map_commit_run(commit);
    if (status && ftruncate(commit->fd, (off_t)commit->offset) != 0)
        message_set(errno, "%s; nor can the file be cut back", message_get());
    return status;
}

faro_status faro_writer_commit_fd(faro_writer *writer, int fd, faro_checksum checksum,
                                  uint64_t *lengths, uint64_t *checksums)
{
    struct map_commit commit = {
        .writer = writer, .fd = fd, .lengths = lengths, .sums = {checksum, checksums}};
    return JOB_CALL(&writer->job, commit_to_file(&commit));
}

size_t faro_writer_spill(faro_writer *writer)
{
    return lease_request_spill(&writer->job.lease);
}

void faro_writer_cancel(faro_writer *writer)
{
    writer->job.cancelled = true;
}

void faro_writer_close(faro_writer *writer)
{
    if (writer)
        writer_close(writer);
}
