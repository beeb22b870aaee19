/* What the builder publishes, refuses and leaves behind. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataset/map_output.h"
#include "dataset_model.h"
#include "io/directory.h"
#include "support/supervisor.h"

MODEL_SUITE(dataset_builder);

#define TARGET(with_force, ...)                                                                    \
    (&(struct dataset_target){(const char *[]){__VA_ARGS__},                                       \
                              COUNT_OF(((const char *[]){__VA_ARGS__})), .force = (with_force)})

static const struct model first = {1, 2, 3, .records = 20}, second = {2, 3, 2, .records = 30};

static void assert_turned_away(const struct dataset_target *target, const char *words)
{
    struct dataset_builder *builder;
    assert_fails(dataset_builder_open(model_job->engine, target, &builder), FARO_E_ARGUMENT, words);
}

Test(dataset_builder, replaces_a_dataset_only_by_force_and_nothing_else_ever)
{
    model_write(&first, TARGET(false, "deep/er/out/"));
    assert_shell("mv deep/er/out out && mkdir notes && touch notes/todo file");
    assert_turned_away(TARGET(false, "out"), "use --force");
    assert_turned_away(TARGET(true, "notes"), "'todo'");
    assert_turned_away(TARGET(true, "file"), "not a directory");
    assert_turned_away(TARGET(true, "new", "./new"), "named twice");
    assert_shell("test ! -e new && touch out/map-1-00002.data");
    assert_turned_away(TARGET(true, "out"), "'map-1-00002.data'");
    assert_holds("out", &first);

    assert_shell("rm out/map-1-00002.data");
    model_write(&second, TARGET(true, "out"));
    assert_holds("out", &second);
    assert_prints("_manifest.json\n", "ls -A out | grep -v ^map-2-");
}

Test(dataset_builder, locks_out_a_second_job_and_leaves_nothing_when_abandoned)
{
    struct dataset_builder *builder;
    struct schema schema;
    model_write_to(&first, "out");
    assert_shell("ls -A out > before");
    assert_ok(dataset_builder_open(model_job->engine, TARGET(true, "out", "new/er"), &builder));
    model_fill(&second, builder, &schema);
    assert_turned_away(TARGET(true, "out"), "another job");
    assert_turned_away(TARGET(true, "new/er"), "another job");
    assert_holds("out", &first);
    dataset_builder_close(builder);
    assert_shell("ls -A out | cmp - before && test ! -e new");
}

Test(dataset_builder, spreads_over_directories_that_stay_its_own)
{
    struct model model = {3, 30, 5, .records = 200};
    model_write(&model, TARGET(false, "all/a", "all/b", "all/c"));
    assert_prints("8\n8\n8\n", "for d in all/?; do find $d -name '*.data' -size +0 | wc -l; done");
    assert_turned_away(TARGET(true, "all/b"), "holds part of the dataset");

    assert_shell("cp -r all/a copy");
    model_write_to(&first, "copy");
    assert_holds("all/a", &model);
    assert_shell("mv all moved");
    assert_holds("moved/a", &model);
    assert_shell("mv moved all");

    model_write(&second, TARGET(true, "all/b", "all/a"));
    assert_holds("all/b", &second);
    assert_prints("", "find all -name 'map-1-*' ! -path 'all/c/*'");
    model_write(&first, TARGET(true, "all/b"));
    assert_prints("", "ls -A all/a");
}

Test(dataset_builder, keeps_arbitrary_bytes_and_compares_partitionings)
{
    static const uint8_t bytes[] = "\0\xff\n\"é,\n\\";
    struct records bounds = {bytes, (uint32_t[]){0, 1, 4, 9}, .count = 3};
    struct schema schema = {
        .format = format_of_kind(FORMAT_CSV),
        .header = {bytes, 9},
        .names = {bytes + 2, 7},
        .partitioning = {PARTITIONER_RANGE, 4, {bytes + 1, 2}, .bounds = bounds},
    };
    schema.partitioning.hash = bytes_of_string(KEY_HASH_NAME);
    struct dataset_builder *builder;
    struct dataset *dataset;
    assert_ok(dataset_builder_open(model_job->engine, TARGET(false, "\xff dir"), &builder));
    assert_ok(dataset_builder_commit(builder, &schema));
    dataset_builder_close(builder);
    assert_ok(dataset_open(model_job->engine, "\xff dir", &dataset));

    const struct schema *found = &dataset->manifest.schema;
    cr_assert(bytes_equal(found->header, schema.header) && bytes_equal(found->names, schema.names));
    cr_assert(format_equal(&found->format, &schema.format));
    cr_assert(partitioning_equal(&found->partitioning, &schema.partitioning));
    struct partitioning others[5];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = schema.partitioning;
    others[0].count++;
    others[1].key.size--;
    others[2].bounds.count--;
    others[3].bounds.values++;
    others[4].partitioner = PARTITIONER_CUSTOM;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_not(partitioning_equal(&found->partitioning, &others[i]));
    cr_assert_not(partitioning_equal(&others[4], &others[4]));
    dataset_close(dataset);
}

static faro_status add_file(struct dataset_builder *builder, const char *name, const char *text)
{
    struct dataset_part part = {name, dataset_builder_place(builder, 0), .records = 1};
    int fd;
    TRY(dataset_builder_open_file(builder, part.dir, name, &fd));
    part.bytes = dprintf(fd, "h\n%s", text);
    close(fd);
    return dataset_builder_add(builder, &part);
}

static faro_status add_map(struct dataset_builder *builder, const char *text)
{
    struct worker worker;
    struct map_output *output;
    TRY(worker_open(model_job, &worker));
    TRY(map_output_open(&worker, &(struct map_output_options){.partitions = 1}, &output));
    TRY(map_output_begin(output, builder, 0));
    TRY(map_output_write(output, 0, (struct bytes){(const uint8_t *)text, strlen(text)}));
    TRY(map_output_end(output, (struct position){0}, 1));
    map_output_close(output);
    worker_close(&worker);
    return FARO_OK;
}

/* Publishes a dataset that reads as `text` twice. No assertions: it also runs in a child. */
static faro_status replace(const struct dataset_target *target, bool plain, const char *text)
{
    struct dataset_builder *builder;
    struct schema schema = {plain ? LAYOUT_HIVE : LAYOUT_MAPS, format_of_kind(FORMAT_LINES),
                            .header = {(const uint8_t *)"h\n", 2}, .partitioning.count = 1};
    TRY(dataset_builder_open(model_job->engine, target, &builder));
    TRY(plain ? add_file(builder, "k=1/j=1/part-00000", text) : add_map(builder, text));
    TRY(plain ? add_file(builder, "k=1/j=2/part-00000", text) : add_map(builder, text));
    faro_status status = dataset_builder_commit(builder, &schema);
    dataset_builder_close(builder);
    return status;
}

struct replacement {
    const struct dataset_target *target;
    bool plain;
};

static int replace_by_new(void *context)
{
    const struct replacement *replacement = context;
    return replace(replacement->target, replacement->plain, "new\n");
}

/*
 * Replaces in a child, killed as it is about to change a name for the nth time, from 0. False if it
 * changed fewer. Files are made in staging, so opening one does not count.
 */
static bool replace_until_killed(const struct dataset_target *target, bool plain, int nth)
{
    struct supervisor supervisor = {.watched = CALLS(NAMING_CALLS), .kill = {SIGKILL, nth + 1}};
    int status = supervise(&supervisor, replace_by_new, &(struct replacement){target, plain});
    if (status == NO_SECCOMP)
        cr_skip_test(NO_SECCOMP_REASON);
    cr_assert(status == FARO_OK || status == 128 + SIGKILL, "the child ended with %d", status);
    return status != FARO_OK;
}

static faro_status count_entries(void *count, int dir_fd, const char *name, bool is_dir)
{
    ++*(size_t *)count;
    return is_dir ? directory_list(dir_fd, name, count_entries, count) : FARO_OK;
}

static size_t entries_here(void)
{
    size_t count = 0;
    assert_ok(directory_list(AT_FDCWD, ".", count_entries, &count));
    return count;
}

static void kill_at_every_step(const struct dataset_target *target, bool plain)
{
    assert_ok(replace(target, plain, "old\n"));
    size_t entries = entries_here();
    int nth = 0;
    for (bool killed = true; killed; nth++) {
        killed = replace_until_killed(target, plain, nth);
        char *text;
        assert_ok(read_dataset(target->dirs[0], false, &text));
        cr_assert(!strcmp(text, "new\nnew\n") || (killed && !strcmp(text, "old\nold\n")));
        free(text);
        /* A second kill finds what the first has left. */
        replace_until_killed(target, plain, nth * 7 % 50);
        assert_ok(read_dataset(target->dirs[0], false, &text));
        cr_assert(!strcmp(text, "new\nnew\n") || !strcmp(text, "old\nold\n"));
        free(text);
        assert_ok(replace(target, plain, "old\n"));
        cr_assert_eq(entries_here(), entries, "a kill at call %d left something for good", nth);
    }
    cr_assert_gt(nth, 10);
}

Test(dataset_builder, a_kill_leaves_the_old_maps_or_the_new)
{
    kill_at_every_step(TARGET(true, "a", "b"), false);
}

Test(dataset_builder, a_kill_leaves_the_old_files_or_the_new)
{
    kill_at_every_step(TARGET(true, "a"), true);
}

Test(dataset_builder, a_kill_leaves_the_old_files_or_the_new_in_several_directories)
{
    kill_at_every_step(TARGET(true, "a", "b"), true);
}

Test(dataset_builder, a_kill_leaves_the_old_files_or_the_new_where_no_swap_can_be_made)
{
    assert_shell("mkdir a");
    cr_assert_eq(chdir("a"), 0);
    kill_at_every_step(TARGET(true, "."), true);
}

Test(dataset_builder, plain_files_keep_the_directory_usable)
{
    assert_shell("mkdir -m 750 a b");
    assert_ok(replace(TARGET(false, "a"), true, "x\n"));
    assert_prints("750\n", "stat -c %%a a");
    cr_assert_eq(chdir("b"), 0);
    assert_ok(replace(TARGET(false, "."), true, "x\n"));
    cr_assert_eq(access(MANIFEST_NAME, R_OK), 0);
    cr_assert_eq(chdir(".."), 0);
    assert_shell("diff -r -x _manifest.json a b");
}
