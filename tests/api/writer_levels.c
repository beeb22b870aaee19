/* A writer's zstd levels, and the memory that they take. libzstd itself decodes the files. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "api/model.h"

SANDBOX_SUITE(api_writer_levels);

#define VALUE_BYTES 200

static faro_writer_options options_for(int64_t level)
{
    return *SIZED(faro_writer_options, .numbered = 1, .framing = FARO_FRAMING_RAW,
                  .codec = FARO_CODEC_ZSTD, .level = level);
}

/* Writes `size` bytes of words as a map, checks it, and returns its size. */
static uint64_t stored_size(faro_engine *engine, faro_writer_options options, size_t size)
{
    char *plain = malloc(size + 32), *back = malloc(size);
    for (size_t at = 0, n = 0; at < size; n++)
        at += sprintf(plain + at, "word%zu and %zu ", n * n % 1013, n * 7 % 97);
    faro_writer *writer;
    assert_ok(faro_writer_open(engine, &options, &writer));
    for (size_t at = 0; at < size; at += VALUE_BYTES)
        assert_ok(faro_writer_put(
            writer, &(faro_record){.value = {plain + at, MIN(VALUE_BYTES, size - at)}}, 1));
    uint64_t length;
    int fd = open("map.data", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_ok(faro_writer_commit_fd(writer, fd, FARO_CHECKSUM_NONE, &length, NULL));
    faro_writer_close(writer);
    close(fd);

    size_t file_size;
    char *file = read_file("map.data", &file_size);
    cr_assert(file_size == length && ZSTD_decompress(back, size, file, file_size) == size);
    cr_assert_eq(memcmp(back, plain, size), 0);
    free(file);
    free(back);
    free(plain);
    return length;
}

Test(api_writer_levels, compress_more_as_they_rise_in_every_setting)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        faro_engine *engine = open_engine(&all[i]);
        uint64_t usual = stored_size(engine, options_for(0), 20 * KIB);
        cr_assert_eq(stored_size(engine, options_for(1), 20 * KIB), usual);
        cr_assert_gt(stored_size(engine, options_for(-131072), 20 * KIB), usual);
        cr_assert_lt(stored_size(engine, options_for(22), 20 * KIB), usual);
        close_engine(engine);
    }
}

Test(api_writer_levels, spill_the_batch_to_make_room_for_the_encoder)
{
    struct host host = {.limit_bytes = 20 * MIB};
    faro_engine *engine = open_hosted_engine(&host);
    stored_size(engine, options_for(1), 5 * MIB);
    cr_assert_eq(usage_of(engine).spill_bytes, 0);
    stored_size(engine, options_for(9), 5 * MIB);
    cr_assert(usage_of(engine).spill_bytes > 0 && host.granted_bytes == 0);
    close_engine(engine);
}

Test(api_writer_levels, are_the_default_for_a_program_that_knows_none)
{
    faro_engine *engine = open_engine_of(64 * MIB);
    faro_writer_options older = options_for(99);
    older.size = offsetof(faro_writer_options, level);
    cr_assert_eq(stored_size(engine, older, 20 * KIB),
                 stored_size(engine, options_for(1), 20 * KIB));
    close_engine(engine);
}

Test(api_writer_levels, and_snappy_are_refused_where_they_do_not_apply)
{
    static const int64_t wrong[] = {23, -131073, INT64_MAX, INT64_MIN};
    faro_engine *engine = open_engine_of(64 * MIB);
    faro_writer *writer;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        faro_writer_options options = options_for(wrong[i]);
        assert_fails(faro_writer_open(engine, &options, &writer), FARO_E_ARGUMENT, "to 22");
    }
    assert_fails(faro_writer_open(engine, SIZED(faro_writer_options, .level = 3), &writer),
                 FARO_E_ARGUMENT, "FARO_CODEC_ZSTD");

    const faro_writer_options *snappy = SIZED(faro_writer_options, .codec = FARO_CODEC_SNAPPY);
    const char *dir = "set";
    faro_builder *builder;
    assert_fails(faro_builder_open(engine,
                                   SIZED(faro_builder_options, .dirs = &dir, .dir_count = 1),
                                   snappy, &builder),
                 FARO_E_ARGUMENT, "snappy");
    builder = open_builder(engine, dir, NULL);
    writer = fill_writer(engine, snappy, &(struct list){0});
    assert_fails(faro_writer_commit(writer, builder, 0), FARO_E_ARGUMENT, "codec");
    faro_writer_close(writer);
    faro_builder_close(builder);
    close_engine(engine);

    assert_fails(
        faro_engine_open(SIZED(faro_engine_options, .spill_codec = FARO_CODEC_SNAPPY), &engine),
        FARO_E_ARGUMENT, "spill_codec");
}
