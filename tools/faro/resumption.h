/* What sort, shuf and partition share of --resume (jobs/resume/resume.h). */
#ifndef FARO_RESUMPTION_H
#define FARO_RESUMPTION_H

#include "command.h"
#include "jobs/resume/resume.h"
#include "shuffle/dataset_builder.h"

extern const struct option_spec resume_options[];

static inline bool resumption_is_wanted(const struct invocation *invocation)
{
    return invocation->resume_dir && !invocation->resources.explain;
}

/* Begins the settings that must not change. The command adds its own, with identity_note(). */
struct packer resumption_settings(const struct invocation *invocation, const char *command);

/* resume_open(), with the record options added to `settings`, which it frees. */
faro_status resumption_open(const struct invocation *invocation, struct input *input,
                            struct packer *settings, const char *output, uint64_t *seed,
                            struct resume **resume);
/* The same, for a dataset whose first directory is `dir`. */
faro_status resumption_open_dataset(const struct invocation *invocation, struct input *input,
                                    struct packer *settings, const char *dir, uint64_t *seed,
                                    struct resume **resume);

/* Removes what a run that was killed just after publishing has left beside its dataset. */
faro_status resumption_tidy_dataset(const struct invocation *invocation,
                                    struct dataset_target target);

#endif
