/* GNU's keys, against the installed sort. FARO_GNU_KEY_ROUNDS makes the run longer. */
#include <stdio.h>

#include "base/option_names.h"
#include "format/fixture.h"
#include "support/gnu_version.h"

#define LINES 120

SANDBOX_SUITE(key_gnu);

static const char *const alphabets[] = {
    "a|b|B|_| | |\t|:|:|\r|@|\1|\xff|\n|abcdefghijklmnopqrstuvwxyz",
    "0|0|1|5|9|-|.|.| |:|+|e|K|k|M|m|Y|99999999|0000000000|\x80|,",
    "0|1|10|.|.|~|a|Z|-|.a|.b1|.~|@|\xff| |:|00000000000|9999999999",
    "jan|FEB|Dec|ma|y| |\t|:|inf|-|0x|1|e|p|4950|.|1.0000000000000000001",
};

struct trial {
    struct format format;
    struct gnu_options options;
    struct gnu_key keys[3];
    char arguments[400];
};

static void add_argument(struct trial *trial, const char *prefix, const char *text)
{
    size_t used = strlen(trial->arguments);
    snprintf(trial->arguments + used, sizeof trial->arguments - used, " %s%s", prefix, text);
}

static char *add_letters(uint64_t *seed, char *at)
{
    at += random_pieces(seed, "||||n|n|g|h|M|V|V|d|i|dV|iV|di", 1, (uint8_t *)at);
    at += random_pieces(seed, "||||b|r|f", 2, (uint8_t *)at);
    *at = '\0';
    return at;
}

static void add_key(uint64_t *seed, struct trial *trial)
{
    struct gnu_key *key = &trial->keys[trial->options.key_count++];
    char start[32] = "+", end[32] = "-", both[64];
    bool obsolete = !random_below(seed, 5), has_end = random_below(seed, 4);
    const char *starts = obsolete ? "0|1|2|0.1|1.2" : "1|1|2|3|1.2|2.3|9";
    const char *ends = obsolete ? "0|1|2|3|1.0|1.2" : "1|2|2|3|1.4|2.0|2.2|3.70";
    add_letters(seed, start + 1 + random_pieces(seed, starts, 1, (uint8_t *)start + 1));
    size_t size = 1 + random_pieces(seed, ends, 1, (uint8_t *)end + 1);
    random_pieces(seed, "|||b|r", 1, (uint8_t *)end + size);
    if (obsolete) {
        cr_assert(gnu_key_is_obsolete(start));
        assert_ok(gnu_key_parse_obsolete(start, has_end ? end : NULL, key));
        add_argument(trial, "", start);
        add_argument(trial, "", has_end ? end : "");
    } else {
        snprintf(both, sizeof both, has_end ? "%s,%s" : "%s%.0s", start + 1, end + 1);
        assert_ok(gnu_key_parse(both, key));
        add_argument(trial, "-k", both);
    }
}

static void choose_options(uint64_t *seed, struct trial *trial)
{
    *trial = (struct trial){.format = format_named("lines"),
                            .options = {.keys = trial->keys, .separator = GNU_BLANKS}};
    char letters[16];
    add_letters(seed, letters);
    for (const char *letter = letters; *letter; letter++)
        trial->options.flags |= key_flags_of_letter(*letter);
    add_argument(trial, *letters ? "-" : "", letters);
    if (random_below(seed, 2)) {
        trial->options.stable = true;
        add_argument(trial, "-", "s");
    }
    if (random_below(seed, 2)) {
        trial->options.separator = ':';
        add_argument(trial, "-t", ":");
    }
    if (!random_below(seed, 5)) {
        trial->format.terminator = '\0';
        add_argument(trial, "-", "z");
    }
    for (size_t count = random_below(seed, 4); count; count--)
        add_key(seed, trial);
}

struct sorting {
    struct order order;
    struct records batch;
};

static int compare_ordinals(const void *a, const void *b, void *context)
{
    const struct sorting *sorting = context;
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    int sign = order_compare(&sorting->order, &sorting->batch, x, &sorting->batch, y);
    return sign ? sign : (x > y) - (x < y);
}

static void write_sorted(const struct trial *trial, struct bytes input, const char *path)
{
    struct key_spec *spec;
    assert_ok(key_spec_open_gnu(&trial->format, &trial->options, &spec));
    struct record_cutter cutter = {.budget = &roomy_budget, .format = &trial->format, .key = spec};
    struct sorting sorting = {.order = key_spec_order(spec)};
    cutter_start(&cutter, (uint8_t *)input.data, input.size, 1);
    assert_ok(cutter_next(&cutter, GIB, &sorting.batch));
    static uint32_t ordinals[LINES * 10];
    for (uint32_t i = 0; i < sorting.batch.count; i++)
        ordinals[i] = i;
    qsort_r(ordinals, sorting.batch.count, sizeof *ordinals, compare_ordinals, &sorting);
    FILE *out = fopen(path, "w");
    cr_assert(out);
    for (uint32_t i = 0; i < sorting.batch.count; i++) {
        struct bytes line = records_value(&sorting.batch, ordinals[i]);
        fwrite(line.data, 1, line.size, out);
    }
    cr_assert_eq(fclose(out), 0);
    cutter_free(&cutter);
    key_spec_close(spec);
}

Test(key_gnu, orders_match_gnu_sort)
{
    const char *wanted = getenv("FARO_GNU_KEY_ROUNDS");
    uint64_t rounds = wanted ? strtoull(wanted, NULL, 10) : sanitized() ? 150 : 600;
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t seed = round;
        struct trial trial;
        choose_options(&seed, &trial);
        static uint8_t text[LINES * 300];
        size_t size = 0;
        for (int line = 0; line < LINES; line++) {
            size += random_pieces(&seed, alphabets[round % COUNT_OF(alphabets)],
                                  random_below(&seed, 9), text + size);
            text[size++] = trial.format.terminator;
        }
        avoid_other_gnu_orders(text, size, strchr(trial.arguments, 'V'));
        write_file("in", text, size);
        write_sorted(&trial, with_slack((struct bytes){text, size}), "ours");
        cr_assert(shell("sort %s in | diff -a - ours | cat -v", trial.arguments) == 0,
                  "seed %lu: sort%s\n%.600s%s", round, trial.arguments, shell_out(), shell_err());
    }
}

Test(key_gnu, bad_keys_are_refused_in_the_same_words)
{
    process_option_style = OPTIONS_AS_FLAGS;
    static const char *const keys[] = {"", "0", "1.0", "1,0", "x", "1.", "1,", "1x", "1,2,3", "-1"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct gnu_key key;
        cr_assert_eq(gnu_key_parse(keys[i], &key), FARO_E_ARGUMENT);
        assert_refused(message_get(), "sort -k '%s' /dev/null", keys[i]);
    }
    cr_assert_eq(key_flags_check(KEY_MONTH | KEY_FOLD | KEY_VERSION | KEY_REVERSE),
                 FARO_E_ARGUMENT);
    assert_refused(message_get(), "sort -MfVr /dev/null");
    cr_assert(!gnu_key_is_obsolete("+x") && !gnu_key_is_obsolete("+1.txt"));
}

Test(key_gnu, random_order_follows_the_salt_and_keeps_equal_keys_together)
{
    struct trial trial = {.format = format_named("lines"),
                          .options = {.flags = KEY_RANDOM, .separator = GNU_BLANKS}};
    assert_shell("seq 100; seq 100");
    struct bytes input = text_with_slack(shell_out());
    write_sorted(&trial, input, "first");
    trial.options.salt = 1;
    write_sorted(&trial, input, "second");
    assert_prints("100\n", "! cmp -s first second && ! sort -Cn first && uniq first | wc -l");
}
