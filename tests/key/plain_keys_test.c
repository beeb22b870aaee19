/* The shortcut for plain keys, against the code that takes any key, one record at a time. */
#include "base/machine.h"
#include "format/fixture.h"
#include "key/key_parts.h"

#include <stdlib.h>

#define RECORD_COUNT 3000

static uint8_t text[RECORD_COUNT * 400 + SLACK_BYTES];
static uint32_t value_at[RECORD_COUNT + 1];

static size_t put_field(uint64_t *seed, bool numeric, bool odd, uint8_t *out)
{
    if (numeric && !odd)
        return random_pieces(seed, "0|1|5|8|9", 1 + random_below(seed, 16), out);
    if (numeric)
        return random_pieces(seed, "|-1| 7|1.5|0|12345678901234567|9/|9:", 1, out);
    if (odd)
        return random_pieces(seed, "a|@|\1|\2|\r| |\xff|0123456789abcdef", random_below(seed, 7),
                             out);
    return random_pieces(seed, "a|b|\xe9", random_below(seed, 19), out);
}

/* A text, a number, a text and a number. Stretches of plain rows alternate with mixed ones. */
static struct records make_rows(uint64_t seed, uint8_t separator, bool quotes)
{
    size_t size = 0;
    for (size_t row = 0; row < RECORD_COUNT; row++) {
        for (size_t column = 0; column < 4; column++) {
            bool odd = row / 200 % 2 && !random_below(&seed, row / 200 * 4);
            if (odd && quotes && column % 2 == 0)
                size += random_pieces(&seed, "\"a,b\"|\"\"\"\"", 1, text + size);
            else
                size += put_field(&seed, column % 2, odd, text + size);
            if (column == 3 && !random_below(&seed, 50))
                text[size++] = '\r';
            text[size++] = column == 3 ? '\n' : separator;
        }
        value_at[row + 1] = size;
    }
    return (struct records){.values = text, .value_at = value_at, .count = RECORD_COUNT};
}

struct outcome {
    faro_status status;
    uint32_t done, numbers[RECORD_COUNT];
    struct key_buffer buffer;
};

static void assert_same(const struct outcome *a, const struct outcome *b)
{
    cr_assert(a->status == b->status && a->done == b->done, "%u, not %u", a->done, b->done);
    cr_assert(!memcmp(a->numbers, b->numbers, a->done * sizeof *a->numbers));
    cr_assert(bytes_equal((struct bytes){a->buffer.keys.data, a->buffer.used},
                          (struct bytes){b->buffer.keys.data, b->buffer.used}));
}

static void compare_paths(struct key_spec *spec, struct records rows, bool has_shortcut)
{
    static struct outcome outcomes[2];
    unsigned part_count = spec->plain.part_count;
    uint64_t seed = 1;
    cr_assert_eq(part_count != 0, has_shortcut, "%s", key_spec_description(spec));

    for (int hashes = 0; hashes <= (spec->source != KEY_FROM_GNU); hashes++) {
        for (uint32_t at = 0; at < rows.count; at += outcomes->done + (outcomes->status != 0)) {
            struct records rest = records_range(&rows, at, rows.count);
            size_t room_bytes = random_below(&seed, 30000);
            for (struct outcome *o = outcomes; o < outcomes + 2; o++) {
                spec->plain.part_count = o == outcomes ? part_count : 0;
                o->buffer.budget = &roomy_budget;
                o->buffer.used = 0;
                o->status =
                    hashes
                        ? key_partition(spec, &rest, 1009, &o->buffer, o->numbers, &o->done)
                        : key_encode(spec, &rest, 8, room_bytes, &o->buffer, o->numbers, &o->done);
            }
            assert_same(&outcomes[0], &outcomes[1]);
        }
    }
    key_buffer_free(&outcomes[0].buffer);
    key_buffer_free(&outcomes[1].buffer);
    key_spec_close(spec);
}

static void compare_gnu(const char *first, const char *second, int separator, bool has_shortcut)
{
    struct format format = format_named("lines");
    struct gnu_key keys[2];
    struct key_spec *spec;
    assert_ok(gnu_key_parse(first, &keys[0]));
    if (second)
        assert_ok(gnu_key_parse(second, &keys[1]));
    struct gnu_options options = {keys, second ? 2 : 1, .separator = separator};
    assert_ok(key_spec_open_gnu(&format, &options, &spec));
    compare_paths(spec, make_rows(3, '\t', false), has_shortcut);
}

static void compare_every_kind(void)
{
    static const char *const lists[] = {NULL, "1",     "3",      "4",        "2:n",
                                        "5",  "3,2:n", "2:nr,1", "4:n,1,2,3"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        compare_paths(spec_for("lines", lists[i], ""), make_rows(i, '\t', false), true);
        compare_paths(spec_for("csv", lists[i], ""), make_rows(i, ',', true), true);
    }
    compare_paths(spec_for("lines", "1:r", ""), make_rows(1, '\t', false), false);
    for (int i = 0; i < 2; i++) {
        int separator = i ? '\t' : GNU_BLANKS;
        compare_gnu("1,1", "2,2n", separator, true);
        compare_gnu("4,4n", "3,3", separator, true);
        compare_gnu("4,4", "5,5", separator, true);
        compare_gnu("1", NULL, separator, true);
        compare_gnu("1", "2,2", separator, false);
        compare_gnu("2", NULL, separator, false);
        compare_gnu("1,2", NULL, separator, false);
        compare_gnu("1.2,1", NULL, separator, false);
        compare_gnu("1,1.2", NULL, separator, false);
        compare_gnu("3b,3", NULL, separator, false);
    }
}

Test(plain_keys, agree_with_the_general_code)
{
    compare_every_kind();
}

Test(plain_keys, agree_without_avx2)
{
    setenv("FARO_PORTABLE", "1", 1);
    cr_assert_not(machine_has_avx2());
    compare_every_kind();
}
