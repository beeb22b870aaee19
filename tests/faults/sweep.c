#include "faults/sweep.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codec/checksum.h"

/* Runs of each scene, unless FARO_FAULT_RUNS says how many, or "all". */
#define RUNS_USUAL 40
#define RUNS_SANITIZED 6

static const struct {
    const char *name;
    const char *cause[3]; /* an error says one of these; with none, the run must succeed */
    bool may_last;
} kinds[FAULT_KINDS] = {
    [FAULT_MEMORY] = {"memory", {"memory", "cannot start"}, true},
    [FAULT_ENOSPC] = {"ENOSPC", {"No space left on device"}, true},
    [FAULT_EIO] = {"EIO", {"Input/output error"}, true},
    [FAULT_EMFILE] = {"EMFILE", {"Too many open files"}},
    [FAULT_EINTR] = {"EINTR"},
    [FAULT_EAGAIN] = {"EAGAIN"},
    [FAULT_SHORT] = {"short"},
    [FAULT_FLIP] = {"flip", {"damaged", "checksum"}},
};

/* ---- Choosing the faults ---- */

static uint64_t stride_for(const struct fault_report *faultless)
{
    const char *asked = getenv("FARO_FAULT_RUNS");
    uint64_t runs = asked ? strtoull(asked, NULL, 10) : sanitized() ? RUNS_SANITIZED : RUNS_USUAL;
    uint64_t points = 0;
    for (unsigned kind = 0; kind < FAULT_KINDS; kind++)
        points += faultless->chances[kind] * (1 + kinds[kind].may_last);
    return runs ? MAX(points / runs, 1) : 1;
}

void sweep_faults(const struct fault_report *faultless, attempt_fn *attempt, void *context)
{
    const char *seed_text = getenv("FARO_FAULT_SEED");
    uint64_t seed = seed_text ? strtoull(seed_text, NULL, 10) : 1;
    uint64_t stride = stride_for(faultless), struck[FAULT_KINDS] = {0};
    for (unsigned kind = 0; kind < FAULT_KINDS; kind++) {
        for (int lasting = 0; lasting <= kinds[kind].may_last; lasting++) {
            /* Threads make the count vary, so the end is the first fault that is never reached. */
            for (uint64_t nth = 1 + random_below(&seed, stride);; nth += stride) {
                if (stride > 1 && nth > faultless->chances[kind])
                    break;
                bool reached = attempt(context, (struct fault){kind, nth, lasting});
                if (!reached && nth > faultless->chances[kind])
                    break;
                struck[kind] += reached;
            }
        }
    }
    const char *path = getenv("FARO_FAULT_COUNTS");
    FILE *counts = path ? fopen(path, "a") : NULL;
    for (unsigned kind = 0; counts && kind < FAULT_KINDS; kind++)
        fprintf(counts, "%s %s %" PRIu64 "\n", criterion_current_test->name, kinds[kind].name,
                struck[kind]);
    if (counts)
        fclose(counts);
}

/* ---- Judging a run ---- */

bool fault_is_harmless(struct fault fault)
{
    return !kinds[fault.kind].cause[0];
}

const char *judge_process(const struct run *run)
{
    const struct fault_report *report = &run->report;
    if (run->status == 128 + SIGALRM)
        return "it hung";
    if (!run->reported || (run->status != 0 && run->status != 2))
        return "it crashed";
    if (report->allocations || report->mapped_bytes)
        return "it leaked memory";
    return report->descriptors ? "it leaked a descriptor"
           : report->threads   ? "it left a thread"
                               : NULL;
}

const char *judge_error(const struct run *run, struct fault fault)
{
    if (!*run->report.call || fault_is_harmless(fault))
        return "it failed without need";
    for (const char *const *cause = kinds[fault.kind].cause; *cause; cause++)
        if (strncmp(run->err, "faro: ", 6) == 0 && strstr(run->err, *cause))
            return NULL;
    return "its error hides the cause";
}

void sweep_complain(const char *complaint, const struct run *run, struct fault fault)
{
    cr_expect(!complaint,
              "%s: %s after %s in %s (FARO_FAULT='%d %" PRIu64 " %d'), status %d: %.900s",
              criterion_current_test->name, complaint, kinds[fault.kind].name, run->report.call,
              fault.kind, fault.nth, fault.lasting, run->status, run->err);
}

/* What is in o/ and the local dirs. */
struct remains {
    unsigned entries;
    unsigned maps;           /* of those, the files of map outputs, whose number may vary */
    bool exists, is_dataset; /* o/out */
    uint64_t digest;
};

struct sweeping {
    const struct scene *scene;
    char *right;
    size_t right_size;
    uint64_t right_digest;
    struct remains before, after; /* a faultless run */
};

static uint64_t digest(const struct scene *scene, const char *data, size_t size)
{
    if (!scene->any_order)
        return checksum_xxh3(data, size);
    uint64_t sum = 0;
    for (const char *end = data + size, *next; data < end; data = next) {
        next = (const char *)memchr(data, '\n', end - data) ?: end - 1;
        sum += checksum_xxh3(data, ++next - data);
    }
    return sum;
}

/* nftw() takes no context. */
static struct remains counted;

static int count_one(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind;
    counted.entries += walk->level > 0;
    counted.maps += strncmp(path + walk->base, "map-", 4) == 0;
    return 0;
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind;
    return walk->level ? remove(path) : 0;
}

static void visit_dirs(int (*visit)(const char *, const struct stat *, int, struct FTW *))
{
    static const char *const dirs[] = {"o", "tmp", "tmp2"};
    for (size_t i = 0; i < COUNT_OF(dirs); i++)
        cr_assert(nftw(dirs[i], visit, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static struct remains survey(const struct scene *scene)
{
    counted = (struct remains){0};
    visit_dirs(count_one);
    struct stat about;
    if (stat("o/out", &about) == 0 && S_ISREG(about.st_mode)) {
        size_t size;
        char *data = read_file("o/out", &size);
        counted.digest = digest(scene, data, size);
        counted.exists = true;
        free(data);
    } else if (access("o/out/_manifest.json", F_OK) == 0) {
        struct run cat = run_start("faro", "cat o/out", NULL, true, (struct fault){0});
        run_finish(&cat);
        counted.digest = cat.status ? 0 : digest(scene, cat.out, cat.out_size);
        counted.exists = counted.is_dataset = true;
        run_free(&cat);
    }
    return counted;
}

static const char untidy[] = "it left a file behind";

static const char *judge_success(const struct sweeping *sweeping, const struct run *run)
{
    struct remains left = survey(sweeping->scene), after = sweeping->after;
    if (!after.exists)
        left.digest = digest(sweeping->scene, run->out, run->out_size);
    if (left.digest != sweeping->right_digest)
        return "IT SUCCEEDED WITH THE WRONG RESULT";
    if (sweeping->scene->check && shell("%s", sweeping->scene->check) != 0)
        return "it succeeded and failed the scene's check";
    return left.entries - left.maps == after.entries - after.maps ? NULL : untidy;
}

static struct run play(const struct scene *scene, struct fault fault)
{
    struct run run =
        run_start("faro-faults", scene->arguments, scene->input, scene->to_pipe, fault);
    run_finish(&run);
    return run;
}

static const char *judge_second_run(const struct sweeping *sweeping)
{
    char arguments[512];
    struct scene forced = *sweeping->scene;
    snprintf(arguments, sizeof arguments, "%s%s", forced.arguments,
             sweeping->after.is_dataset && !forced.replaces ? " --force" : "");
    forced.arguments = arguments;
    struct run run = play(&forced, (struct fault){0});
    const char *complaint = run.status ? "the next run failed" : judge_success(sweeping, &run);
    if (complaint)
        cr_log_error("the next run said: %s", run.err);
    run_free(&run);
    return complaint;
}

static const char *judge_failure(const struct sweeping *sweeping, const struct run *run,
                                 struct fault fault)
{
    const struct scene *scene = sweeping->scene;
    if (!scene->any_order && (run->out_size > sweeping->right_size ||
                              memcmp(run->out, sweeping->right, run->out_size) != 0))
        return "what it printed is no prefix of the result";
    if (scene->spare_dir && !fault.lasting && strstr(run->err, "cannot spill"))
        return "it gave up with a local dir to spare";
    struct remains left = survey(scene);
    /* The name is synced last, when the new output has taken the old one's place. */
    if (left.digest == sweeping->right_digest &&
        (strstr(run->err, "cannot sync") || strstr(run->err, "cannot flush")))
        return NULL;
    if (left.exists != sweeping->before.exists || left.digest != sweeping->before.digest)
        return "it failed and changed the output";
    return left.entries == sweeping->before.entries ? NULL : untidy;
}

/*
 * Once a dataset stands, a fault may strike the removal of its staging directory, or the reading
 * of the list of the old dataset's files. Then it is for the next run to clear them.
 */
static bool may_leave_files(const struct sweeping *sweeping, const struct run *run,
                            struct fault fault)
{
    const struct scene *scene = sweeping->scene;
    return scene->keeps_state || (run->status == 0 && sweeping->after.is_dataset &&
                                  (fault.kind != FAULT_MEMORY || scene->old));
}

static void reset(const struct scene *scene)
{
    visit_dirs(remove_one);
    if (scene->old)
        assert_shell("%s", scene->old);
}

static bool attempt(void *context, struct fault fault)
{
    const struct sweeping *sweeping = context;
    reset(sweeping->scene);
    struct run run = play(sweeping->scene, fault);
    const char *complaint = judge_process(&run);
    if (!complaint && run.status == 0)
        complaint = judge_success(sweeping, &run);
    else if (!complaint)
        complaint = judge_error(&run, fault) ?: judge_failure(sweeping, &run, fault);
    if (complaint == untidy && may_leave_files(sweeping, &run, fault))
        complaint = judge_second_run(sweeping);
    sweep_complain(complaint, &run, fault);
    run_free(&run);
    return *run.report.call || !run.reported;
}

void sweep(const struct scene *scene)
{
    struct sweeping sweeping = {.scene = scene};
    assert_shell("set -e; mkdir -p o tmp2; %s\n(%s) >right", scene->prepare ?: "", scene->model);
    sweeping.right = read_file("right", &sweeping.right_size);
    sweeping.right_digest = digest(scene, sweeping.right, sweeping.right_size);
    reset(scene);
    sweeping.before = survey(scene);

    struct run run = play(scene, (struct fault){0});
    sweeping.after = survey(scene);
    const char *complaint = judge_process(&run) ?: judge_success(&sweeping, &run);
    cr_assert(run.status == 0 && !complaint, "without a fault: %s: %s", complaint ?: "it failed",
              run.err);
    cr_expect(scene->no_spills || run.report.spill_reads, "the scene does not spill");
    run_free(&run);
    for (unsigned nth = 1; nth <= scene->first_allocations; nth++)
        attempt(&sweeping, (struct fault){.kind = FAULT_MEMORY, .nth = nth});
    sweep_faults(&run.report, attempt, &sweeping);
    free(sweeping.right);
}
