/* Batch readers give every record once, and the same error, however the input arrives and is cut.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "reading.h"

SANDBOX_SUITE(batch_reader);

/* Ways for the file "data" to arrive, after pack(). */
static const char *const arrivals[] = {"data", "data.gz", "data.zst", "-"};

static void pack(void)
{
    assert_shell("gzip -1kf data && zstd -1qf data");
}

static faro_status read_arrival(struct engine_options engine_options, const char *arrival,
                                struct input_options options, struct reading *reading)
{
    FILE *pipe = NULL;
    if (strcmp(arrival, "-") == 0) {
        pipe = popen("exec cat data 2>/dev/null", "r"); /* NOLINT(cert-env33-c) */
        cr_assert(pipe && dup2(fileno(pipe), STDIN_FILENO) == STDIN_FILENO);
    }
    struct job *job = test_job_open(&engine_options);
    const char *const *operands = OPERANDS(arrival);
    reading->sequential = options.sequential;
    faro_status status = open_operands(job, operands, options, &reading->input);
    if (status == FARO_OK) {
        status = reading_run(reading);
        input_close(reading->input);
    }
    cr_assert_eq(job->budget->used_bytes, 0);
    test_job_close(job);
    if (pipe) {
        cr_assert(freopen("/dev/null", "r", stdin));
        pclose(pipe);
    }
    return status;
}

/* Reads "data" in every way, and expects `records`, or else a failure that says `words`. */
static void assert_always(struct input_options options, const char *reject, struct bytes records,
                          const char *words)
{
    pack();
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count * COUNT_OF(arrivals); i++) {
        const struct setting *setting = &all[i % count];
        const char *arrival = arrivals[i / count];
        struct reading reading = {.reject = reject};
        options.sequential = i % 5 < 2;
        faro_status status = read_arrival(setting->options, arrival, options, &reading);
        if (words)
            cr_assert(status != FARO_OK && strstr(message_get(), words), "%s %s: %s", arrival,
                      setting->flags, message_get());
        else
            cr_assert(
                status == FARO_OK &&
                    bytes_equal(records, (struct bytes){(uint8_t *)reading.text, reading.size}),
                "%s %s: %s", arrival, setting->flags, message_get());
        reading_free(&reading);
    }
}

static void assert_always_fails(struct input_options options, const char *reject, const char *words)
{
    assert_always(options, reject, (struct bytes){0}, words);
}

/* Mostly short, with a few that span many small chunks. */
static size_t random_length(uint64_t *seed)
{
    return random_below(seed, random_below(seed, 1500) ? 60 : 150 * KIB);
}

static void put_random(FILE *file, uint64_t *seed, size_t length, const char *alphabet)
{
    while (length--) {
        char letter = alphabet[random_below(seed, strlen(alphabet))];
        fputc(letter, file);
        if (letter == '"')
            fputc(letter, file);
    }
}

static void put_record(FILE *file, uint64_t *seed, const char *format)
{
    size_t length = random_length(seed);
    if (strcmp(format, "csv") == 0) {
        fputs(random_below(seed, 9) ? "k,\"" : "5\" disk,\"", file);
        put_random(file, seed, length, "abc,\n\"");
        fputs(random_below(seed, 2) ? "\"\r\n" : "\"\n", file);
    } else if (strcmp(format, "fixed:37") == 0) {
        put_random(file, seed, 37, "ab\n");
    } else if (strcmp(format, "length-prefixed") == 0) {
        uint32_t prefix = htobe32(length);
        fwrite(&prefix, sizeof prefix, 1, file);
        put_random(file, seed, length, "ab\n");
    } else {
        put_random(file, seed, length, "abc\t");
        fputs(strcmp(format, "lines") == 0 ? "\n" : "\n+\n\nq\n", file);
    }
}

Test(batch_reader, gives_every_record_in_every_format)
{
    const char *const formats[] = {"lines", "lines:4", "csv", "fixed:37", "length-prefixed"};
    for (uint64_t i = 0, seed = 11; i < COUNT_OF(formats); i++) {
        char *text;
        size_t size;
        FILE *file = open_memstream(&text, &size);
        for (int record = 0; record < 8000; record++)
            put_record(file, &seed, formats[i]);
        fclose(file);
        bool drop_last_newline = i == 1 || i == 2;
        write_file("data", text, size - drop_last_newline);
        assert_always((struct input_options){.format = formats[i], .header = INPUT_HEADER_ABSENT},
                      NULL, (struct bytes){(uint8_t *)text, size}, NULL);
        free(text);
    }
}

Test(batch_reader, skips_blank_rows_and_a_long_preamble)
{
    assert_shell(
        "(seq -f '#%%g' 30000; echo n; seq 50000 | sed G; yes '' | head -70000 || :) > data;"
        "seq 50000 > expected");
    struct bytes expected;
    char *text = read_file("expected", &expected.size);
    expected.data = (uint8_t *)text;
    assert_always((struct input_options){.format = "csv", .comments = TEXTS("#")}, NULL, expected,
                  NULL);
    free(text);
}

Test(batch_reader, blames_the_earliest_bad_record)
{
    struct input_options csv = {.format = "csv", .by = "n:n"};
    assert_shell("(echo n,t; seq -f '%%g,\"a@b\"' 20000 | tr @ '\\n'; echo; echo 0.5,; seq -f "
                 "'x%%g,' 50000) > data");
    assert_always_fails(csv, NULL, ":40004: ");
    assert_always_fails(csv, "0.5", ":40003: rejected");
}

Test(batch_reader, refuses_a_last_record_that_is_not_whole)
{
    assert_shell("(seq 50000; echo '\"open'; seq 50000) > data");
    assert_always_fails((struct input_options){.format = "csv"}, NULL, ":50001: ");
    assert_shell("head -c 300005 /dev/zero > data");
    assert_always_fails((struct input_options){.format = "fixed:10"}, NULL, ": record 30001: ");
}

Test(batch_reader, takes_records_up_to_the_limit_and_no_further)
{
    const struct engine_options options = {
        .memory_bytes = 64 * MIB, .workers = 3, .whole_process = true};
    for (size_t over = 0; over < 2; over++) {
        assert_shell("long() { head -c $1 /dev/zero | tr '\\0' x; echo; };"
                     "(seq 30000; long %zu; long %zu; long 7000000; seq 9) > data",
                     8 * MIB - 1, 8 * MIB - 1 + over);
        pack();
        for (size_t i = 0; i < COUNT_OF(arrivals); i++) {
            struct reading reading = {.memory_bytes = i % 2 ? 256 * KIB : 0};
            faro_status status =
                read_arrival(options, arrivals[i], (struct input_options){0}, &reading);
            if (over)
                assert_fails(status, FARO_E_LIMIT, ":30002: a record is longer");
            else
                cr_assert(status == FARO_OK && reading.records == 30012, "%s", message_get());
            reading_free(&reading);
        }
    }
}

Test(batch_reader, suspects_a_quote_when_a_row_never_ends)
{
    assert_shell("(seq 5; echo '\"open'; seq 1500000) > data");
    struct engine_options small = {.io = FARO_IO_SYNC, .memory_bytes = 512 * KIB, .workers = 3};
    for (size_t i = 0; i < 2; i++)
        assert_fails(read_arrival(small, i ? "data" : "-", (struct input_options){.format = "csv"},
                                  &(struct reading){0}),
                     FARO_E_LIMIT, ":6: a quote");
}

Test(batch_reader, refuses_a_cut_stream)
{
    assert_shell("seq 200000 > data");
    pack();
    assert_shell("truncate -s -9 data.gz data.zst");
    for (size_t i = 1; i < 3; i++)
        assert_fails(read_arrival((struct engine_options){0}, arrivals[i],
                                  (struct input_options){0}, &(struct reading){0}),
                     FARO_E_CORRUPT, arrivals[i]);
}

Test(batch_reader, notices_a_file_that_shrinks)
{
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        for (int later = 0; later < 2; later++) {
            assert_shell("seq 100000 | tee a > b");
            struct job *job = test_job_open(&setting->options);
            struct reading reading = {0};
            const char *const *operands = OPERANDS("a", "b");
            assert_ok(open_operands(job, operands, (struct input_options){0}, &reading.input));
            cr_assert_eq(truncate(operands[later], 300000), 0);
            assert_fails(reading_run(&reading), FARO_E_IO, later ? "b shrank" : "a shrank");
            input_close(reading.input);
            test_job_close(job);
        }
    }
}

Test(batch_reader, reads_many_operands_with_few_descriptors)
{
    assert_shell("seq 100000 > large; seq 9 > small; : > empty; gzip -k small; zstd -q large");
    const char *const kinds[] = {"small", "empty", "small.gz", "small", "large", "large.zst"};
    const char *operands[1201] = {0};
    uint64_t seed = 3;
    char *expected;
    FILE *text = open_memstream(&expected, &(size_t){0});
    for (size_t i = 0; i + 1 < COUNT_OF(operands); i++) {
        size_t kind = random_below(&seed, i % 50 ? 4 : 6);
        operands[i] = kinds[kind];
        char *part = read_file(kind == 1 ? "empty" : kind < 4 ? "small" : "large", NULL);
        fputs(part, text);
        free(part);
    }
    fclose(text);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, 40}), 0);

    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        struct job *job = test_job_open(&setting->options);
        struct reading reading = {.sequential = count % 3 == 0};
        struct input_options options = {.sequential = reading.sequential};
        assert_ok(open_operands(job, operands, options, &reading.input));
        assert_ok(reading_run(&reading));
        cr_assert(strcmp(reading.text, expected) == 0, "%s", setting->flags);
        input_close(reading.input);
        reading_free(&reading);
        test_job_close(job);
    }
    free(expected);
}

Test(batch_reader, blames_the_earliest_of_files_decoded_side_by_side)
{
    assert_shell("(seq 500000; echo x) | gzip -1 > a.gz; (echo 1; echo x) | gzip > b.gz");
    struct job *job = test_job_open(&(struct engine_options){.workers = 3});
    struct reading reading = {.reject = "x", .memory_bytes = 2 * MIB};
    const char *const *operands = OPERANDS("a.gz", "b.gz", "b.gz");
    assert_ok(open_operands(job, operands, (struct input_options){0}, &reading.input));
    assert_fails(reading_run(&reading), FARO_E_INPUT, "a.gz:500001: rejected");
    input_close(reading.input);
    test_job_close(job);
}

Test(batch_reader, stops_and_goes_on)
{
    assert_shell("seq 200000 > a; gzip -1k a; cat a a > expected");
    char *expected = read_file("expected", NULL);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        struct job *job = test_job_open(&setting->options);
        struct input *input;
        const char *const *operands = OPERANDS("a", "a.gz");
        assert_ok(open_operands(job, operands, (struct input_options){.sequential = true}, &input));
        size_t at = 0, rounds = 0;
        for (; !input_ended(input); rounds++) {
            struct reading reading = {input, 256 * KIB, .sequential = true, .stop_after = 2};
            assert_ok(reading_run(&reading));
            cr_assert(strncmp(expected + at, reading.text, reading.size) == 0);
            at += reading.size;
            reading_free(&reading);
        }
        cr_assert(at == strlen(expected) && rounds > 2);
        input_close(input);
        test_job_close(job);
    }
    free(expected);
}

Test(batch_reader, fills_its_memory_and_keeps_within_it)
{
    const size_t memory_bytes = 4 * MIB, extra_bytes = 32, records = 1000000;
    assert_shell("seq -f %%09.0f %zu > data", records);
    for (size_t i = 0; i < 3; i++) {
        struct engine_options options = {.workers = 1,
                                         .direct = i ? FARO_DIRECT_OFF : FARO_DIRECT_ON};
        struct reading reading = {.memory_bytes = memory_bytes, .extra_bytes = extra_bytes};
        assert_ok(read_arrival(options, i < 2 ? "data" : "-", (struct input_options){0}, &reading));
        cr_assert_leq(reading.peak_bytes, memory_bytes + memory_bytes / 8);
        /* A record costs its 10 bytes, a key as long, and two offsets. */
        size_t fewest = records * (28 + extra_bytes) / memory_bytes;
        cr_assert_leq(reading.batches, fewest + fewest / 2);
        reading_free(&reading);
    }
}
