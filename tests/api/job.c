/* What jobs give: results, reports, warnings and errors. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/job_cases.h"

SANDBOX_SUITE(api_job);

#define ROWS 11000

enum arrival {
    FROM_PATH,
    FROM_FILE,
    FROM_PIPE,
    FROM_CALLBACK,
    ARRIVALS
};

enum departure {
    TO_PATH,
    TO_DESCRIPTOR,
    TO_ITERATOR,
    DEPARTURES
};

static FILE *add_input(faro_job *job, const char *name, enum arrival arrival)
{
    char command[32];
    snprintf(command, sizeof command, "cat %s", name);
    FILE *file = arrival == FROM_PIPE ? popen(command, "re") /* NOLINT(cert-env33-c) */
                                      : fopen(name, "re");
    cr_assert(file);
    if (arrival == FROM_PATH)
        assert_ok(faro_job_add_input(job, name));
    else if (arrival == FROM_CALLBACK)
        assert_ok(faro_job_add_input_fn(job, read_stream, file, name));
    else
        assert_ok(faro_job_add_input_fd(job, fileno(file), name));
    return file;
}

static faro_status run_into_out(faro_job *job, enum departure departure)
{
    if (departure == TO_ITERATOR)
        return take_records(job, "out");
    if (departure == TO_PATH)
        return faro_job_set(job, "output", "out") ?: faro_job_run(job);
    int fd = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    faro_status status = faro_job_set_output_fd(job, fd) ?: faro_job_run(job);
    cr_assert_eq(close(fd), 0, "the descriptor stays the caller's");
    return status;
}

/* For a job that makes its own engine. */
static void set_resources(faro_job *job, const struct setting *setting)
{
    char *copy = strdup(setting->flags), *rest = copy;
    for (const char *flag; (flag = strsep(&rest, " "));)
        assert_ok(
            faro_job_set(job, strcmp(flag, "-S") == 0 ? "memory" : flag + 2, strsep(&rest, " ")));
    free(copy);
}

static void check_case(const struct job_case *job_case, const struct setting *setting,
                       bool own_engine, enum arrival arrival, enum departure departure)
{
    faro_engine *engine = own_engine ? NULL : open_engine(setting);
    faro_job *job = job_with(engine, job_case->type, job_case->options);
    if (own_engine)
        set_resources(job, setting);
    FILE *files[2];
    unsigned inputs = input_count(job_case);
    for (unsigned i = 0; i < inputs; i++)
        files[i] = add_input(job, i ? "b" : "a", arrival);
    cr_assert_eq(run_into_out(job, departure), FARO_OK, "%s %s, %s, from %d to %d: %s",
                 job_case->type, job_case->options, setting->flags, arrival, departure,
                 faro_message());
    cr_assert_eq(statistic_of(job, "records_in"), inputs * ROWS);
    /* Dealt records go straight to their maps. */
    if (!strstr(job_case->options, "round-robin"))
        cr_assert_eq(statistic_of(job, "spill_bytes") > 0, setting->spills, "%s %s, %s",
                     job_case->type, job_case->options, setting->flags);
    faro_job_destroy(job);
    for (unsigned i = 0; i < inputs; i++)
        cr_assert_eq(arrival == FROM_PIPE ? pclose(files[i]) : fclose(files[i]), 0);
    if (engine)
        close_engine(engine);
    assert_result(job_case, "out");
}

Test(api_job, every_type_agrees_with_its_model_from_any_input_to_any_output)
{
    write_job_inputs(ROWS);
    write_job_models();
    size_t count, descriptors = open_descriptors();
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < job_case_count; i += case_stride()) {
        for (size_t way = 0; way < (size_t)ARRIVALS * DEPARTURES; way++) {
            enum departure departure = way / ARRIVALS;
            if (departure == TO_PATH || !makes_dataset(&job_cases[i]))
                check_case(&job_cases[i], &all[(way + i) % count], way % 5 < 2, way % ARRIVALS,
                           departure);
        }
    }
    cr_assert_eq(open_descriptors(), descriptors);
    assert_prints("", "ls -A tmp");
}

/* `expected` is the header and then each record, with a bar after each. '@' stands for NUL. */
static void assert_iterates(const char *type, const char *options, const char *name,
                            const char *text, const char *expected)
{
    char found[256] = "", *end = found;
    assert_shell("printf '%s' > %s", text, name);
    faro_job *job = job_with(NULL, type, options);
    faro_job_add_input(job, name);
    if (strcmp(type, "join") == 0)
        faro_job_add_input(job, name);
    faro_bytes items[9];
    for (size_t count = 1, first = 0; count; first = 1) {
        assert_ok(faro_job_next(job, items + 1, COUNT_OF(items) - 1, &count));
        items[0] = faro_job_header(job);
        for (size_t i = first; i <= count; i++) {
            for (size_t at = 0; at < items[i].size; at++)
                *end++ = ((const char *)items[i].data)[at] ?: '@';
            *end++ = '|';
        }
    }
    cr_assert_str_eq(found, expected, "%s %s gave %s", type, options, found);
    faro_job_destroy(job);
}

Test(api_job, the_iterator_gives_the_header_and_whole_records)
{
    const char *csv = "k,v\\nb,\"1\\n2\"\\na,3";
    assert_iterates("sort", "by=k", "t.csv", csv, "k,v\n|a,3\n|b,\"1\n2\"\n|");
    assert_iterates("sort", "by=k comment=#", "t.csv", "#c\\nk,v\\n", "#c\nk,v\n|");
    assert_iterates("reduce", "by=k count sorted", "t.csv", csv, "k,count\n|a,1\n|b,1\n|");
    assert_iterates("join", "by=k how=semi sorted", "t.csv", csv, "k,v\n|a,3\n|b,\"1\n2\"\n|");
    assert_iterates("shuf", "head-count=0", "t.csv", csv, "k,v\n|");
    assert_iterates("sort", "", "t.csv", "\"b\\n\\na\\n", "|\n|\"b\n|a\n|");
    assert_iterates("sort", "", "t", "", "|");
    assert_iterates("sort", "zero-terminated", "t", "b\\nc\\0a", "|a@|b\nc@|");
    assert_iterates("sort", "format=fixed:3", "t", "b\\nca\\n\\n", "|a\n\n|b\nc|");
    assert_iterates("sort", "format=lines:2", "t", "b\\n1\\na\\n2\\n", "|a\n2\n|b\n1\n|");
    assert_iterates("sort", "format=fasta", "t", ">b\\nAC\\nG\\n>a\\nT\\n",
                    "|>a\nT\n|>b\nAC\nG\n|");
    assert_iterates("reduce", "format=lines:2 by=1 count sorted", "t", "b\\n1\\na\\n2\\n",
                    "|a\t1\n|b\t1\n|");
    assert_iterates("reduce", "format=fasta by=2 count sorted", "t", ">b\\nA\\n>a\\nC\\n",
                    "|A\t1\n|C\t1\n|");
    assert_iterates("reduce", "format=lines:2 sorted", "t", "b\\n1\\nb\\n1\\n", "|b\n1\n|");
    assert_iterates("reduce", "by=k count sorted", "t.jsonl", "{\"k\":2}\\n{\"k\":1}\\n",
                    "|{\"k\":1,\"count\":1}\n|{\"k\":2,\"count\":1}\n|");
}

Test(api_job, the_iterator_gives_a_record_larger_than_its_buffers_in_one_piece)
{
    assert_shell(
        "(seq 30000; for n in 1 2 9; do printf '%%-%zus\\n' $n; done) > a; sort a > sorted",
        3 * MIB);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        faro_engine *engine = open_engine(setting);
        faro_job *job = job_with(engine, "sort", "");
        faro_job_add_input(job, "a");
        char *sorted = read_file("sorted", NULL), *at = sorted;
        faro_bytes record;
        faro_status status;
        for (size_t got; !(status = faro_job_next(job, &record, 1, &got)) && got; at += record.size)
            if (record.size != strcspn(at, "\n") + 1 || memcmp(record.data, at, record.size) != 0)
                cr_assert_fail("%s: the record at byte %td is wrong", setting->flags, at - sorted);
        cr_assert(status == FARO_OK && !*at, "%s: %s", setting->flags, faro_message());
        free(sorted);
        faro_job_destroy(job);
        close_engine(engine);
    }
}

Test(api_job, a_name_gives_the_format_and_compression_of_a_stream)
{
    assert_shell("printf 'k,v\\nb,1\\n' | gzip > x; printf 'skip\\nk,v\\na,2\\n' > y");
    FILE *x = fopen("x", "r");
    int y = open("y", O_RDONLY);
    cr_assert_eq(lseek(y, 5, SEEK_SET), 5);
    faro_job *job = job_with(NULL, "sort", "by=k output=out.csv.zst");
    faro_job_add_input_fn(job, read_stream, x, "x.csv.gz");
    faro_job_add_input_fd(job, y, "y.csv");
    assert_ok(faro_job_run(job));
    faro_job_destroy(job);
    assert_prints("k,v\na,2\nb,1\n", "zstd -dc out.csv.zst");
    cr_assert(fclose(x) == 0 && close(y) == 0);
}

struct upstream {
    faro_job *job;
    faro_bytes rest;
};

static size_t read_upstream(void *context, void *buffer, size_t capacity)
{
    struct upstream *upstream = context;
    size_t count = 1;
    if (!upstream->rest.size && faro_job_next(upstream->job, &upstream->rest, 1, &count))
        return FARO_READ_FAILED;
    size_t size = count ? MIN(capacity, upstream->rest.size) : 0;
    memcpy(buffer, upstream->rest.data, size);
    upstream->rest =
        (faro_bytes){(const char *)upstream->rest.data + size, upstream->rest.size - size};
    return size;
}

Test(api_job, one_job_may_read_anothers_records)
{
    write_job_inputs(ROWS);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        faro_engine *engine = open_engine(setting);
        struct upstream upstream = {.job = job_with(engine, "shuf", "")};
        faro_job *job = job_with(engine, "sort", "output=out");
        faro_job_add_input(upstream.job, "a");
        faro_job_add_input_fn(job, read_upstream, &upstream, "shuffled");
        assert_ok(faro_job_run(job));
        faro_job_destroy(job);
        faro_job_destroy(upstream.job);
        close_engine(engine);
        assert_shell("sort a | cmp - out");
    }
}

/* ---- Progress, reports and warnings ---- */

Test(api_job, progress_follows_the_work)
{
    write_job_inputs(ROWS);
    faro_job *job = job_with(NULL, "sort", "memory=512K");
    faro_job_add_input(job, "a");
    faro_progress before = progress_of(job);
    cr_assert(!before.phase && !before.done_bytes && !before.records_in);

    faro_bytes record;
    size_t count;
    for (unsigned taken = 0; taken < ROWS / 2; taken++) {
        if (faro_job_next(job, &record, 1, &count) || !count)
            cr_assert_fail("%s", faro_message());
        faro_progress now = progress_of(job);
        if (now.done_bytes < before.done_bytes || now.records_out < before.records_out)
            cr_assert_fail("the progress went back");
        before = now;
    }
    cr_assert_str_eq(before.phase, "merge");
    cr_assert(before.done_bytes > before.total_bytes / 4 && before.done_bytes < before.total_bytes);
    cr_assert(before.records_in == ROWS && before.records_out > ROWS / 4 &&
              before.records_out < ROWS);

    assert_ok(take_records(job, "rest"));
    faro_progress after = progress_of(job);
    cr_assert(!after.phase && after.records_in == ROWS && after.records_out == ROWS);
    assert_fails(faro_job_progress(job, &(faro_progress){0}), FARO_E_ARGUMENT, "size");
    faro_job_destroy(job);
}

static uint64_t size_of(const char *path)
{
    struct stat about;
    cr_assert_eq(stat(path, &about), 0);
    return about.st_size;
}

Test(api_job, the_plan_and_the_statistics_are_true_json)
{
    write_job_inputs(ROWS);
    write_job_models();
    for (const struct job_case *job_case = job_cases; job_case < job_cases + job_case_count;
         job_case++) {
        uint64_t stored_bytes = size_of("a") + (input_count(job_case) - 1) * size_of("b");
        faro_job *job = job_of_case(NULL, job_case, "out");
        faro_job_set(job, "memory", "512K");
        json_t *plan = report_of(job, FARO_REPORT_PLAN), *again = report_of(job, FARO_REPORT_PLAN);
        const char *type;
        json_int_t memory_bytes, input_bytes;
        cr_assert_eq(json_unpack(plan, "{ss sI sI}", "command", &type, "memory_bytes",
                                 &memory_bytes, "input_bytes", &input_bytes),
                     0);
        cr_assert_str_eq(type, job_case->type);
        cr_assert(memory_bytes == 512 * KIB && (uint64_t)input_bytes == stored_bytes);
        cr_assert(json_equal(plan, again) && access("out", F_OK) != 0);
        json_decref(plan);
        json_decref(again);

        assert_ok(faro_job_run(job));
        cr_assert_eq(statistic_of(job, "bytes_in"), stored_bytes, "%s", job_case->options);
        assert_shell("test $(wc -l < expected-%td) = %llu", job_case - job_cases,
                     (unsigned long long)statistic_of(job, "records_out"));
        if (!makes_dataset(job_case))
            cr_assert_eq(statistic_of(job, "bytes_out"), size_of("out"));
        faro_job_destroy(job);
        assert_result(job_case, "out");
    }
}

Test(api_job, a_failed_job_has_statistics)
{
    write_text("a", "1\n");
    faro_job *job = job_with(NULL, "sort", "output=missing/out");
    faro_job_add_input(job, "a");
    assert_fails(faro_job_run(job), FARO_E_IO, "missing");
    cr_assert_eq(statistic_of(job, "records_out"), 0);
    assert_fails(faro_job_run(job), FARO_E_IO, "missing");
    faro_job_destroy(job);
}

static void keep_warning(void *log, const char *message)
{
    fprintf(log, "%s\n", message);
}

static faro_status run_doubtful_join(FILE *log)
{
    write_text("l.csv", "k,v\n,1\n,2\n");
    write_text("r.csv", "k,w\n,3\n,4\n");
    faro_job *job =
        job_with(NULL, "join", "by=k output=out temporary-directory=tmp temporary-directory=gone");
    faro_job_add_input(job, "l.csv");
    faro_job_add_input(job, "r.csv");
    if (log)
        faro_job_on_warning(job, keep_warning, log);
    faro_status status = faro_job_run(job);
    faro_job_destroy(job);
    return status;
}

Test(api_job, warnings_go_to_the_callback_and_name_options)
{
    FILE *log = fopen("log", "w");
    assert_ok(run_doubtful_join(log));
    fclose(log);
    assert_shell("cat log; grep -q 'the key is empty.*with \"null\" = ' log && ! grep -e -- log");
}

/* ---- Errors ---- */

static const struct refusal {
    const char *type, *options, *inputs;
    faro_status status;
    const char *words;
} refusals[] = {
    {"sort", "colour=red", "a", FARO_E_ARGUMENT, "sort has no option \"colour\""},
    {"sort", "seed=1", "a", FARO_E_ARGUMENT, "sort has no option \"seed\""},
    {"sort", "unique=yes", "a", FARO_E_ARGUMENT, "\"unique\": takes no argument"},
    {"sort", "by", "a", FARO_E_ARGUMENT, "\"by\": needs an argument"},
    {"sort", "by=1 by=2", "a", FARO_E_ARGUMENT, "\"by\" = 1,2"},
    {"sort", "by=1 key=2", "a", FARO_E_ARGUMENT, "\"key\" and \"by\""},
    {"sort", "memory=lots", "a", FARO_E_ARGUMENT, "\"memory\": 'lots' is not a size"},
    {"sort", "io=fast", "a", FARO_E_ARGUMENT, "auto|uring|sync"},
    {"sort", "sort=height", "a", FARO_E_ARGUMENT, "month"},
    {"sort", "numeric-sort month-sort output=out", "a", FARO_E_ARGUMENT, "orderings 'Mn'"},
    {"sort", "check output=out", "a", FARO_E_ARGUMENT, "\"check\" and \"output\""},
    {"sort", "check check=quiet", "a", FARO_E_ARGUMENT, "quiet"},
    {"sort", "check", "a", FARO_E_DISORDER, "a:2"},
    {"sort", "output=out", "", FARO_E_ARGUMENT, "no input"},
    {"sort", "", "a", FARO_E_ARGUMENT, "no output; set \"output\""},
    {"sort", "output=out", "z", FARO_E_IO, "z: No such file"},
    {"sort", "output=out by=2:n", "a", FARO_E_INPUT, "a:1: "},
    {"sort", "output=out by=1", "c", FARO_E_ARGUMENT, "\"format\" = csv"},
    {"shuf", "shards=2", "a", FARO_E_ARGUMENT, "\"shards\" needs \"output\""},
    {"shuf", "by=1", "a", FARO_E_ARGUMENT, "shuf has no key"},
    {"partition", "partitions=2", "a", FARO_E_ARGUMENT, "with \"output\""},
    {"partition", "output=out", "a", FARO_E_ARGUMENT, "with \"partitions\""},
    {"partition", "partitions=0", "a", FARO_E_ARGUMENT, "\"partitions\": '0' is not"},
    {"partition", "partitions=2 output=.", "a", FARO_E_ARGUMENT, "not empty"},
    {"reduce", "output=out by=1 sum=2", "a", FARO_E_INPUT, "a:1: "},
    {"join", "output=out by=1", "a", FARO_E_ARGUMENT, "two inputs"},
    {"join", "output=out by=1", "aaa", FARO_E_ARGUMENT, "two inputs"},
    {"join", "output=out by=1 right-by=1,2", "aa", FARO_E_ARGUMENT, "column"},
};

static void check_refusal(const struct refusal *refusal)
{
    write_text("a", "b\tx\na\ty\n");
    write_text("c", "k,v\n");
    faro_job *job = job_with(NULL, refusal->type, refusal->options);
    for (const char *input = refusal->inputs; *input; input++)
        faro_job_add_input(job, (char[]){*input, '\0'});
    faro_status status = faro_job_run(job);
    const char *message = faro_message();
    cr_expect(status == refusal->status && strstr(message, refusal->words) &&
                  !strstr(message, " -") && !strstr(message, "'-") && !strchr(message, '{'),
              "%s %s: status %d: %s", refusal->type, refusal->options, status, message);
    faro_job_destroy(job);
    cr_assert_neq(access("out", F_OK), 0);
}

Test(api_job, errors_name_options_as_a_program_sets_them)
{
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        check_refusal(&refusals[i]);
}

Test(api_job, nothing_is_printed)
{
    int printed = open("printed", O_WRONLY | O_CREAT, 0666);
    int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
    cr_assert(dup2(printed, STDOUT_FILENO) >= 0 && dup2(printed, STDERR_FILENO) >= 0);
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        check_refusal(&refusals[i]);
    assert_ok(run_doubtful_join(NULL));
    cr_assert(fflush(NULL) == 0 && dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0);
    assert_prints("", "cat printed");
}

static faro_job *small_sort(faro_engine *engine, const char *options)
{
    write_text("a", "2\n1\n");
    faro_job *job = job_with(engine, "sort", options);
    faro_job_add_input(job, "a");
    return job;
}

/* Makes one wrong call on a new job, which must keep the failure. */
#define assert_misuse(engine, options, call, words)                                                \
    do {                                                                                           \
        faro_job *job = small_sort(engine, options);                                               \
        assert_fails(call, FARO_E_ARGUMENT, words);                                                \
        assert_fails(faro_job_set(job, "unique", NULL), FARO_E_ARGUMENT, words);                   \
        faro_job_destroy(job);                                                                     \
    } while (0)

Test(api_job, calls_out_of_order_and_missing_arguments_are_refused)
{
    faro_engine *engine = open_engine_of(0);
    faro_bytes record;
    size_t count;
    const char *json;
    assert_misuse(engine, "", faro_job_set(job, NULL, "1"), "no option");
    assert_misuse(engine, "", faro_job_set(job, "--unique", NULL), "without its dashes");
    assert_misuse(engine, "", faro_job_add_input(job, NULL), "missing");
    assert_misuse(engine, "", faro_job_add_input_fd(job, -1, "x"), "missing");
    assert_misuse(engine, "", faro_job_add_input_fn(job, NULL, NULL, "x"), "missing");
    assert_misuse(engine, "", faro_job_set_output_fd(job, -1), "descriptor");
    assert_misuse(engine, "", faro_job_next(job, &record, 0, &count), "capacity");
    assert_misuse(engine, "output=out", faro_job_next(job, &record, 1, &count), "has an output");
    assert_misuse(engine, "output=out io=sync", faro_job_run(job), "the engine's");
    assert_misuse(engine, "output=out", faro_job_run(job) ?: faro_job_run(job), "already");
    assert_misuse(engine, "", faro_job_next(job, &record, 1, &count) ?: faro_job_run(job),
                  "already");
    assert_misuse(engine, "output=out", faro_job_run(job) ?: faro_job_add_input(job, "a"),
                  "cannot change");
    assert_misuse(engine, "",
                  faro_job_report(job, FARO_REPORT_PLAN, &json)
                      ?: faro_job_set(job, "stable", NULL),
                  "cannot change");

    faro_job *early = small_sort(engine, "output=out");
    assert_fails(faro_job_report(early, FARO_REPORT_STATISTICS, &json), FARO_E_ARGUMENT,
                 "after it ends");
    cr_assert_null(json);
    assert_ok(faro_job_run(early));
    assert_fails(faro_job_report(early, FARO_REPORT_PLAN, &json), FARO_E_ARGUMENT,
                 "before it starts");
    faro_job_destroy(early);

    assert_fails(faro_job_create(engine, "mix", &early), FARO_E_ARGUMENT, "'mix' is not a type");
    cr_assert_null(early);
    assert_fails(faro_job_create(engine, NULL, &early), FARO_E_ARGUMENT, "not a type");
    faro_job_destroy(NULL);
    close_engine(engine);
}

static size_t read_then_fail(void *file, void *buffer, size_t capacity)
{
    return read_stream(file, buffer, capacity) ?: FARO_READ_FAILED;
}

Test(api_job, a_failed_callback_leaves_the_old_output)
{
    write_job_inputs(ROWS);
    write_text("out", "old\n");
    FILE *file = fopen("a", "r");
    faro_job *job = job_with(NULL, "sort", "output=out memory=512K");
    faro_job_add_input_fn(job, read_then_fail, file, "mine");
    assert_fails(faro_job_run(job), FARO_E_IO, "cannot read mine");
    faro_job_destroy(job);
    fclose(file);
    assert_prints("old\n", "cat out");
}

Test(api_job, a_closed_pipe_is_an_error_and_no_signal)
{
    int ends[2];
    cr_assert(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
    faro_job *job = small_sort(NULL, "");
    faro_job_set_output_fd(job, ends[1]);
    cr_assert_eq(faro_job_run(job), FARO_E_CANCELLED, "%s", faro_message());
    faro_job_destroy(job);
    close(ends[1]);
}
