/*
 * faro sort against the installed GNU sort, on random options and inputs.
 *
 * SORT_CASES cases are run, with the seeds from SORT_SEED on. A case depends on its seed alone, so
 * SORT_SEED=n SORT_CASES=1 repeats one. SORT_KEEP names a directory for a differing case's files.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command/gnu_case.h"
#include "support/gnu_version.h"
#include "support/locales.h"

SANDBOX_SUITE(sort_gnu);

static uint64_t number_from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* No shell: it would cost more than both sorts. */
static pid_t start(const struct words *command, const char *output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "in0", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    unlink(output); /* ext4 flushes a file that was truncated and rewritten */
    pid_t child;
    cr_assert(posix_spawnp(&child, command->items[0], &actions, NULL, command->items, environ) ==
              0);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static int finish(pid_t child)
{
    int status = 0;
    cr_assert(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void adapt_to_installed_sort(const struct gnu_case *sample)
{
    bool by_version = false;
    for (size_t i = 0; i < sample->order.count; i++)
        by_version |= strchr(sample->order.items[i], 'V') || strstr(sample->order.items[i], "vers");
    for (size_t i = 0; i < sample->files.count; i++) {
        size_t size;
        char *path = sample->files.items[i], *text = read_file(path, &size);
        if (avoid_other_gnu_orders((uint8_t *)text, size, by_version) && unlink(path) == 0)
            write_file(path, text, size);
        free(text);
    }
}

static void presort(const struct gnu_case *sample)
{
    for (size_t i = 0; i < sample->files.count; i++) {
        struct words command = {0};
        words_add(&command, "sort");
        words_add(&command, "%s", sample->files.items[i]);
        words_append(&command, &sample->order);
        if (finish(start(&command, "presorted")) == 0) {
            unlink(sample->files.items[i]);
            cr_assert(rename("presorted", sample->files.items[i]) == 0);
        }
        words_free(&command);
    }
}

static bool same_contents(const char *a_path, const char *b_path)
{
    struct bytes a, b;
    char *a_data = read_file(a_path, &a.size), *b_data = read_file(b_path, &b.size);
    a.data = (uint8_t *)a_data;
    b.data = (uint8_t *)b_data;
    bool same = bytes_equal(a, b);
    free(a_data);
    free(b_data);
    return same;
}

static void report(uint64_t number, const struct words *command, int status, int expected)
{
    char line[1024] = "";
    for (size_t i = 0, at = 0; i < command->count && at < sizeof line; i++)
        at += snprintf(line + at, sizeof line - at, " '%s'", command->items[i]);
    if (getenv("SORT_KEEP"))
        shell("cp -r . \"$SORT_KEEP/%" PRIu64 "\"", number);
    cr_expect_fail("SORT_SEED=%" PRIu64 " differs, with status %d for GNU's %d:%s", number, status,
                   expected, line);
}

static void add_resources(struct words *command, bool large, uint64_t *seed)
{
    static const char *const codecs[] = {"auto", "none", "lz4", "zstd"};
    if (large || random_below(seed, 2))
        words_add(command, "-S%d", 1 << random_below(seed, 9));
    words_add(command, "--parallel=%d", 1 + (int)random_below(seed, 4));
    words_add(command, "--io=%s", random_below(seed, 2) ? "auto" : "sync");
    words_add(command, "--codec=%s", codecs[random_below(seed, COUNT_OF(codecs))]);
    if (large)
        words_add(command, "--stats=stats.json");
}

struct tally {
    uint64_t differed, succeeded, spilled;
};

/* `locale` is the environment's, or NULL for C. */
static void run_case(uint64_t number, const char *locale, struct tally *tally)
{
    uint64_t seed = random_next(&(uint64_t){number});
    struct gnu_case sample;
    gnu_case_make(&sample, locale, &seed);
    adapt_to_installed_sort(&sample);
    if (sample.presorted)
        presort(&sample);

    struct words gnu = {0}, faro = {0};
    words_add(&gnu, "sort");
    words_add(&gnu, "%s", random_below(&seed, 4) ? "in0" : "-");
    for (size_t i = 1; i < sample.files.count; i++)
        words_add(&gnu, "%s", sample.files.items[i]);
    words_append(&gnu, &sample.mode);
    words_add(&faro, "faro");
    words_append(&faro, &gnu);
    if (locale)
        words_add(&faro, "--locale=%s", number % 2 ? locale : "env");
    add_resources(&faro, sample.large, &seed);
    words_append(&gnu, &sample.order);
    words_append(&faro, &sample.order);

    pid_t oracle = start(&gnu, "expected");
    int status = finish(start(&faro, "actual")), expected = finish(oracle);
    if (status != expected || !same_contents("actual", "expected")) {
        report(number, &faro, status, expected);
        tally->differed++;
    } else if (status == 0) {
        tally->succeeded++;
        tally->spilled += sample.large && stats_number("stats.json", "spills");
    }
    for (size_t i = 0; i < sample.files.count; i++)
        unlink(sample.files.items[i]);
    words_free(&gnu);
    words_free(&faro);
    gnu_case_free(&sample);
}

static void run_cases(const char *const *locales, size_t locale_count, uint64_t usual_count)
{
    if (shell("sort --version | grep 'GNU coreutils'"))
        cr_skip_test("the installed sort is not GNU's");
    uint64_t first = number_from_environment("SORT_SEED", 0);
    uint64_t count =
        number_from_environment("SORT_CASES", sanitized() ? usual_count / 6 : usual_count);
    struct tally tally = {0};
    for (uint64_t i = 0; i < count && tally.differed < 10; i++) {
        const char *locale = locales[(first + i) % locale_count];
        setenv("LC_ALL", locale ?: "C", 1);
        run_case(first + i, locale, &tally);
    }
    if (count >= 500 && !tally.differed)
        cr_assert(tally.succeeded > count / 2 && tally.spilled > count / 100,
                  "only %" PRIu64 " cases were valid, and %" PRIu64 " spilled", tally.succeeded,
                  tally.spilled);
}

Test(sort_gnu, random_options_and_inputs_give_the_same_bytes_and_status, .timeout = 24 * 3600)
{
    run_cases((const char *[]){NULL}, 1, 600);
}

Test(sort_gnu, and_so_they_do_in_locales, .timeout = 24 * 3600)
{
    require_locales();
    run_cases(test_locales, COUNT_OF(test_locales), 150);
}
