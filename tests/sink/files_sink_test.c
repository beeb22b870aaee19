/* Plain files, written by several workers and compared with a serial model. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "dataset/dataset.h"
#include "sink/files_sink.h"
#include "sink/sink_writer.h"
#include "support/support.h"

SANDBOX_SUITE(files_sink);

#define WORKERS 3
#define TEXT(text) ((struct bytes){(const uint8_t *)(text), strlen(text)})

/* Each ticket has `pieces` pieces, for one file after another, of up to `records` records. */
struct plan {
    uint32_t files, tickets, pieces, records;
    const char *suffix;
    size_t writer_bytes;
    bool many_calls, fragments;
};

struct trial {
    struct plan plan;
    struct job *job;
    struct sink_options options;
    struct sink *sink;
};

/* The files are named after values if `trial->options` has folders, and else numbered. */
static faro_status trial_open(struct trial *trial, struct engine_options engine)
{
    static const char *dirs[] = {"out", "more"};
    struct sink_options *options = &trial->options;
    engine.workers = WORKERS;
    trial->job = test_job_open(&engine);
    options->paths = (struct text_list){dirs, options->folder_count ? 1 : 2};
    options->suffix = trial->plan.suffix;
    options->schema.layout = options->folder_count ? LAYOUT_HIVE : LAYOUT_FILES;
    options->schema.raw = true;
    options->schema.partitioning.count = trial->plan.files;
    return files_sink_open(trial->job, options, &trial->sink);
}

static void trial_close(struct trial *trial)
{
    sink_close(trial->sink);
    test_job_close(trial->job);
}

static uint32_t file_of(const struct plan *plan, uint32_t ticket, uint32_t piece)
{
    return (ticket * plan->pieces + piece) % plan->files;
}

static uint32_t records_in(const struct plan *plan, uint32_t ticket, uint32_t piece)
{
    uint64_t seed = (uint64_t)ticket << 32 | piece;
    return random_below(&seed, plan->records + 1);
}

#define LINE_BYTES 50000

/* Now and then one is longer than a small writer's whole buffer. */
static struct bytes line_of(uint32_t ticket, uint32_t piece, uint32_t record, char *line)
{
    int width = record == 77 && piece == 1 ? LINE_BYTES - 50 : (int)(record % 40);
    int size = snprintf(line, LINE_BYTES, "%u %u %*u\n", ticket, piece, width, record);
    return (struct bytes){(uint8_t *)line, size};
}

/* Writes the ticket's pieces from `begin` up to `end`, whose files ascend, in one call. */
static faro_status write_pieces(const struct trial *trial, struct sink_writer *writer,
                                uint32_t ticket, uint32_t begin, uint32_t end)
{
    const struct plan *plan = &trial->plan;
    struct record_buffer buffer = {.budget = trial->job->budget};
    uint64_t *entries = calloc((size_t)(end - begin) * plan->records, sizeof *entries);
    faro_status status = FARO_OK;
    for (uint32_t piece = begin; piece < end; piece++) {
        for (uint32_t record = 0; record < records_in(plan, ticket, piece) && !status; record++) {
            char line[LINE_BYTES];
            entries[buffer.count] = entry_make(file_of(plan, ticket, piece), 0, buffer.count);
            status = record_buffer_append(&buffer, TEXT(""), line_of(ticket, piece, record, line));
        }
    }
    struct records records = record_buffer_records(&buffer);
    struct selection sorted = {&records, entries, records.count};
    if (plan->fragments)
        files_sink_count(trial->sink, &sorted);
    sink_begin_piece(writer, ticket * plan->pieces + begin, ticket * plan->pieces + end);
    status = status ?: sink_write_partitions(writer, &sorted, plan->fragments);
    status = status ?: sink_end_piece(writer);
    record_buffer_free(&buffer);
    free(entries);
    return status;
}

static faro_status write_ticket(const struct trial *trial, struct sink_writer *writer,
                                uint32_t ticket)
{
    const struct plan *plan = &trial->plan;
    uint32_t singles = plan->many_calls && ticket % 4 ? plan->pieces / (ticket % 4) : 0;
    for (uint32_t begin = 0, end; begin < plan->pieces; begin = end) {
        end = begin < singles
                  ? begin + 1
                  : MIN(plan->pieces, begin + plan->files - file_of(plan, ticket, begin));
        TRY(write_pieces(trial, writer, ticket, begin, end));
    }
    return FARO_OK;
}

static faro_status write_tickets(struct worker *worker, void *context)
{
    const struct trial *trial = context;
    struct sink_writer writer;
    faro_status status = sink_writer_open(&writer, trial->sink, worker, trial->plan.writer_bytes);
    for (uint32_t ticket = worker->index; ticket < trial->plan.tickets && status == FARO_OK;
         ticket += worker->count)
        status = write_ticket(trial, &writer, ticket);
    return sink_writer_close(&writer, status);
}

/* Writes all the files' contents, in order, to "model". Returns the count of records. */
static uint64_t write_model(const struct plan *plan, const char *preamble)
{
    FILE *model = fopen("model", "w");
    uint64_t total = 0;
    for (uint32_t file = 0; file < plan->files; file++) {
        fputs(preamble, model);
        for (uint32_t n = file; n < plan->tickets * plan->pieces; n += plan->files) {
            uint32_t ticket = n / plan->pieces, piece = n % plan->pieces;
            for (uint32_t record = 0; record < records_in(plan, ticket, piece); record++, total++) {
                char line[LINE_BYTES];
                fwrite(line, 1, line_of(ticket, piece, record, line).size, model);
            }
        }
    }
    cr_assert(fclose(model) == 0);
    return total;
}

static void check_plan(struct plan plan, struct engine_options options, const char *preamble,
                       const char *reader)
{
    struct trial trial = {.plan = plan, .options.schema.header = TEXT(preamble)};
    assert_ok(trial_open(&trial, options));
    assert_ok(workers_run(trial.job, WORKERS, write_tickets, &trial));
    assert_ok(sink_commit(trial.sink));
    struct dataset *dataset;
    assert_ok(dataset_open(trial.job->engine, "out", &dataset));
    cr_assert_eq(dataset->manifest.records, write_model(&plan, preamble));
    cr_assert_eq(dataset->manifest.records, trial.job->stats.records_out);
    dataset_close(dataset);
    char bytes_out[32];
    snprintf(bytes_out, sizeof bytes_out, "%zu\n", (size_t)trial.job->stats.bytes_out);
    trial_close(&trial);

    assert_prints(bytes_out, "cat out/part-* more/part-* | wc -c");
    assert_shell("paste <(seq -f out/part-%%05g%s 0 2 %u) <(seq -f more/part-%%05g%s 1 2 %u) | "
                 "xargs %s | cmp - model && rm -r out more",
                 plan.suffix, plan.files - 1, plan.suffix, plan.files - 1, reader);
}

Test(files_sink, keep_the_order_of_tickets)
{
    static const char *const kinds[][2] = {
        {".csv", "cat"}, {".csv.GZ", "gzip -dc"}, {".zst", "zstd -dc"}};
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < 12; i++) {
        struct plan plan = {.files = 7, .tickets = 13, .pieces = 9, .records = 400};
        plan.suffix = kinds[i % 3][0];
        plan.writer_bytes = i % 2 ? 2 * MIB : 0;
        plan.many_calls = i / 6;
        plan.fragments = i % 5 == 0;
        check_plan(plan, all[i % count].options, i % 4 ? "# note\nid\n" : "", kinds[i % 3][1]);
    }
}

Test(files_sink, empty_ones_are_valid_files)
{
    struct plan plan = {.files = 3, .suffix = ""};
    struct engine_options defaults = {0};
    check_plan(plan, defaults, "", "cat");
    check_plan(plan, defaults, "id\n", "cat");
    plan.suffix = ".gz";
    check_plan(plan, defaults, "", "gzip -dc");
    plan.suffix = ".zst";
    check_plan(plan, defaults, "", "zstd -dc");
}

static void set_limit(int resource, rlim_t soft)
{
    struct rlimit limit;
    cr_assert(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = soft;
    cr_assert(setrlimit(resource, &limit) == 0);
}

Test(files_sink, outnumber_the_descriptors)
{
    set_limit(RLIMIT_NOFILE, 64);
    struct plan plan = {.files = 10000, .tickets = 5, .pieces = 4000, .records = 2, .suffix = ""};
    check_plan(plan, (struct engine_options){0}, "id\n", "cat");
    plan = (struct plan){.files = 300, .tickets = 5, .pieces = 200, .records = 2, .suffix = ".gz"};
    check_plan(plan, (struct engine_options){0}, "id\n", "gzip -dc");
}

Test(files_sink, a_failed_write_is_named_and_leaves_nothing)
{
    struct trial trial = {
        .plan = {.files = 2, .tickets = 20, .pieces = 4, .records = 900, .suffix = ""}};
    assert_ok(trial_open(&trial, (struct engine_options){0}));
    signal(SIGXFSZ, SIG_IGN);
    set_limit(RLIMIT_FSIZE, 100000);
    assert_fails(workers_run(trial.job, WORKERS, write_tickets, &trial), FARO_E_IO,
                 "File too large");
    cr_assert(strstr(message_get(), "/part-0000"), "%s", message_get());
    trial_close(&trial);
    assert_prints("", "find . -name 'part-*'");
}

Test(files_sink, a_suffix_stays_in_the_name)
{
    struct trial trial = {.plan = {.files = 1, .suffix = "/../x"}};
    assert_fails(trial_open(&trial, (struct engine_options){0}), FARO_E_ARGUMENT, "suffix");
    trial_close(&trial);
}

static void open_named(struct trial *trial, const struct bytes *columns, unsigned count)
{
    *trial = (struct trial){.plan.suffix = ".csv", .options.folder_count = count};
    memcpy(trial->options.folder_names, columns, count * sizeof *columns);
    assert_ok(trial_open(trial, (struct engine_options){0}));
}

Test(files_sink, values_are_escaped)
{
    static const char *const values[] = {"../../x", "..",    "",     "__HIVE_DEFAULT_PARTITION__",
                                         "a/b",     "a%2Fb", "a\n=", "Zürich 1"};
    struct trial trial;
    struct bytes columns[] = {TEXT("_a/b"), TEXT("year")};
    open_named(&trial, columns, 2);
    for (uint32_t i = 0, file; i < COUNT_OF(values); i++) {
        struct bytes key[] = {TEXT(values[i]), {(const uint8_t *)"2\0", 2}};
        assert_ok(files_sink_find(trial.sink, key, &file));
        cr_assert_eq(file, i);
    }
    assert_ok(sink_commit(trial.sink));
    trial_close(&trial);
    assert_prints("%5F_HIVE_DEFAULT_PARTITION__\n..\n..%2F..%2Fx\nZürich 1\n"
                  "__HIVE_DEFAULT_PARTITION__\na%0A%3D\na%252Fb\na%2Fb\n",
                  "find . -name 'part-*' -empty | "
                  "sed 's|^./out/%%5Fa%%2Fb=||; s|/year=2%%00/part-00000.csv$||' | sort");
}

Test(files_sink, a_value_too_long_for_a_name_is_refused)
{
    struct trial trial;
    struct bytes column = TEXT("k");
    open_named(&trial, &column, 1);
    uint8_t text[254];
    uint32_t file;
    memset(text, 'x', sizeof text);
    assert_ok(files_sink_find(trial.sink, &(struct bytes){text, 253}, &file));
    assert_fails(files_sink_find(trial.sink, &(struct bytes){text, 254}, &file), FARO_E_INPUT,
                 "too long");
    text[0] = '/';
    assert_fails(files_sink_find(trial.sink, &(struct bytes){text, 252}, &file), FARO_E_INPUT,
                 "too long");
    trial_close(&trial);
}

#define VALUES 1500

/* Every worker appends each value to its file, meeting the values in an order of its own. */
static faro_status write_values(struct worker *worker, void *context)
{
    const struct trial *trial = context;
    struct sink_writer writer;
    faro_status status = sink_writer_open(&writer, trial->sink, worker, 0);
    for (uint32_t i = 0, file = 0; i < VALUES && status == FARO_OK; i++) {
        char line[16 + SLACK_BYTES] = "";
        uint32_t at[] = {0, snprintf(line, 16, "%u\n", (i + worker->index * 9) % VALUES)};
        struct records records = {.values = (uint8_t *)line, .value_at = at, .count = 1};
        status = files_sink_find(trial->sink, &(struct bytes){records.values, at[1] - 1}, &file);
        uint64_t entry = entry_make(file, 0, 0), ticket = i * worker->count + worker->index;
        sink_begin_piece(&writer, ticket, ticket + 1);
        status =
            status
                ?: sink_write_partitions(&writer, &(struct selection){&records, &entry, 1}, false);
        status = status ?: sink_end_piece(&writer);
    }
    return sink_writer_close(&writer, status);
}

Test(files_sink, workers_agree_on_each_values_file)
{
    set_limit(RLIMIT_NOFILE, 64);
    struct trial trial;
    struct bytes column = TEXT("k");
    open_named(&trial, &column, 1);
    assert_ok(workers_run(trial.job, WORKERS, write_values, &trial));
    assert_ok(sink_commit(trial.sink));
    trial_close(&trial);
    assert_shell("cmp <(grep '' out/k=*/* | sort) "
                 "<(seq 0 %d | sed 's|.*|out/k=&/part-00000.csv:&|; p; p' | sort)",
                 VALUES - 1);
}
