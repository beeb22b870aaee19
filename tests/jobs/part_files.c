/* Plain files, written by several workers and compared with a serial model. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "jobs/part_files.h"
#include "shuffle/dataset.h"
#include "support/support.h"

SANDBOX_SUITE(part_files);

#define WORKERS 3
#define TEXT(text) ((struct bytes){(const uint8_t *)(text), strlen(text)})

/* Each ticket has `pieces` pieces, for one file after another, of up to `records` records. */
struct plan {
    uint32_t files, tickets, pieces, records;
    const char *suffix;
    size_t port_bytes;
    bool many_calls, fragments;
};

struct job {
    struct plan plan;
    struct faro_engine *engine;
    struct dataset_target target;
    struct dataset_builder *builder;
    struct part_files *files;
};

static void job_open(struct job *job, struct engine_options options, struct part_files_options kind)
{
    static const char *const dirs[] = {"out", "more"};
    options.workers = WORKERS;
    assert_ok(engine_open(&options, &job->engine));
    job->target = (struct dataset_target){.dirs = dirs, .dir_count = kind.count ? 2 : 1};
    assert_ok(dataset_builder_open(job->engine, &job->target, &job->builder));
    kind.builder = job->builder;
    kind.target = &job->target;
    assert_ok(part_files_open(job->engine, &kind, &job->files));
}

static void job_commit(struct job *job, enum layout layout)
{
    assert_ok(part_files_finish(job->files));
    struct schema schema = {.layout = layout, .raw = true, .partitioning.count = job->plan.files};
    assert_ok(dataset_builder_commit(job->builder, &schema));
}

static void job_close(struct job *job)
{
    part_files_close(job->files);
    dataset_builder_close(job->builder);
    engine_close(job->engine);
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

/* Now and then one is longer than a small port's whole buffer. */
static struct bytes line_of(uint32_t ticket, uint32_t piece, uint32_t record, char *line)
{
    int width = record == 77 && piece == 1 ? LINE_BYTES - 50 : (int)(record % 40);
    int size = snprintf(line, LINE_BYTES, "%u %u %*u\n", ticket, piece, width, record);
    return (struct bytes){(uint8_t *)line, size};
}

static faro_status write_ticket(const struct job *job, struct part_port *port, uint32_t ticket)
{
    const struct plan *plan = &job->plan;
    struct arena arena = {.budget = &job->engine->budget};
    struct records records;
    struct part_piece *pieces = calloc(plan->pieces, sizeof *pieces);
    uint64_t *entries = calloc((size_t)plan->pieces * plan->records, sizeof *entries);
    faro_status status = FARO_OK;
    for (uint32_t piece = 0; piece < plan->pieces; piece++) {
        uint32_t count = records_in(plan, ticket, piece);
        pieces[piece] = (struct part_piece){file_of(plan, ticket, piece),
                                            {&records, entries + arena.count, count},
                                            plan->fragments};
        for (uint32_t record = 0; record < count && status == FARO_OK; record++) {
            char line[LINE_BYTES];
            entries[arena.count] = entry_make(pieces[piece].file, 0, arena.count);
            status = arena_append(&arena, TEXT(""), line_of(ticket, piece, record, line));
        }
        if (plan->fragments)
            part_files_count(job->files, &pieces[piece].records);
    }
    records = arena_records(&arena);

    uint32_t early = plan->many_calls && ticket % 4 ? plan->pieces / (ticket % 4) : 0;
    for (uint32_t piece = 0; piece < early && status == FARO_OK; piece++)
        status = part_port_write(port, ticket, &pieces[piece], 1, false);
    if (status == FARO_OK)
        status = part_port_write(port, ticket, pieces + early, plan->pieces - early, true);
    arena_free(&arena);
    free(pieces);
    free(entries);
    return status;
}

static faro_status write_tickets(struct worker *worker, void *context)
{
    const struct job *job = context;
    struct part_port *port;
    TRY(part_port_open(job->files, worker, job->plan.port_bytes, &port));
    faro_status status = FARO_OK;
    for (uint32_t ticket = worker->index; ticket < job->plan.tickets && status == FARO_OK;
         ticket += worker->count)
        status = write_ticket(job, port, ticket);
    if (status == FARO_OK)
        status = part_port_drain(port);
    part_port_close(port);
    return status;
}

/* Writes all the files' contents, in order, to "model". Returns the count of records. */
static uint64_t write_model(const struct plan *plan, const char *top)
{
    FILE *model = fopen("model", "w");
    uint64_t total = 0;
    for (uint32_t file = 0; file < plan->files; file++) {
        fputs(top, model);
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

static void check_plan(struct plan plan, struct engine_options options, const char *top,
                       const char *reader)
{
    struct job job = {.plan = plan};
    job_open(
        &job, options,
        (struct part_files_options){.count = plan.files, .suffix = plan.suffix, .top = TEXT(top)});
    assert_ok(workers_run(job.engine, WORKERS, write_tickets, &job));
    job_commit(&job, LAYOUT_FILES);
    struct dataset *dataset;
    assert_ok(dataset_open(job.engine, "out", &dataset));
    cr_assert_eq(dataset->manifest.records, write_model(&plan, top));
    cr_assert_eq(dataset->manifest.records, job.engine->stats.records_out);
    dataset_close(dataset);
    char bytes_out[32];
    snprintf(bytes_out, sizeof bytes_out, "%zu\n", (size_t)job.engine->stats.bytes_out);
    job_close(&job);

    assert_prints(bytes_out, "cat out/part-* more/part-* | wc -c");
    assert_shell("paste <(seq -f out/part-%%05g%s 0 2 %u) <(seq -f more/part-%%05g%s 1 2 %u) | "
                 "xargs %s | cmp - model && rm -r out more",
                 plan.suffix, plan.files - 1, plan.suffix, plan.files - 1, reader);
}

Test(part_files, keep_the_order_of_tickets)
{
    static const char *const kinds[][2] = {
        {".csv", "cat"}, {".csv.GZ", "gzip -dc"}, {".zst", "zstd -dc"}};
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < 12; i++) {
        struct plan plan = {.files = 7, .tickets = 13, .pieces = 9, .records = 400};
        plan.suffix = kinds[i % 3][0];
        plan.port_bytes = i % 2 ? 2 * MIB : 0;
        plan.many_calls = i / 6;
        plan.fragments = i % 5 == 0;
        check_plan(plan, all[i % count].options, i % 4 ? "# note\nid\n" : "", kinds[i % 3][1]);
    }
}

Test(part_files, empty_ones_are_valid_files)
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

Test(part_files, outnumber_the_descriptors)
{
    set_limit(RLIMIT_NOFILE, 64);
    struct plan plan = {.files = 10000, .tickets = 5, .pieces = 4000, .records = 2, .suffix = ""};
    check_plan(plan, (struct engine_options){0}, "id\n", "cat");
    plan = (struct plan){.files = 300, .tickets = 5, .pieces = 200, .records = 2, .suffix = ".gz"};
    check_plan(plan, (struct engine_options){0}, "id\n", "gzip -dc");
}

Test(part_files, a_failed_write_is_named_and_leaves_nothing)
{
    struct job job = {.plan = {.files = 2, .tickets = 20, .pieces = 4, .records = 900}};
    job_open(&job, (struct engine_options){0},
             (struct part_files_options){.count = 2, .suffix = ""});
    signal(SIGXFSZ, SIG_IGN);
    set_limit(RLIMIT_FSIZE, 100000);
    assert_fails(workers_run(job.engine, WORKERS, write_tickets, &job), FARO_E_IO,
                 "File too large");
    cr_assert(strstr(message_get(), "/part-0000"), "%s", message_get());
    job_close(&job);
    assert_prints("", "find . -name 'part-*'");
}

Test(part_files, a_suffix_stays_in_the_name)
{
    struct job job = {0};
    job_open(&job, (struct engine_options){0},
             (struct part_files_options){.count = 1, .suffix = ""});
    struct part_files_options options = {.target = &job.target, .count = 1, .suffix = "/../x"};
    struct part_files *files;
    assert_fails(part_files_open(job.engine, &options, &files), FARO_E_ARGUMENT, "suffix");
    job_close(&job);
}

static void open_named(struct job *job, const struct bytes *columns, unsigned count)
{
    job_open(job, (struct engine_options){0},
             (struct part_files_options){
                 .columns = columns, .column_count = count, .suffix = ".csv", .top = TEXT("")});
}

Test(part_files, values_are_escaped)
{
    static const char *const values[] = {"../../x", "..",    "",     "__HIVE_DEFAULT_PARTITION__",
                                         "a/b",     "a%2Fb", "a\n=", "Zürich 1"};
    struct job job = {0};
    struct bytes columns[] = {TEXT("_a/b"), TEXT("year")};
    open_named(&job, columns, 2);
    for (uint32_t i = 0, file; i < COUNT_OF(values); i++) {
        struct bytes key[] = {TEXT(values[i]), {(const uint8_t *)"2\0", 2}};
        assert_ok(part_files_find(job.files, key, &file));
        cr_assert_eq(file, i);
    }
    job_commit(&job, LAYOUT_HIVE);
    job_close(&job);
    assert_prints("%5F_HIVE_DEFAULT_PARTITION__\n..\n..%2F..%2Fx\nZürich 1\n"
                  "__HIVE_DEFAULT_PARTITION__\na%0A%3D\na%252Fb\na%2Fb\n",
                  "find . -name 'part-*' -empty | "
                  "sed 's|^./out/%%5Fa%%2Fb=||; s|/year=2%%00/part-00000.csv$||' | sort");
}

Test(part_files, a_value_too_long_for_a_name_is_refused)
{
    struct job job = {0};
    struct bytes column = TEXT("k");
    open_named(&job, &column, 1);
    uint8_t text[254];
    uint32_t file;
    memset(text, 'x', sizeof text);
    assert_ok(part_files_find(job.files, &(struct bytes){text, 253}, &file));
    assert_fails(part_files_find(job.files, &(struct bytes){text, 254}, &file), FARO_E_INPUT,
                 "too long");
    text[0] = '/';
    assert_fails(part_files_find(job.files, &(struct bytes){text, 252}, &file), FARO_E_INPUT,
                 "too long");
    job_close(&job);
}

#define VALUES 1500

/* Every worker appends each value to its file, meeting the values in an order of its own. */
static faro_status write_values(struct worker *worker, void *context)
{
    const struct job *job = context;
    struct part_port *port;
    TRY(part_port_open(job->files, worker, 0, &port));
    faro_status status = FARO_OK;
    for (uint32_t i = 0; i < VALUES && status == FARO_OK; i++) {
        char line[16 + SLACK_BYTES] = "";
        uint32_t at[] = {0, snprintf(line, 16, "%u\n", (i + worker->index * 9) % VALUES)};
        struct records records = {.values = (uint8_t *)line, .value_at = at, .count = 1};
        struct part_piece piece = {.records = {&records, &(uint64_t){0}, 1}};
        status =
            part_files_find(job->files, &(struct bytes){records.values, at[1] - 1}, &piece.file);
        if (status == FARO_OK)
            status = part_port_write(port, i * worker->count + worker->index, &piece, 1, true);
    }
    if (status == FARO_OK)
        status = part_port_drain(port);
    part_port_close(port);
    return status;
}

Test(part_files, workers_agree_on_each_values_file)
{
    set_limit(RLIMIT_NOFILE, 64);
    struct job job = {0};
    struct bytes column = TEXT("k");
    open_named(&job, &column, 1);
    assert_ok(workers_run(job.engine, WORKERS, write_values, &job));
    job_commit(&job, LAYOUT_HIVE);
    job_close(&job);
    assert_shell("cmp <(grep '' out/k=*/* | sort) "
                 "<(seq 0 %d | sed 's|.*|out/k=&/part-00000.csv:&|; p; p' | sort)",
                 VALUES - 1);
}
