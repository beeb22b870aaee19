/* Damaged and misleading datasets give an error, after a correct prefix at most. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataset_model.h"

MODEL_SUITE(dataset_damage);

static void flip(const char *path, size_t offset, unsigned bit)
{
    uint8_t byte = 0;
    int fd = open(path, O_RDWR);
    cr_assert_eq(pread(fd, &byte, 1, offset), 1);
    byte ^= 1 << bit;
    cr_assert_eq(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

static void assert_unreadable(faro_status status, const char *words)
{
    char *text;
    assert_fails(read_dataset("out", false, &text), status, words);
    free(text);
}

Test(dataset_damage, any_flipped_bit_is_caught)
{
    static const char *const files[] = {"out/map-1-00001.data", "out/map-1-00001.index",
                                        "out/map-1-00001.xxh3", "out/_manifest.json"};
    struct model model = {1, 3, 2500, 300, .padding = 300};
    model_write_to(&model, "out");
    char *expected = model_expect(&model, (faro_range){0, 2500, 0, 3});
    uint64_t seed = 1;
    for (size_t round = 0; round < 400; round++) {
        const char *path = files[round % COUNT_OF(files)];
        size_t size;
        free(read_file(path, &size));
        size_t offset = round < 4 ? 0 : round < 8 ? size - 1 : random_below(&seed, size);
        unsigned bit = random_below(&seed, 8);
        char *text;
        flip(path, offset, bit);
        faro_status status = read_dataset("out", false, &text);
        cr_assert(status == FARO_E_CORRUPT || status == FARO_E_LIMIT, "%s, byte %zu", path, offset);
        cr_assert(strncmp(text, expected, strlen(text)) == 0);
        free(text);
        flip(path, offset, bit);
    }
    assert_holds("out", &model);
    free(expected);
}

Test(dataset_damage, without_checks_an_index_still_cannot_mislead)
{
    char *text;
    model_write_to(&(struct model){1, 1, 4, .records = 100}, "out");
    for (size_t word = 0; word <= 4; word++) {
        flip("out/map-1-00000.index", word * 8 + 3, 0);
        assert_fails(read_dataset("out", true, &text), FARO_E_CORRUPT, "offsets do not fit");
        free(text);
        flip("out/map-1-00000.index", word * 8 + 3, 0);
    }
}

Test(dataset_damage, files_that_are_missing_cut_or_replaced_are_named)
{
    static const char *const cases[][2] = {
        {"rm out/map-1-00001.index", "out/map-1-00001.index is missing"},
        {"truncate -s -1 out/map-1-00000.data", "out/map-1-00000.data is damaged: it has"},
        {"echo >> out/map-1-00001.xxh3", "out/map-1-00001.xxh3 is damaged: it has"},
        {"mv out/*0.data x && ln -s ../x out/map-1-00000.data", "not a regular file"},
        {"truncate -s 200 out/_manifest.json", "out: _manifest.json is damaged: it is cut short"},
        {"rm out/_manifest.json && mkfifo out/_manifest.json", "cut short"},
        {"echo '{\"a\": 1}' > out/_manifest.json", "not laid out as faro writes it"},
    };
    model_write_to(&(struct model){1, 2, 4, .records = 100}, "good");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_shell("rm -rf out && cp -r good out && %s", cases[i][0]);
        assert_unreadable(FARO_E_CORRUPT, cases[i][1]);
    }
    assert_shell("sed '2s/1/3/' good/_manifest.json > out/_manifest.json");
    assert_unreadable(FARO_E_LIMIT, "format version 3");
}

static void write_manifest(const char *member, const char *second_dir)
{
    struct manifest manifest = {model_job->budget, .id = "0123456789abcdef0123456789abcdef"};
    struct schema schema = {LAYOUT_FILES, format_of_kind(FORMAT_LINES), .partitioning.count = 1};
    assert_ok(manifest_set_schema(&manifest, &schema));
    assert_ok(manifest_add_dir(&manifest, "/out"));
    if (second_dir)
        assert_ok(manifest_add_dir(&manifest, second_dir));
    assert_ok(manifest_add_member(&manifest, member, second_dir != NULL, 5, 1));
    assert_ok(manifest_write(&manifest, AT_FDCWD, "out/" MANIFEST_NAME));
    manifest_free(&manifest);
}

Test(dataset_damage, a_manifest_reaches_nothing_outside)
{
    assert_shell("mkdir out other && echo mine > other/file && ln -s ../other out/link");
    char *other = realpath("other", NULL), *file = realpath("other/file", NULL);
    const char *names[] = {"../other/file", file, "a/../../other/file", "", "a//b", MANIFEST_NAME};
    struct dataset_target target = {(const char *[]){"out"}, 1, .force = true};
    struct dataset_builder *builder;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_manifest(names[i], NULL);
        assert_unreadable(FARO_E_CORRUPT, "cannot be part of a dataset");
        assert_fails(dataset_builder_open(model_job->engine, &target, &builder), FARO_E_CORRUPT,
                     "out");
    }
    write_manifest("link/file", NULL);
    assert_unreadable(FARO_E_CORRUPT, "missing");
    assert_fails(dataset_builder_open(model_job->engine, &target, &builder), FARO_E_ARGUMENT,
                 "'link'");

    assert_shell("rm out/link");
    write_manifest("file", other);
    assert_unreadable(FARO_E_CORRUPT, "holds something else");
    model_write_to(&(struct model){.partitions = 1}, "out");
    assert_prints("mine\n", "cat other/file");
    free(other);
    free(file);
}

Test(dataset_damage, a_manifest_deletes_no_link_and_nothing_behind_one)
{
    static const char *const cases[][2] = {
        {"ln -s ../other/file out/file", "'file'"},
        {"mkfifo out/file", "'file'"},
        {"mkdir out/file && echo mine > out/file/inner", "'file/'"},
        {"ln -s ../other out/.faro-staging", "'.faro-staging'"},
        {"ln -s ../other out/.faro-kept", "'.faro-kept'"},
        {"mv out/_manifest.json other && ln -s ../other/_manifest.json out", "cannot tell"},
    };
    struct dataset_target target = {(const char *[]){"out"}, 1, .force = true};
    struct dataset_builder *builder;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_shell("rm -rf out other && mkdir out other && echo mine > other/file");
        write_manifest("file", NULL);
        assert_shell("%s && find out other > before", cases[i][0]);
        char *text;
        cr_assert_neq(read_dataset("out", false, &text), FARO_OK, "%s", cases[i][0]);
        free(text);
        cr_assert_neq(dataset_builder_open(model_job->engine, &target, &builder), FARO_OK);
        cr_assert(strstr(message_get(), cases[i][1]), "%s", message_get());
        assert_shell("find out other | cmp - before");
    }
}

Test(dataset_damage, a_stray_claim_deletes_nothing_among_other_files)
{
    assert_shell("mkdir out && echo mine | tee out/listed > out/unlisted");
    write_manifest("listed", NULL);
    assert_shell("mv out/_manifest.json out/.faro-0123456789abcdef0123456789abcdef-0");
    struct dataset_target target = {(const char *[]){"out"}, 1, .force = true};
    struct dataset_builder *builder;
    assert_fails(dataset_builder_open(model_job->engine, &target, &builder), FARO_E_ARGUMENT,
                 "unlisted");
    assert_prints("mine\n", "cat out/listed");
}

Test(dataset_damage, clearing_up_follows_no_link)
{
    struct model model = {1, 2, 4, .records = 100};
    model_write_to(&model, "other");
    model_write_to(&model, "out");
    assert_shell("mkdir out/.faro-{staging,kept} && ln -s ../../other out/.faro-staging &&"
                 "ln -s ../../other out/.faro-kept && ln -s other .faro-swap-out");
    model_write_to(&model, "out");
    assert_holds("other", &model);
    assert_prints("", "find out -name '.*'");
}
