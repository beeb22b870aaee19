/* What opening an input makes of files as people save them. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataset/map_output.h"
#include "reading.h"
#include "source/input_checkpoint.h"
#include "source/input_runs.h"

static struct job *job;

static void start(void)
{
    sandbox_enter();
    job = test_job_open(&(struct engine_options){.memory_bytes = 64 * MIB, .workers = 2});
}

static void stop(void)
{
    cr_expect_eq(job->budget->used_bytes, 0);
    test_job_close(job);
    sandbox_leave();
}

TestSuite(input, .init = start, .fini = stop, .timeout = 600);

#define OPTIONS(...) ((struct input_options){__VA_ARGS__})
#define DEFAULTS OPTIONS(0)

static struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static void assert_reads(const char *const *operands, struct input_options options,
                         const char *preamble, const char *records)
{
    struct reading reading = {0};
    assert_ok(open_operands(job, operands, options, &reading.input));
    cr_assert(bytes_equal(reading.input->preamble, text_bytes(preamble)), "the preamble is %s",
              quoted_text(reading.input->preamble).text);
    assert_ok(reading_run(&reading));
    cr_assert_str_eq(reading.text, records);
    cr_assert(input_ended(reading.input));
    input_close(reading.input);
    reading_free(&reading);
}

static faro_status try_reading(const char *const *operands, struct input_options options)
{
    struct reading reading = {0};
    TRY(open_operands(job, operands, options, &reading.input));
    faro_status status = reading_run(&reading);
    input_close(reading.input);
    reading_free(&reading);
    return status;
}

Test(input, keeps_mark_comments_and_header_as_the_preamble)
{
    write_text("a.CSV", "\xef\xbb\xbf# it's \"open\n\r\n#2\nid,\"x\ny\"\r\n1,a\r\n\r\n#3,b");
    assert_reads(OPERANDS("a.CSV"), OPTIONS(.comments = TEXTS("#"), .by = "ID"),
                 "\xef\xbb\xbf# it's \"open\n#2\nid,\"x\ny\"\r\n", "1,a\r\n#3,b\n");
}

Test(input, has_a_header_by_format_option_or_named_column)
{
    write_text("a", "k\tv\n1\t2\n");
    write_text("a.csv", "k,v\n1,2\n");
    const char *const more[] = {"v"};
    assert_reads(OPERANDS("a"), OPTIONS(.by = "2"), "", "k\tv\n1\t2\n");
    assert_reads(OPERANDS("a"), OPTIONS(.by = "v"), "k\tv\n", "1\t2\n");
    assert_reads(OPERANDS("a"), OPTIONS(.columns = more, .column_count = 1), "k\tv\n", "1\t2\n");
    assert_reads(OPERANDS("a"), OPTIONS(.header = INPUT_HEADER_PRESENT), "k\tv\n", "1\t2\n");
    assert_reads(OPERANDS("a.csv"), OPTIONS(.header = INPUT_HEADER_ABSENT), "", "k,v\n1,2\n");
    assert_fails(try_reading(OPERANDS("a.csv"), OPTIONS(.by = "w")), FARO_E_INPUT,
                 "a.csv: no column");
}

Test(input, raw_takes_everything_as_data)
{
    write_text("a.csv", "\xef\xbb\xbfk,\"v\r\n\n1");
    assert_reads(OPERANDS("a.csv", "a.csv"), OPTIONS(.raw = true), "",
                 "\xef\xbb\xbfk,\"v\r\n\n1\n\xef\xbb\xbfk,\"v\r\n\n1\n");
}

Test(input, headers_must_agree_but_not_in_spelling)
{
    write_text("empty.csv", "");
    write_text("bare.csv", "k,v");
    write_text("a.csv", "k,v\n1,2");
    write_text("b.csv", "\xef\xbb\xbf\"k\",v\r\n3,4\r\n");
    write_text("c.csv", "v,k\n5,6\n");
    assert_reads(OPERANDS("empty.csv", "bare.csv", "a.csv", "empty.csv", "b.csv"),
                 OPTIONS(.by = "v"), "k,v\n", "1,2\n3,4\r\n");
    assert_reads(OPERANDS("empty.csv"), OPTIONS(.by = "v"), "", "");
    assert_fails(try_reading(OPERANDS("a.csv", "c.csv"), DEFAULTS), FARO_E_INPUT,
                 "c.csv:1: the header 'v,k' differs from 'k,v' in a.csv");
    assert_fails(try_reading(OPERANDS("bare.csv", "c.csv"), DEFAULTS), FARO_E_INPUT, "differs");
}

static void count_warning(void *count, const char *message)
{
    *(unsigned *)count += message != NULL;
}

Test(input, warns_once_of_comments_that_it_drops)
{
    write_text("a", "#a\n1\n");
    write_text("b", "#b\n2\n");
    struct input_options options = {.comments = TEXTS("#")};
    unsigned warnings = 0;
    job->warn = count_warning;
    job->warn_context = &warnings;
    assert_reads(OPERANDS("a", "a"), options, "#a\n", "1\n1\n");
    cr_assert_eq(warnings, 0);
    assert_reads(OPERANDS("a", "b", "b"), options, "#a\n", "1\n2\n2\n");
    cr_assert_eq(warnings, 1);
}

Test(input, refuses_what_it_would_misread)
{
    assert_shell(
        "printf 'name\\tv\\n' > ok; iconv -t UTF-16 ok > marked; iconv -t UTF-16BE ok > bare;"
        "gzip < ok > packed; printf 'k,v\\r1,2\\r' > mac.csv; echo k,v | tee a a.csv a.jsonl");
    assert_reads(OPERANDS("marked"), DEFAULTS, "", "name\tv\n");
    assert_fails(try_reading(OPERANDS("ok", "bare"), DEFAULTS), FARO_E_INPUT, "bare is UTF-16");
    assert_fails(try_reading(OPERANDS("packed"), DEFAULTS), FARO_E_INPUT, "gzip");
    assert_reads(OPERANDS("mac.csv"), DEFAULTS, "k,v\n", "1,2\n");
    assert_fails(try_reading(OPERANDS("a.csv", "a.jsonl"), DEFAULTS), FARO_E_ARGUMENT, "--format");
    assert_fails(try_reading(OPERANDS("ok", "gone"), DEFAULTS), FARO_E_IO, "gone: No such file");
    assert_fails(try_reading(OPERANDS("a"), OPTIONS(.by = "1")), FARO_E_ARGUMENT,
                 "commas but no tab");
    assert_reads(OPERANDS("a"), OPTIONS(.by = "1", .format = "lines"), "", "k,v\n");
    assert_reads(OPERANDS("a"), DEFAULTS, "", "k,v\n");
}

Test(input, asks_about_another_separator_or_a_title)
{
    write_text("a.csv", "k;v;w\tx\n1,5;2;3\n");
    assert_fails(try_reading(OPERANDS("a.csv"), OPTIONS(.by = "1")), FARO_E_ARGUMENT, "-t ';'");
    assert_reads(OPERANDS("a.csv"), OPTIONS(.by = "v", .separator_given = true, .separator = ';'),
                 "k;v;w\tx\n", "1,5;2;3\n");
    write_text("padded.csv", "Sales,,\nk,v,w\n");
    write_text("b.csv", "Sales\n\nk,v\n1,2\n");
    assert_fails(try_reading(OPERANDS("padded.csv"), DEFAULTS), FARO_E_INPUT, "title line");
    assert_fails(try_reading(OPERANDS("b.csv"), OPTIONS(.by = "1")), FARO_E_INPUT, "title line");
    assert_reads(OPERANDS("b.csv"), OPTIONS(.comments = TEXTS("Sales")), "Sales\nk,v\n", "1,2\n");
    assert_reads(OPERANDS("b.csv"), OPTIONS(.header = INPUT_HEADER_PRESENT), "Sales\n",
                 "k,v\n1,2\n");
}

Test(input, sees_a_title_above_empty_rows_and_other_titles)
{
    static const char *const tops[] = {"Sales,,\n,,\n", "# Today\n# Shop\n", "Sales,\n"};
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        assert_shell("printf '%sk,v,w\\n1,2,3\\n' > a.csv", tops[i]);
        assert_fails(try_reading(OPERANDS("a.csv"), DEFAULTS), FARO_E_INPUT, "title line");
    }
    write_text("one.csv", "k\n1\n\"2,3\"\n");
    write_text("unnamed.csv", ",k\n0,a\n");
    assert_reads(OPERANDS("one.csv"), DEFAULTS, "k\n", "1\n\"2,3\"\n");
    assert_reads(OPERANDS("unnamed.csv"), DEFAULTS, ",k\n", "0,a\n");
}

Test(input, names_binary_formats_that_it_does_not_read)
{
    static const char *const cases[][2] = {
        {"\\xfd7zXZ\\0", "xz"},       {"BZh91AY&SY", "bzip2"},  {"\\x04\\x22\\x4d\\x18", "lz4"},
        {"PK\\x03\\x04", "workbook"}, {"PAR1\\x15", "Parquet"}, {"\\xd0\\xcf\\x11\\xe0", "Office"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_shell("printf '%s\\n' > a", cases[i][0]);
        assert_fails(try_reading(OPERANDS("a"), DEFAULTS), FARO_E_INPUT, cases[i][1]);
    }
    write_text("a", "PAR1\n");
    assert_reads(OPERANDS("a"), DEFAULTS, "", "PAR1\n");
}

Test(input, takes_standard_input_from_where_it_stands_and_once)
{
    assert_shell("seq 50000 > a");
    int fd = open("a", O_RDONLY);
    cr_assert(dup2(fd, STDIN_FILENO) == STDIN_FILENO && lseek(fd, 4, SEEK_SET) == 4);
    char *text = read_file("a", NULL);
    assert_reads(OPERANDS("-", "-"), DEFAULTS, "", text + 4);
    free(text);
}

Test(input, reads_files_that_misstate_their_size)
{
    assert_shell("cat /proc/version");
    assert_reads(OPERANDS("/proc/version"), DEFAULTS, "", shell_out());
}

Test(input, rewinds_unless_a_file_has_changed)
{
    assert_shell("(echo n; seq 40000) > a.csv; gzip -k a.csv");
    struct input *input;
    const char *const *operands = OPERANDS("a.csv", "a.csv.gz");
    assert_ok(open_operands(job, operands, DEFAULTS, &input));
    struct reading first = {.input = input}, second = first, third = first;
    assert_ok(reading_run(&first));
    assert_ok(input_rewind(input));
    assert_ok(reading_run(&second));
    cr_assert_str_eq(first.text, second.text);
    cr_assert_eq(job->stats.records_in, 80000);
    cr_assert_eq(job->stats.bytes_in, input->stored_bytes);

    assert_shell("echo 1 >> a.csv");
    assert_ok(input_rewind(input));
    assert_fails(reading_run(&third), FARO_E_IO, "a.csv changed");
    input_close(input);
    reading_free(&first);
    reading_free(&second);
}

/* Three partitions of CSV, of which the second is empty. */
static void write_dataset(const char *path)
{
    struct dataset_builder *builder;
    struct map_output *map;
    struct worker worker;
    assert_ok(worker_open(job, &worker));
    assert_ok(dataset_builder_open(job->engine, &(struct dataset_target){&path, .dir_count = 1},
                                   &builder));
    assert_ok(map_output_open(&worker, &(struct map_output_options){.partitions = 3}, &map));
    assert_ok(map_output_begin(map, builder, 0));
    assert_ok(map_output_write(map, 0, text_bytes("1,a\n2,b\n")));
    assert_ok(map_output_write(map, 2, text_bytes("3,c\n")));
    assert_ok(map_output_end(map, (struct position){0}, 3));
    map_output_close(map);
    struct schema schema = {.format = format_of_kind(FORMAT_CSV),
                            .header = text_bytes("#c\nk,v\n"),
                            .names = text_bytes("k,v\n"),
                            .partitioning = {.count = 3}};
    assert_ok(dataset_builder_commit(builder, &schema));
    dataset_builder_close(builder);
    worker_close(&worker);
}

Test(input, takes_a_dataset_for_a_file)
{
    write_dataset("set");
    write_text("a.csv", "k,v\n4,d\n");
    write_text("b.csv", "k,w\n4,d\n");
    assert_reads(OPERANDS("set"), OPTIONS(.by = "v"), "#c\nk,v\n", "1,a\n2,b\n3,c\n");
    assert_reads(OPERANDS("a.csv", "set"), DEFAULTS, "k,v\n", "4,d\n1,a\n2,b\n3,c\n");
    assert_reads(OPERANDS("set"), OPTIONS(.raw = true), "", "#c\nk,v\n1,a\n2,b\n3,c\n");
    assert_fails(try_reading(OPERANDS("b.csv", "set"), DEFAULTS), FARO_E_INPUT, "differs");
}

Test(input, reads_a_dataset_partition_by_partition)
{
    write_dataset("set");
    struct input *whole;
    assert_ok(open_operands(job, OPERANDS("set"), OPTIONS(.by = "v"), &whole));
    const char *const expected[] = {"1,a\n2,b\n", "", "3,c\n"};
    for (uint32_t i = 0; i < COUNT_OF(expected); i++) {
        struct reading reading = {0};
        assert_ok(input_open_partitions(whole, i, i + 1, &reading.input));
        assert_ok(reading_run(&reading));
        cr_assert_str_eq(reading.text, expected[i]);
        input_close(reading.input);
        reading_free(&reading);
    }
    input_close(whole);
}

Test(input, streams_each_operand_as_a_run)
{
    assert_shell(": > empty; seq 200000 > a; seq 7 | gzip > b.gz");
    struct input *input;
    struct input_runs *runs;
    struct worker worker;
    struct region buffer = {0};
    const char *const *operands = OPERANDS("empty", "a", "b.gz");
    assert_ok(open_operands(job, operands, OPTIONS(.by = "1:n"), &input));
    assert_ok(input_runs_open(input, input->key, &runs));
    assert_ok(worker_open(job, &worker));
    assert_ok(region_reserve(&buffer, job->budget, spill_load_bytes(job)));
    size_t buffer_bytes = buffer.size;

    const uint64_t lengths[] = {0, 200000, 7};
    for (size_t operand = COUNT_OF(lengths); operand--;) {
        struct records records;
        uint64_t line = 0, faults = 0;
        do {
            assert_ok(input_runs_read(runs, operand, &worker, &buffer, &records));
            input_runs_return_reserve(runs, operand);
            for (uint32_t i = 0; i < records.count; i++) {
                faults +=
                    strtoull((const char *)records_value(&records, i).data, NULL, 10) != ++line;
                input_runs_blame(runs, operand, i, fail(FARO_E_INPUT, "bad"));
                faults += strtoull(strchr(message_get(), ':') + 1, NULL, 10) != line;
                faults +=
                    i && bytes_compare(records_key(&records, i - 1), records_key(&records, i)) >= 0;
            }
        } while (records.count);
        cr_assert(line == lengths[operand] && !faults);
    }
    cr_assert_eq(buffer.size, buffer_bytes);
    region_free(&buffer);
    worker_close(&worker);
    input_runs_close(runs);
    input_close(input);
}

/* A run with more memory had all of these under way, each with a window of 8 MiB. */
Test(input, a_mark_may_have_more_files_open_than_there_is_memory_to_decode)
{
    enum {
        FILES = 16
    };
    const char *operands[FILES + 1] = {0};
    struct packer mark = {.budget = job->budget}, again = mark;
    assert_shell("seq 10 29999 | zstd --zstd=wlog=23 >in.zst");
    pack_number(&mark, FILES);
    pack_number(&mark, FILES);
    pack_number(&mark, FILES);
    for (size_t i = 0; i < FILES; i++) {
        operands[i] = "in.zst";
        pack_number(&mark, i);
        pack_number(&mark, strlen("10\n"));
        pack_number(&mark, 1);
        pack_number(&mark, 1);
    }
    struct input *input;
    assert_ok(open_operands(job, operands, DEFAULTS, &input));
    assert_ok(input_restore_mark(input, &(struct unpacker){.rest = packed_bytes(&mark)}));
    input_save_mark(input, &again);
    cr_assert(bytes_equal(packed_bytes(&again), packed_bytes(&mark)));

    struct reading reading = {input, .resumed = true};
    assert_ok(reading_run(&reading));
    assert_shell("for _ in $(seq %d); do seq 11 29999; done >expected", FILES);
    write_file("read", reading.text, reading.size);
    assert_shell("cmp read expected");
    cr_assert_leq(reading.peak_bytes, job->budget->plan_bytes);
    input_close(input);
    reading_free(&reading);
    region_free(&mark.space);
    region_free(&again.space);
}
