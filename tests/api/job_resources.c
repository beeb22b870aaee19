/* What jobs hold, how they share an engine, and how soon they stop. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/job_cases.h"

SANDBOX_SUITE(api_job_resources);

/* The kernel's own threads for io_uring come and go, and are left out. */
static unsigned count_threads(void)
{
    assert_shell("cat /proc/%d/task/*/comm 2>/dev/null | grep -vc ^iou- || :", getpid());
    return strtoul(shell_out(), NULL, 10);
}

/* The length of the files that are open and have no name. */
static uint64_t scratch_bytes(void)
{
    uint64_t bytes = 0;
    struct stat about;
    for (int fd = STDERR_FILENO + 1; fd < 256; fd++)
        if (fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && !about.st_nlink)
            bytes += about.st_size;
    return bytes;
}

static faro_job *take_one_record(faro_engine *engine, const struct job_case *job_case)
{
    faro_bytes record;
    size_t count;
    faro_job *job = job_of_case(engine, job_case, NULL);
    if (!engine)
        faro_job_set(job, "memory", "512K");
    assert_ok(faro_job_next(job, &record, 1, &count));
    cr_assert(count == 1 && progress_of(job).phase, "%s has ended", job_case->options);
    return job;
}

Test(api_job_resources, a_half_read_job_leaves_nothing_when_it_is_destroyed)
{
    write_job_inputs(20000);
    /* ThreadSanitizer starts a thread of its own along with the first. */
    faro_job_destroy(take_one_record(NULL, &job_cases[job_case_count - 1]));
    size_t descriptors = open_descriptors();
    unsigned threads = count_threads();
    for (size_t i = 0; i < job_case_count; i++) {
        if (makes_dataset(&job_cases[i]))
            continue;
        faro_job *job = take_one_record(NULL, &job_cases[i]);
        cr_assert(count_threads() > threads && scratch_bytes() > 0, "%s", job_cases[i].options);
        faro_job_destroy(job);
        cr_assert(count_threads() <= threads && open_descriptors() == descriptors);
    }
    assert_prints("", "ls -A tmp");
}

Test(api_job_resources, an_engine_gets_back_what_half_read_jobs_held)
{
    write_job_inputs(20000);
    unsigned threads = count_threads();
    faro_engine *engine = open_engine_of(MIB);
    uint64_t most_spill_bytes = 0;
    for (size_t i = 0; i < 4 * job_case_count; i++) {
        if (makes_dataset(&job_cases[i % job_case_count]))
            continue;
        uint64_t before = usage_of(engine).spill_bytes;
        faro_job *job = take_one_record(engine, &job_cases[i % job_case_count]);
        cr_assert_gt(usage_of(engine).memory_bytes, 0);
        faro_job_destroy(job);
        cr_assert_eq(usage_of(engine).memory_bytes, 0);
        most_spill_bytes = MAX(most_spill_bytes, usage_of(engine).spill_bytes - before);
    }
    /* Later jobs used the same space and threads: the job's, two workers and a sanitizer's. */
    cr_assert(most_spill_bytes > MIB && scratch_bytes() < 2 * most_spill_bytes);
    cr_assert_leq(count_threads(), threads + 3 + sanitized());
    close_engine(engine);
}

Test(api_job_resources, a_cancelled_iterator_ends_its_job_at_the_next_call)
{
    write_job_inputs(20000);
    faro_engine *engine = open_engine_of(MIB);
    for (size_t i = 0; i < job_case_count; i++) {
        if (makes_dataset(&job_cases[i]))
            continue;
        faro_job *job = take_one_record(engine, &job_cases[i]);
        faro_job_cancel(job);
        assert_fails(take_records(job, "out"), FARO_E_CANCELLED, "cancelled");
        cr_assert_eq(usage_of(engine).memory_bytes, 0);
        cr_assert_gt(statistic_of(job, "records_in"), 0);
        faro_job_destroy(job);
    }
    close_engine(engine);
}

/* ---- Sharing an engine ---- */

#define SHARED_BYTES (64 * MIB)

struct user {
    pthread_t thread;
    faro_job *job;
    char output[16];
    bool iterates;
    faro_status status;
};

static void *run_user(void *context)
{
    struct user *user = context;
    user->status = user->iterates ? take_records(user->job, user->output) : faro_job_run(user->job);
    cr_expect_eq(user->status, FARO_OK, "%s: %s", user->output, faro_message());
    return NULL;
}

static void await_lease(const faro_engine *engine)
{
    while (!usage_of(engine).memory_bytes)
        usleep(1000);
}

/* The first job takes all the memory, and cannot end until the second has run. */
Test(api_job_resources, a_job_does_not_wait_for_one_that_it_meets_at_a_pipe, .timeout = 120)
{
    write_job_inputs(20000);
    assert_shell("mkfifo pipe");
    for (int first_writes = 0; first_writes < 2; first_writes++) {
        faro_engine *engine = open_engine_of(SHARED_BYTES);
        faro_job *writer = job_with(engine, "shuf", "output=pipe");
        faro_job *reader = job_with(engine, "sort", "output=out");
        faro_job_add_input(writer, "a");
        faro_job_add_input(reader, "pipe");
        struct user first = {.job = first_writes ? writer : reader};
        faro_job_set(first.job, "memory", "64M");
        cr_assert_eq(pthread_create(&first.thread, NULL, run_user, &first), 0);
        await_lease(engine);
        assert_ok(faro_job_run(first_writes ? reader : writer));
        pthread_join(first.thread, NULL);
        faro_job_destroy(writer);
        faro_job_destroy(reader);
        close_engine(engine);
        assert_shell("sort a | cmp - out && rm out");
    }
}

Test(api_job_resources, a_planned_job_that_cannot_start_gives_its_memory_back)
{
    write_job_inputs(100);
    faro_engine *engine = open_engine_of(MIB);
    const char *json;
    faro_job *job = job_with(engine, "sort", "output=out");
    faro_job_add_input(job, "a");
    assert_ok(faro_job_report(job, FARO_REPORT_PLAN, &json));
    cr_assert_gt(usage_of(engine).memory_bytes, 0);
    faro_job_cancel(job);
    assert_fails(faro_job_run(job), FARO_E_CANCELLED, "cancelled");
    cr_assert_eq(usage_of(engine).memory_bytes, 0);
    cr_assert_eq(statistic_of(job, "records_out"), 0);
    faro_job_destroy(job);

    job = job_with(engine, "join", "output=out by=1");
    faro_job_add_input(job, "a");
    faro_job_add_input(job, "missing");
    for (int i = 0; i < 2; i++)
        assert_fails(faro_job_report(job, FARO_REPORT_PLAN, &json), FARO_E_IO, "missing");
    cr_assert_eq(usage_of(engine).memory_bytes, 0);
    cr_assert_eq(statistic_of(job, "records_out"), 0);
    faro_job_destroy(job);
    close_engine(engine);
}

Test(api_job_resources, a_destroyed_job_is_resumed_by_the_next)
{
    static const struct {
        const char *type, *options, *model;
    } cases[] = {
        {"sort", "resume=work", "sort a"},
        {"shuf", "resume=work", "cat first"}, /* the random seed is kept too */
    };
    write_job_inputs(20000);
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        faro_engine *engine = i % 2 ? open_engine_of(MIB) : NULL;
        faro_bytes records[50];
        size_t count;
        faro_job *job = job_with(engine, cases[i / 2].type, cases[i / 2].options);
        faro_job_set(job, "memory", "512K");
        faro_job_add_input(job, "a");
        assert_ok(faro_job_next(job, records, COUNT_OF(records), &count));
        FILE *first = fopen("first", "we");
        for (size_t at = 0; at < count; at++)
            fwrite(records[at].data, 1, records[at].size, first);
        cr_assert(count && fclose(first) == 0);
        faro_job_destroy(job);

        job = job_with(engine, cases[i / 2].type, cases[i / 2].options);
        faro_job_set(job, "output", "out");
        faro_job_add_input(job, "a");
        assert_ok(faro_job_run(job));
        cr_assert_eq(statistic_of(job, "resumed_records"), 20000);
        faro_job_destroy(job);
        if (engine)
            close_engine(engine);
        assert_shell("%s > model && cmp -n $(wc -c < model) model out && sort a > sorted && "
                     "sort out | cmp - sorted && rm out",
                     cases[i / 2].model);
        assert_prints("", "ls -A work");
    }
}

Test(api_job_resources, jobs_on_many_threads_keep_within_one_budget)
{
    /* Together they hold several times the budget. */
    write_job_inputs(sanitized() ? 20000 : 160000);
    write_job_models();
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    faro_engine *engine = open_engine_of(SHARED_BYTES);
    struct user *users = calloc(job_case_count, sizeof *users);
    for (size_t i = 0; i < job_case_count; i++) {
        struct user *user = &users[i];
        snprintf(user->output, sizeof user->output, "out-%u", (unsigned)i);
        user->iterates = i % 2 && !makes_dataset(&job_cases[i]);
        user->job = job_of_case(engine, &job_cases[i], user->iterates ? NULL : user->output);
        cr_assert_eq(pthread_create(&user->thread, NULL, run_user, user), 0);
    }
    uint64_t peak_bytes = 0;
    for (size_t i = 0; i < job_case_count; i++) {
        for (; pthread_tryjoin_np(users[i].thread, NULL) != 0; usleep(500))
            peak_bytes = MAX(peak_bytes, usage_of(engine).memory_bytes);
        faro_job_destroy(users[i].job);
    }
    getrusage(RUSAGE_SELF, &after);
    cr_assert_leq(peak_bytes, SHARED_BYTES);
    if (!sanitized()) {
        /* Stacks and the heap are outside a library's budget. */
        cr_assert_leq((after.ru_maxrss - before.ru_maxrss) * KIB, SHARED_BYTES + 8 * MIB);
        cr_assert_gt(usage_of(engine).spill_bytes, 0);
    }
    close_engine(engine);
    for (size_t i = 0; i < job_case_count; i++)
        assert_result(&job_cases[i], users[i].output);
    free(users);
}

/* ---- Cancelling ---- */

/* What this process has read and written. Transfers through io_uring would not count. */
static uint64_t transferred_bytes(void)
{
    char text[256] = "";
    int fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0 || close(fd) != 0)
        return 0;
    return strtoull(strstr(text, "rchar:") + 6, NULL, 10) +
           strtoull(strstr(text, "wchar:") + 6, NULL, 10);
}

#define PHASES_MAX 8
#define CANCEL_BUDGET_BYTES MIB

/*
 * A job takes and returns memory all through its work, so a host sees it at many points, on the
 * job's own threads. This one counts those points by phase, and cancels the job at one of them.
 */
struct canceller {
    faro_job *job;
    const char *phase; /* NULL: never */
    uint64_t point;

    pthread_mutex_t mutex;
    const char *phases[PHASES_MAX];
    uint64_t points[PHASES_MAX];
    uint64_t transferred_bytes; /* at the cancel; 0 before it */
};

static void pass_point(void *context, size_t bytes)
{
    struct canceller *canceller = context;
    (void)bytes;
    const char *phase = canceller->job ? progress_of(canceller->job).phase : NULL;
    if (!phase)
        return;
    pthread_mutex_lock(&canceller->mutex);
    size_t at = 0;
    while (canceller->phases[at] && strcmp(canceller->phases[at], phase) != 0)
        at++;
    canceller->phases[at] = phase;
    if (canceller->points[at]++ == canceller->point && canceller->phase &&
        strcmp(canceller->phase, phase) == 0) {
        faro_job_cancel(canceller->job);
        canceller->transferred_bytes = transferred_bytes();
    }
    pthread_mutex_unlock(&canceller->mutex);
}

static int grant(void *canceller, size_t bytes)
{
    pass_point(canceller, bytes);
    return 1;
}

/* Returns whether the job came to the point. */
static bool run_to_point(const struct job_case *job_case, struct canceller *canceller)
{
    faro_engine *engine;
    assert_ok(
        faro_engine_open(SIZED(faro_engine_options, .memory_bytes = CANCEL_BUDGET_BYTES,
                               .threads = 2, .io = FARO_IO_SYNC, .spill_codec = FARO_CODEC_NONE,
                               .acquire = grant, .release = pass_point, .context = canceller),
                         &engine));
    faro_job *job = canceller->job = job_of_case(engine, job_case, "o/out");
    faro_status status = faro_job_run(job);
    uint64_t late_bytes = transferred_bytes() - canceller->transferred_bytes;
    canceller->job = NULL;
    faro_job_destroy(job);
    close_engine(engine);
    if (canceller->transferred_bytes)
        cr_expect_leq(late_bytes, CANCEL_BUDGET_BYTES,
                      "%s %s moved %llu bytes after a cancel at point %llu of '%s'", job_case->type,
                      job_case->options, (unsigned long long)late_bytes,
                      (unsigned long long)canceller->point, canceller->phase);
    /* A cancel may come too late to stop the commit, but the status tells what happened. */
    if (status == FARO_OK) {
        cr_assert(!canceller->transferred_bytes || strcmp(canceller->phase, "commit") == 0 ||
                  late_bytes < 4 * KIB);
        assert_result(job_case, "o/out");
    } else {
        cr_assert(status == FARO_E_CANCELLED && canceller->transferred_bytes, "%s", faro_message());
        assert_prints("", "find o tmp -mindepth 1");
    }
    return canceller->transferred_bytes;
}

Test(api_job_resources, a_cancel_stops_every_phase_of_every_job)
{
    if (!transferred_bytes())
        cr_skip_test("this kernel does not count a process's transfers");
    /* Every phase moves several times the budget. */
    write_job_inputs(60000);
    write_job_models();
    assert_shell("mkdir o");
    for (size_t i = 0; i < job_case_count; i += case_stride()) {
        struct canceller survey = {0};
        run_to_point(&job_cases[i], &survey);
        cr_assert(survey.phases[0]);
        for (size_t at = 0; survey.phases[at]; at++) {
            unsigned reached = 0;
            for (unsigned quarter = 0; quarter < 4; quarter++)
                reached += run_to_point(
                    &job_cases[i], &(struct canceller){.phase = survey.phases[at],
                                                       .point = survey.points[at] * quarter / 4});
            cr_assert_gt(reached, 0, "%s never came to '%s'", job_cases[i].options,
                         survey.phases[at]);
        }
    }
}

static void *run_job(void *job)
{
    return faro_job_run(job) == FARO_E_CANCELLED ? job : NULL;
}

/* Each waits for ever unless the cancel reaches it. */
Test(api_job_resources, a_cancel_frees_a_job_that_waits_for_a_pipe, .timeout = 120)
{
    write_job_inputs(40000);
    /* The last copies its input to a file first. */
    static const char *const options[] = {"output=out", "", "output=out comment=# all-comments"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        int ends[2], waiting = 1, writing = !*options[i];
        cr_assert(pipe(ends) == 0 && (writing || write(ends[1], "a\n", 2) == 2));
        faro_job *job = job_with(NULL, "sort", options[i]);
        if (writing)
            assert_ok(faro_job_add_input(job, "a") ?: faro_job_set_output_fd(job, ends[1]));
        else
            assert_ok(faro_job_add_input_fd(job, ends[0], "silent"));
        pthread_t thread;
        void *cancelled;
        cr_assert_eq(pthread_create(&thread, NULL, run_job, job), 0);
        while (ioctl(ends[0], FIONREAD, &waiting) == 0 && (waiting > 0) != writing)
            usleep(1000);
        faro_job_cancel(job);
        cr_assert(pthread_join(thread, &cancelled) == 0 && cancelled);
        faro_job_destroy(job);
        cr_assert(close(ends[0]) == 0 && close(ends[1]) == 0);
    }
}

Test(api_job_resources, a_cancel_ends_the_wait_for_a_named_pipe_s_writer)
{
    faro_job *job;
    pthread_t thread;
    void *cancelled;
    cr_assert_eq(mkfifo("fifo", 0600), 0);
    assert_ok(faro_job_create(NULL, "sort", &job) ?: faro_job_add_input(job, "fifo") ?: faro_job_set(job, "output", "out"));
    cr_assert_eq(pthread_create(&thread, NULL, run_job, job), 0);
    assert_shell("for i in $(seq 3000); do ls -l /proc/%d/fd | grep -c fifo && exit; sleep 0.01; "
                 "done; false",
                 getpid());
    faro_job_cancel(job);
    cr_assert(pthread_join(thread, &cancelled) == 0 && cancelled);
    faro_job_destroy(job);
}

struct comparisons {
    faro_sorter *sorter;
    _Atomic uint64_t count, cancel_at;
};

static int count_comparison(void *context, faro_bytes a, faro_bytes b)
{
    struct comparisons *comparisons = context;
    if (++comparisons->count == comparisons->cancel_at)
        faro_sorter_cancel(comparisons->sorter);
    return ascending(NULL, a, b);
}

/* Returns how many comparisons finishing made. It is cancelled at `cancel_at`, unless that is 0. */
static uint64_t finish_sorter(const struct list *input, uint64_t cancel_at)
{
    struct comparisons comparisons = {0};
    faro_engine *engine = open_engine_of(256 * KIB);
    comparisons.sorter = fill_sorter(
        engine, SIZED(faro_sorter_options, .compare = count_comparison, .context = &comparisons),
        input);
    uint64_t before = comparisons.count, spill_bytes = usage_of(engine).spill_bytes;
    comparisons.cancel_at = cancel_at ? before + cancel_at : 0;
    cr_assert_eq(faro_sorter_finish(comparisons.sorter), cancel_at ? FARO_E_CANCELLED : FARO_OK);
    if (!cancel_at)
        cr_assert_gt(usage_of(engine).spill_bytes, spill_bytes + spill_bytes / 2, "no early merge");
    faro_sorter_close(comparisons.sorter);
    close_engine(engine);
    return comparisons.count - before;
}

Test(api_job_resources, a_cancel_stops_a_sorters_intermediate_merge)
{
    struct list input = {0};
    list_generate(&input, (struct recipe){100000, 90000, 0, 60, 0}, &(uint64_t){1});
    uint64_t all = finish_sorter(&input, 0);
    for (uint64_t quarter = 1; quarter < 4; quarter++)
        cr_assert_leq(finish_sorter(&input, all * quarter / 4), all * quarter / 4 + all / 50);
    list_free(&input);
}
