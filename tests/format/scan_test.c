/* The scanner and the batcher, on both kernels, against a reader that takes one byte at a time. */
#include <sys/mman.h>
#include <unistd.h>

#include "format/byte_masks.h"
#include "format/fixture.h"
#include "format/scan.h"

#define INPUT_BYTES (64 * KIB)

/* A record or a blank line. */
struct row {
    size_t start, end;
    uint64_t line, next_line;
    bool blank;
};

static size_t model_binary(const struct format *format, struct bytes input, struct row *rows)
{
    size_t count = 0;
    for (size_t at = 0; format->kind == FORMAT_FIXED || at + 4 <= input.size; count++) {
        size_t size =
            format->kind == FORMAT_FIXED ? format->record_bytes : 4 + load_be32(input.data + at);
        if (at + size > input.size)
            break;
        rows[count] = (struct row){at, at + size, count, count + 1, false};
        at += size;
    }
    return count;
}

static bool model_is_blank(const struct format *format, const uint8_t *at, const uint8_t *end)
{
    bool spaces = format->blanks == BLANK_SPACES;
    while (at < end && ((*at == '\r' && *end == '\n') || (spaces && *at == ' ') ||
                        (spaces && *at == '\t' && format->kind != FORMAT_LINES)))
        at++;
    return at == end && format->blanks != BLANK_NONE;
}

static size_t model(const struct format *format, struct bytes input, struct row *rows)
{
    if (!format_is_text(format))
        return model_binary(format, input, rows);
    enum {
        START,
        UNQUOTED,
        QUOTED,
        ESCAPED,
        CLOSED
    } state = START;
    struct row row = {0};
    size_t count = 0;
    for (size_t at = 0; at < input.size; at++) {
        uint8_t byte = input.data[at];
        row.next_line += byte == format->terminator;
        bool opens = byte == '"' && state != UNQUOTED && format->kind == FORMAT_CSV;
        if (state == QUOTED) {
            state = byte == '"'                                ? CLOSED
                    : format->escape && byte == format->escape ? ESCAPED
                                                               : QUOTED;
        } else if (state == ESCAPED || opens) {
            state = QUOTED;
        } else if (byte != format->terminator) {
            state = byte == format->separator ? START : UNQUOTED;
        } else if (row.next_line - row.line >= format->lines) {
            row.blank = model_is_blank(format, input.data + row.start, input.data + at);
            row.end = at + 1;
            rows[count++] = row;
            row = (struct row){.start = at + 1, .line = row.next_line, .next_line = row.next_line};
            state = START;
        }
    }
    return count;
}

static struct format random_format(uint64_t *seed)
{
    static const char *const names[] = {"csv",     "csv",     "csv",     "jsonl",          "lines",
                                        "lines:3", "fixed:1", "fixed:7", "length-prefixed"};
    struct format format = format_named(names[random_below(seed, COUNT_OF(names))]);
    if (!random_below(seed, 6))
        format.terminator = '\0';
    if (format_is_text(&format) && format.lines == 1 && random_below(seed, 2))
        format.blanks = format.kind == FORMAT_JSONL ? BLANK_SPACES : random_below(seed, 3);
    if (format.kind == FORMAT_CSV && random_below(seed, 2))
        format.escape = '\\';
    return format;
}

static size_t random_input(uint64_t *seed, const struct format *format, const char *pieces,
                           uint8_t *out)
{
    size_t count = random_below(seed, random_below(seed, 4) ? 100 : 2500), size = 0;
    if (format->kind != FORMAT_PREFIXED)
        return random_pieces(seed, pieces, count, out);
    for (size_t i = 0; i < count / 20; i++) {
        size_t length = random_pieces(seed, "a|@", random_below(seed, 300), out + size + 4);
        store_be32(out + size, length);
        size += 4 + length;
    }
    return size;
}

static struct row rows[INPUT_BYTES];
static uint8_t text[INPUT_BYTES];

static void check_cuts(void)
{
    static const char *const alphabets[] = {
        "a|\"|,|\n|\r|@| |\t|\\",
        "abcdefghijklmnopqrstuvw|,|\n|\r\n|@|                      ",
        "\"\",|\"\"\n|,\"a\nb\",|5\" disk|abcdefghijklmnopqrstuvw",
    };
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        struct format format = random_format(&seed);
        struct bytes input = {text, random_input(&seed, &format, alphabets[round % 3], text)};
        size_t count = model(&format, input, rows), next = 0, most = 1 + random_below(&seed, 20000);
        cr_assert_eq(scan_first(&format, with_slack(input)), count ? rows[0].end : 0);

        struct scan_state state = {0};
        uint64_t records = 0;
        for (size_t at = 0, size; at < input.size; at += size) {
            size = 1 + random_below(&seed, input.size < 1000 ? 1 + most % 70 : most);
            size = MIN(size, input.size - at);
            struct bytes chunk = with_slack((struct bytes){text + at, size});
            struct scan_summary summary;
            scan_summarize(&format, chunk, &summary);
            size_t cut = scan_advance(&format, chunk, &summary, &state);
            for (; next < count && rows[next].end <= at + size; next++)
                records += !rows[next].blank;
            struct row last = next ? rows[next - 1] : (struct row){0};
            cr_assert(cut == (last.end > at ? last.end - at : 0) && state.records == records &&
                          state.lines == last.next_line &&
                          state.partial_bytes == at + size - last.end,
                      "seed %lu, offset %zu", round, at);
        }
    }
}

static void check_batch(const struct record_cutter *cutter, const struct records *batch,
                        size_t *next)
{
    for (uint32_t i = 0; i < batch->count; i++, ++*next) {
        while (rows[*next].blank)
            ++*next;
        struct row row = rows[*next];
        struct bytes expected = {text + row.start, row.end - row.start};
        if (!bytes_equal(records_value(batch, i), expected) ||
            cutter_line(cutter, i) != 10 + row.line)
            cr_assert_fail("line %lu: %s", row.line, quoted_text(expected).text);
        struct bytes content = format_content(cutter->format, expected);
        if (cutter->key && !memchr(content.data, 0, content.size) &&
            format_is_text(cutter->format) &&
            (records_key(batch, i).size != content.size + 1 ||
             memcmp(records_key(batch, i).data, content.data, content.size) != 0))
            cr_assert_fail("the key of line %lu", row.line);
    }
}

static void check_batches(void)
{
    static const char *const alphabets[] = {
        "abc|,|\n|\r\n|@|x\"y|,\"a\nb\",|,\"\"\"\n\n\",",
        "abcdefghijklmnop,|a\n|a@",
    };
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        struct format format = random_format(&seed);
        struct bytes input = {text, random_input(&seed, &format, alphabets[round % 2], text)};
        size_t count = model(&format, input, rows), next = 0;
        input.size = count ? rows[count - 1].end : 0;
        struct key_spec *key = NULL;
        if (random_below(&seed, 2))
            assert_ok(key_spec_open(&format, &(struct key_options){0}, &key));
        struct record_cutter cutter = {.budget = &roomy_budget, .format = &format, .key = key};
        cutter.extra_bytes = random_below(&seed, 40);
        size_t memory_bytes = random_below(&seed, round % 3 ? 2000 : MIB);

        cutter_start(&cutter, (uint8_t *)with_slack(input).data, input.size, 10);
        for (struct records batch = {.count = 1}; batch.count;) {
            assert_ok(cutter_next(&cutter, memory_bytes, &batch));
            check_batch(&cutter, &batch, &next);
            if (batch.count > 1) {
                size_t keys = key ? batch.key_at[batch.count - 1] + 4 * (batch.count - 1) : 0;
                cr_assert_lt(keys + (batch.count - 1) * (4 + cutter.extra_bytes), memory_bytes);
            }
        }
        for (; next < count; next++)
            cr_assert(rows[next].blank, "seed %lu lost a record", round);
        cutter_free(&cutter);
        key_spec_close(key);
        cr_assert_eq(roomy_budget.used_bytes, 0);
    }
}

static void go_portable(void)
{
    setenv("FARO_PORTABLE", "1", 1);
    cr_assert_eq(scan_kernel(), &scan_kernel_portable);
}

Test(format_scan, cuts_match_the_model)
{
    check_cuts();
}

Test(format_scan, portable_cuts_match_the_model, .init = go_portable)
{
    check_cuts();
}

Test(format_scan, batches_match_the_model)
{
    check_batches();
}

Test(format_scan, portable_batches_match_the_model, .init = go_portable)
{
    check_batches();
}

/* Only the first page can be read, and it holds far fewer records than a slice. */
static void check_first_is_found_alone(void)
{
    static const char *const names[] = {"lines", "lines:3", "csv", "jsonl", "length-prefixed"};
    const size_t page = sysconf(_SC_PAGESIZE), record = page / 32, size = 64 * page;
    uint8_t *data = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(data != MAP_FAILED && mprotect(data, page, PROT_READ | PROT_WRITE) == 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct format format = format_named(names[i]);
        memset(data, 'a', page);
        for (size_t at = 0; at < page; at += record) {
            data[at + record - 1] = '\n';
            if (format.kind == FORMAT_PREFIXED)
                store_be32(data + at, record - 4);
        }
        cr_assert_eq(scan_first(&format, (struct bytes){data, size}), MAX(format.lines, 1) * record,
                     "%s", names[i]);
    }
    munmap(data, size);
}

Test(format_scan, a_first_record_is_found_without_reading_far_beyond_it)
{
    check_first_is_found_alone();
}

Test(format_scan, a_portable_first_record_is_found_so_too, .init = go_portable)
{
    check_first_is_found_alone();
}

/* Two clean rows, with `odd` between them at each offset in three blocks. */
static void move_odd_row(enum format_kind kind, const char *odd, bool is_blank)
{
    struct format format = format_of_kind(kind);
    struct row_checks checks = {.empty = true};
    format.blanks = BLANK_SPACES;
    for (size_t at = 2; at < 200; at++) {
        for (size_t after = 0; after < 80; after += 7) {
            char table[400 + SLACK_BYTES];
            memset(table, 'x', sizeof table);
            table[at - 1] = '\n';
            size_t size = at + strlen(odd) + after;
            for (size_t byte = 0; odd[byte]; byte++)
                table[at + byte] = odd[byte];
            table[size - 1] = '\n';
            struct bytes chunk = {(uint8_t *)table, size};
            struct scan_summary summary;
            struct scan_state state = {0};
            scan_summarize(&format, chunk, &summary);
            cr_assert_eq(scan_advance(&format, chunk, &summary, &state), size);
            cr_assert_eq(state.records, 1U + !is_blank + (after > 0), "'%s' at %zu", odd, at);
            struct scan_slice slice = {0};
            scan_slice(&format, &checks, chunk, &slice);
            cr_assert(is_blank ? slice.irregular : slice.suspicions & SUSPECT_EMPTY, "'%s' at %zu",
                      odd, at);
        }
    }
}

static void move_odd_rows(void)
{
    move_odd_row(FORMAT_CSV, "\n", true);
    move_odd_row(FORMAT_JSONL, " \n", true);
    move_odd_row(FORMAT_LINES, "\r\n", true);
    move_odd_row(FORMAT_CSV, ",,\r\n", false);
    move_odd_row(FORMAT_LINES, "\t\n", false);
}

Test(format_scan, a_lone_blank_or_empty_row_is_seen_at_any_offset)
{
    move_odd_rows();
}

Test(format_scan, the_portable_kernel_sees_it_too, .init = go_portable)
{
    move_odd_rows();
}

Test(format_scan, words_stand_in_for_vectors)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint64_t word = random_next(&seed) & (round % 2 ? UINT64_MAX : EACH_BYTE(0x83));
        unsigned limit = 1 + random_below(&seed, round % 2 ? 128 : 3), expected = 0;
        for (unsigned i = 0; i < 8; i++)
            expected |= ((word >> 8 * i & 0xff) < limit) << i;
        cr_assert_eq(word_below(word, limit), expected);
    }
}

Test(format_scan, good_records_come_before_a_bad_one)
{
    const struct {
        const char *format, *by;
        struct bytes input;
        uint32_t good, line;
        const char *words;
    } cases[] = {
        {"csv", NULL, LITERAL("a\n\n\"b\nb\",c,\"d\ne\n"), 1, 4, "unclosed quote"},
        {"csv", NULL, LITERAL("a\n1,\"x\n2,y\n3,\"z\"\n"), 1, 2, "2 lines below"},
        {"csv", "2", LITERAL("a,b\n\"c\n\",d\r\n\r\ne;f\ng,h\n"), 2, 5, "try -t ';'"},
        {"csv", "1:n", LITERAL("1\n\"2\"\n12a\n"), 2, 3, "'12a' in column '1' is not a number"},
        {"lines", "2", LITERAL("a\tb\n\n"), 1, 2, "the line is blank"},
        {"lines", "2", LITERAL("a,b\n"), 0, 1, "--format csv"},
        {"lines:2", NULL, LITERAL("a\nb\nc\n"), 1, 3, "only 1 of its 2 lines"},
        {"jsonl", "a", LITERAL("{}\n\n{a}\n"), 1, 3, "invalid JSON at byte 2"},
        {"fixed:3", NULL, LITERAL("abcdefg"), 2, 3, "1 of its 3 bytes"},
        {"length-prefixed", NULL, LITERAL("\0\0\0\1a\xff\xff\xff\xff"), 1, 2, "partial"},
        {"length-prefixed", "0+2", LITERAL("\0\0\0\2ab\0\0\0\1a"), 1, 2, "has only 1 bytes"},
        {"lines", NULL, LITERAL("a\n123456789 123456789 \nb\n"), 1, 2, "over the limit"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        __auto_type one = &cases[i / 2];
        struct format format = format_named(one->format);
        struct key_spec *key = one->by ? spec_for(one->format, one->by, "") : NULL;
        struct record_cutter cutter = {
            .budget = &roomy_budget, .format = &format, .key = key, .record_limit_bytes = 20};
        cutter_start(&cutter, (uint8_t *)with_slack(one->input).data, one->input.size, 1);
        uint32_t good = 0;
        for (struct records batch; cutter_next(&cutter, i % 2 * MIB, &batch) == FARO_OK;) {
            cr_assert(batch.count, "case %zu was accepted", i / 2);
            good += batch.count;
        }
        cr_assert(strstr(message_get(), one->words), "%s", message_get());
        cr_assert(good == one->good && cutter_line(&cutter, 0) == one->line, "case %zu", i / 2);
        cr_assert_eq(cutter.over_limit, strstr(one->words, "limit") != NULL);
        cutter_free(&cutter);
        key_spec_close(key);
    }
}

Test(format_scan, memory_follows_the_allowance_when_records_change_shape)
{
    enum {
        HALF = 2 * MIB,
        ALLOWANCE = MIB
    };
    static uint8_t chunk[2 * HALF + SLACK_BYTES];
    memset(chunk, '\n', sizeof chunk);
    for (size_t at = 0; at < HALF; at += 1024)
        memset(chunk + at, 'k', 1023);
    struct format format = format_named("lines");
    struct key_spec *key = spec_for("lines", "1", "");
    struct record_cutter cutter = {.budget = &roomy_budget, .format = &format, .key = key};
    cutter_start(&cutter, chunk, 2 * HALF, 1);
    size_t records = 0;
    for (struct records batch = {.count = 1}; batch.count; records += batch.count) {
        assert_ok(cutter_next(&cutter, ALLOWANCE, &batch));
        cr_assert_lt(roomy_budget.used_bytes, ALLOWANCE + ALLOWANCE / 3);
    }
    cr_assert_eq(records, HALF / 1024 + HALF);
    cutter_free(&cutter);
    key_spec_close(key);
}
