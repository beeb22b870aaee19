#include "jobs/resume/resume.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/scratch_named.h"
#include "jobs/resume/journal.h"
#include "jobs/resume/kept_runs.h"
#include "ops/phases.h"
#include "source/input_checkpoint.h"

/* A kill loses at most one round of reading. Workers idle between rounds, so there are few. */
#define ROUNDS_MIN 32
#define ROUND_BUDGETS_MAX 4

struct resume {
    struct checkpoints checkpoints; /* first, so that its methods can find the rest */
    struct input *input;
    const char *published; /* the file whose appearance publishes the result, or NULL */
    char manifest_path[PATH_MAX + sizeof MANIFEST_NAME];
    struct journal journal;
    bool finished;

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

/* The id keeps the names apart from other files in the directory, even another job's spills. */
static faro_status name_spills(struct resume *resume, uint64_t id)
{
    struct job *job = resume->input->job;
    char stem[32];
    snprintf(stem, sizeof stem, RESUME_PREFIX "%016" PRIx64 ".", id);
    return scratch_open_named(job->engine->scratch, resume->journal.dir, stem,
                              &job->spills.scratch);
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
    TRY(identity_save(resume->input, settings, &journal->entry));
    return journal_append(journal);
}

static struct scratch_mark unpack_mark(struct unpacker *unpacker)
{
    struct scratch_mark mark;
    for (unsigned file = 0; file < FILES_PER_DIR; file++)
        mark.ends[file] = unpack_number(unpacker);
    return mark;
}

/* What the entries after the first one record. */
struct journal_survey {
    struct scratch_mark mark; /* of the last checkpoint whose spills are there */
    bool lost;                /* a later one's are not, or the journal is damaged */
    bool has_output;
    struct file_stamp output;
};

static faro_status survey_entries(struct resume *resume, struct journal_survey *survey)
{
    for (uint64_t offset = resume->earlier_begin;;) {
        enum entry_kind kind;
        struct unpacker content;
        TRY(journal_read(&resume->journal, &offset, &kind, &content));
        if (kind == ENTRY_OUTPUT) {
            survey->has_output = true;
            survey->output = unpack_stamp(&content);
            continue;
        }
        survey->lost |= kind == ENTRY_DAMAGED;
        if (kind != ENTRY_CHECKPOINT)
            return FARO_OK;
        struct scratch_mark mark = unpack_mark(&content);
        survey->lost |= !scratch_reaches(resume->input->job->spills.scratch, &mark);
        if (!survey->lost) {
            survey->mark = mark;
            resume->earlier_end = offset;
        }
    }
}

static bool is_published(const struct journal_survey *survey, const char *path)
{
    struct stat file;
    return survey->has_output && path && stat(path, &file) == 0 &&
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
static faro_status continue_job(struct resume *resume, struct bytes settings, uint64_t id,
                                uint64_t *seed)
{
    struct journal_survey survey = {0};
    TRY(name_spills(resume, id));
    TRY(survey_entries(resume, &survey));
    resume->finished = is_published(&survey, resume->published);
    TRY(check_job(resume, settings, resume->finished ? &survey.output : NULL, seed));
    if (resume->finished)
        return FARO_OK;
    if (survey.lost)
        job_warn(resume->input->job,
                 "some of the work in %s is missing or damaged, and will be done again",
                 resume->journal.dir);
    resume->checkpoints.exist = resume->earlier_end > resume->earlier_begin;
    TRY(journal_cut(&resume->journal, resume->earlier_end));
    return scratch_recall(resume->input->job->spills.scratch, &survey.mark);
}

static faro_status start(struct resume *resume, struct bytes settings, uint64_t *seed)
{
    uint64_t offset = JOURNAL_START;
    enum entry_kind kind;
    struct unpacker content;
    TRY(journal_read(&resume->journal, &offset, &kind, &content));
    if (kind == ENTRY_NONE)
        return begin_job(resume, settings, *seed);
    if (kind != ENTRY_JOB)
        return fail(FARO_E_CORRUPT, "its first entry cannot be read");
    resume->earlier_begin = resume->earlier_end = offset;
    return continue_job(resume, settings, unpack_number(&content), seed);
}

/* The journal goes last, because it is what names the rest. */
static faro_status clear(struct resume *resume)
{
    TRY(scratch_remove(resume->input->job->spills.scratch));
    return journal_remove(&resume->journal);
}

faro_status resume_close(struct resume *resume, faro_status status)
{
    if (!resume)
        return status;
    struct failure failure = {0};
    failure_keep(&failure, status);
    if (status && (resume->checkpoints.exist || resume->finished))
        scratch_cut_damage(resume->input->job->spills.scratch);
    else if (clear(resume) != FARO_OK && !status)
        job_warn(resume->input->job, "the job is done, but %s", message_get());
    journal_close(&resume->journal);
    free(resume);
    return failure_raise(&failure);
}

bool resume_is_finished(const struct resume *resume)
{
    return resume && resume->finished;
}

static faro_status note_output(void *context, const struct stat *file)
{
    struct journal *journal = &((struct resume *)context)->journal;
    journal_begin(journal, ENTRY_OUTPUT);
    pack_stamp(&journal->entry, stamp_of(file));
    return journal_append(journal);
}

static faro_status save_checkpoint(struct checkpoints *self, const struct read_phase *phase)
{
    struct resume *resume = (struct resume *)self;
    struct journal *journal = &resume->journal;
    struct scratch *scratch = resume->input->job->spills.scratch;
    struct scratch_mark mark = scratch_mark_now(scratch);
    journal_begin(journal, ENTRY_CHECKPOINT);
    for (unsigned file = 0; file < FILES_PER_DIR; file++)
        pack_number(&journal->entry, mark.ends[file]);
    kept_runs_save(phase->runs, &journal->entry);
    input_save_mark(resume->input, &journal->entry);
    if (phase->save)
        phase->save(phase->context, &journal->entry);
    input_save_findings(resume->input, &journal->entry);
    TRY(journal->entry.status);
    TRY(scratch_keep(scratch, journal->sync));
    TRY(journal_append(journal));
    resume->checkpoints.exist = true;
    return FARO_OK;
}

/* Each checkpoint lists only its own round's runs. All else comes from the last one. */
static faro_status restore(struct resume *resume, const struct read_phase *phase)
{
    struct unpacker content = {0};
    for (uint64_t offset = resume->earlier_begin; offset < resume->earlier_end;) {
        enum entry_kind kind;
        TRY(journal_read(&resume->journal, &offset, &kind, &content));
        if (kind != ENTRY_CHECKPOINT)
            return fail(FARO_E_CORRUPT, "an entry is out of place");
        unpack_mark(&content);
        TRY(kept_runs_restore(phase->runs, &content));
    }
    TRY(input_restore_mark(resume->input, &content));
    if (phase->restore)
        TRY(phase->restore(phase->context, &content));
    TRY(input_restore_findings(resume->input, &content));
    content.bad |= content.rest.size != 0;
    region_free(&resume->journal.entry.space);
    return unpack_check(&content);
}

static faro_status read_with_checkpoints(struct checkpoints *self, struct read_phase *phase,
                                         faro_status (*read)(struct read_phase *phase))
{
    struct resume *resume = (struct resume *)self;
    struct input *input = resume->input;
    struct job *job = input->job;
    if (resume->earlier_end > resume->earlier_begin)
        TRY(advise_starting_over(resume, restore(resume, phase)));
    phase->runs->to_disk = true;
    while (!input_ended(input)) {
        input_pause_after(
            input, MIN(input->stored_bytes / ROUNDS_MIN, ROUND_BUDGETS_MAX * job->work_bytes));
        TRY(read(phase));
        TRY(save_checkpoint(self, phase));
    }
    phase->runs->to_disk = false;
    return FARO_OK;
}

faro_status resume_open(struct operation *operation, const char *dir, struct bytes settings,
                        struct resume **opened)
{
    struct sink_options *output = &operation->output;
    TRY(input_freeze(operation->inputs[0]));
    struct resume *resume = calloc(1, sizeof *resume);
    if (!resume)
        return fail_memory();
    resume->checkpoints = (struct checkpoints){read_with_checkpoints, save_checkpoint, false};
    resume->input = operation->inputs[0];
    resume->published = output->paths.count ? *output->paths.items : NULL;
    if (output->is_dataset) {
        snprintf(resume->manifest_path, sizeof resume->manifest_path, "%s/" MANIFEST_NAME,
                 *output->paths.items);
        resume->published = resume->manifest_path;
    }
    faro_status status = journal_open(&resume->journal, operation->job->budget, dir, output->sync);
    status = status ?: advise_starting_over(resume, start(resume, settings, &operation->seed));
    if (status) {
        journal_close(&resume->journal);
        free(resume);
        return status;
    }
    operation->checkpoints = &resume->checkpoints;
    output->publish_hook = (struct publish_hook){note_output, resume};
    *opened = resume;
    return FARO_OK;
}
