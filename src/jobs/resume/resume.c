#include "jobs/resume/resume.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/scratch_named.h"
#include "jobs/input_mark.h"
#include "jobs/resume/journal.h"
#include "jobs/resume/kept_runs.h"
#include "shuffle/slab.h"

/* A kill loses a round at most, and each round ends with idle workers and new buffers. */
#define ROUNDS_LEAST 32
#define ROUND_BUDGETS_MOST 4

struct resume {
    struct input *input;
    struct journal journal;
    void (*warn)(const char *format, ...) PRINTF_LIKE(1);
    bool finished;
    bool has_checkpoint;
    /* Where the checkpoints of earlier runs are in the journal. */
    uint64_t earlier_begin, earlier_end;
};

static faro_status advise_starting_over(const struct resume *resume, faro_status status)
{
    const char *dir = resume->journal.dir;
    if (status == FARO_E_ARGUMENT)
        return fail(status,
                    "cannot resume the job in %s: %s; to start over, remove %s/" RESUME_PREFIX "*",
                    dir, message_get(), dir);
    if (status == FARO_E_CORRUPT)
        return fail(status, "%s is damaged: %s; to start over, remove %s/" RESUME_PREFIX "*",
                    resume->journal.path, message_get(), dir);
    return status;
}

/* The id keeps the names clear of anybody else's files, and of another job's that have strayed. */
static faro_status name_spills(struct resume *resume, uint64_t id)
{
    struct faro_engine *engine = resume->input->engine;
    uint64_t salt;
    if (getentropy(&salt, sizeof salt) != 0)
        return fail_errno("cannot get a random seed");
    engine->store->salt = salt | 1;
    char stem[32];
    snprintf(stem, sizeof stem, RESUME_PREFIX "%016" PRIx64 ".", id);
    return scratch_name(&engine->scratch, resume->journal.dir, stem);
}

static faro_status begin_job(struct resume *resume, struct bytes settings, uint64_t seed)
{
    struct journal *journal = &resume->journal;
    uint64_t id;
    if (getentropy(&id, sizeof id) != 0)
        return fail_errno("cannot get a random seed");
    TRY(name_spills(resume, id));
    TRY(journal_cut(journal, 0));
    journal_begin(journal, ENTRY_JOB);
    pack_number(&journal->entry, id);
    pack_number(&journal->entry, seed);
    identity_save(resume->input, settings, &journal->entry);
    return journal_append(journal);
}

static struct scratch_mark unpack_mark(struct unpacker *unpacker)
{
    struct scratch_mark mark;
    for (unsigned file = 0; file < SCRATCH_NAMED_FILES; file++)
        mark.ends[file] = unpack_number(unpacker);
    return mark;
}

/* What the entries after the job's have to say. */
struct survey {
    struct scratch_mark mark; /* of the last checkpoint whose spills are there */
    bool lost;                /* a later one's are not, or the journal is damaged */
    bool announced;
    struct file_stamp output;
};

static faro_status survey_entries(struct resume *resume, struct survey *survey)
{
    for (uint64_t offset = resume->earlier_begin;;) {
        enum entry_kind kind;
        struct unpacker content;
        TRY(journal_read(&resume->journal, &offset, &kind, &content));
        if (kind == ENTRY_OUTPUT) {
            survey->announced = true;
            survey->output = unpack_stamp(&content);
            continue;
        }
        survey->lost |= kind == ENTRY_DAMAGED;
        if (kind != ENTRY_CHECKPOINT)
            return FARO_OK;
        struct scratch_mark mark = unpack_mark(&content);
        survey->lost |= !scratch_reaches(resume->input->engine->scratch, &mark);
        if (!survey->lost) {
            survey->mark = mark;
            resume->earlier_end = offset;
        }
    }
}

static bool is_published(const struct survey *survey, const char *path)
{
    struct stat file;
    return survey->announced && path && stat(path, &file) == 0 &&
           stamps_equal(stamp_of(&file), survey->output);
}

static faro_status check_job(struct resume *resume, struct bytes settings,
                             const struct file_stamp *output, uint64_t *seed)
{
    uint64_t offset = JOURNAL_START;
    enum entry_kind kind;
    struct unpacker content = {0};
    TRY(journal_read(&resume->journal, &offset, &kind, &content));
    unpack_number(&content);
    *seed = unpack_number(&content);
    return identity_check(resume->input, settings, output, &content);
}

/* Changes nothing in the directory until the job is known to be ours. */
static faro_status rejoin_job(struct resume *resume, const struct resume_options *options,
                              uint64_t id, uint64_t *seed)
{
    struct survey survey = {0};
    TRY(name_spills(resume, id));
    TRY(survey_entries(resume, &survey));
    resume->finished = is_published(&survey, options->output);
    TRY(check_job(resume, options->settings, resume->finished ? &survey.output : NULL, seed));
    if (resume->finished)
        return FARO_OK;
    if (survey.lost)
        options->warn("some of the work in %s is missing or damaged, and will be done again",
                      options->dir);
    resume->has_checkpoint = resume->earlier_end > resume->earlier_begin;
    TRY(journal_cut(&resume->journal, resume->earlier_end));
    return scratch_recall(resume->input->engine->scratch, &survey.mark);
}

static faro_status start(struct resume *resume, const struct resume_options *options,
                         uint64_t *seed)
{
    uint64_t offset = JOURNAL_START;
    enum entry_kind kind;
    struct unpacker content;
    TRY(journal_read(&resume->journal, &offset, &kind, &content));
    if (kind == ENTRY_NONE)
        return begin_job(resume, options->settings, *seed);
    if (kind != ENTRY_JOB)
        return fail(FARO_E_CORRUPT, "its first entry cannot be read");
    resume->earlier_begin = resume->earlier_end = offset;
    return rejoin_job(resume, options, unpack_number(&content), seed);
}

faro_status resume_open(struct input *input, const struct resume_options *options, uint64_t *seed,
                        struct resume **opened)
{
    TRY(input_freeze(input));
    struct resume *resume = calloc(1, sizeof *resume);
    if (!resume)
        return fail_memory();
    resume->input = input;
    resume->warn = options->warn;
    faro_status status =
        journal_open(&resume->journal, &input->engine->budget, options->dir, options->sync);
    status = status ?: advise_starting_over(resume, start(resume, options, seed));
    if (status) {
        journal_close(&resume->journal);
        free(resume);
        return status;
    }
    *opened = resume;
    return FARO_OK;
}

/* The journal goes last, because it is what names the rest. */
static faro_status clear(struct resume *resume)
{
    TRY(scratch_remove(resume->input->engine->scratch));
    return journal_remove(&resume->journal);
}

faro_status resume_close(struct resume *resume, faro_status status)
{
    if (!resume)
        return status;
    struct failure failure = {0};
    failure_keep(&failure, status);
    if (status && (resume->has_checkpoint || resume->finished))
        scratch_cut_damage(resume->input->engine->scratch);
    else if (clear(resume) != FARO_OK && !status)
        resume->warn("the job is done, but %s", message_get());
    journal_close(&resume->journal);
    free(resume);
    return failure_raise(&failure);
}

bool resume_is_finished(const struct resume *resume)
{
    return resume && resume->finished;
}

bool resume_has_checkpoint(const struct resume *resume)
{
    return resume->has_checkpoint;
}

static faro_status note_output(void *context, const struct stat *file)
{
    struct journal *journal = &((struct resume *)context)->journal;
    journal_begin(journal, ENTRY_OUTPUT);
    pack_stamp(&journal->entry, stamp_of(file));
    return journal_append(journal);
}

struct announcer resume_announcer(struct resume *resume)
{
    return (struct announcer){resume ? note_output : NULL, resume};
}

faro_status resume_checkpoint(struct resume *resume, const struct resumable *job)
{
    struct journal *journal = &resume->journal;
    struct scratch *scratch = resume->input->engine->scratch;
    struct scratch_mark mark = scratch_mark_now(scratch);
    journal_begin(journal, ENTRY_CHECKPOINT);
    for (unsigned file = 0; file < SCRATCH_NAMED_FILES; file++)
        pack_number(&journal->entry, mark.ends[file]);
    kept_runs_save(job->runs, &journal->entry);
    input_save_mark(resume->input, &journal->entry);
    if (job->save)
        job->save(job->context, &journal->entry);
    input_save_findings(resume->input, &journal->entry);
    TRY(journal->entry.status);
    TRY(scratch_keep(scratch, journal->sync));
    TRY(journal_append(journal));
    resume->has_checkpoint = true;
    return FARO_OK;
}

/* Each checkpoint lists only its own round's runs, but the last says all the rest. */
static faro_status restore(struct resume *resume, const struct resumable *job)
{
    struct unpacker content = {0};
    for (uint64_t offset = resume->earlier_begin; offset < resume->earlier_end;) {
        enum entry_kind kind;
        TRY(journal_read(&resume->journal, &offset, &kind, &content));
        if (kind != ENTRY_CHECKPOINT)
            return fail(FARO_E_CORRUPT, "an entry is out of place");
        unpack_mark(&content);
        TRY(kept_runs_restore(job->runs, &content));
    }
    TRY(input_restore_mark(resume->input, &content));
    if (job->restore)
        TRY(job->restore(job->context, &content));
    TRY(input_restore_findings(resume->input, &content));
    content.bad |= content.rest.size != 0;
    region_free(&resume->journal.entry.space);
    return unpack_check(&content);
}

faro_status resume_read(struct resume *resume, const struct resumable *job)
{
    struct input *input = resume->input;
    struct faro_engine *engine = input->engine;
    if (resume->earlier_end > resume->earlier_begin)
        TRY(advise_starting_over(resume, restore(resume, job)));
    job->runs->to_disk = true;
    while (!input_ended(input)) {
        input_pause_after(input, MIN(input->stored_bytes / ROUNDS_LEAST,
                                     ROUND_BUDGETS_MOST * engine->work_bytes));
        TRY(workers_run(engine, job->workers, job->read, job->context));
        TRY(resume_checkpoint(resume, job));
    }
    job->runs->to_disk = false;
    return FARO_OK;
}
