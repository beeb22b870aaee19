#include "resumption.h"

#include <limits.h>
#include <stdio.h>

const struct option_spec resume_options[] = {
    {"resume", 0, "DIR",
     "keep the spills in DIR, so that the same command can go on from them after a kill",
     option_sole_text, offsetof(struct invocation, resume_dir)},
    {0},
};

struct packer resumption_settings(const struct invocation *invocation, const char *command)
{
    struct packer settings = {.budget = &invocation->engine->budget};
    identity_note(&settings, "faro's release", "%s", FARO_VERSION);
    identity_note(&settings, "the command", "%s", command);
    return settings;
}

faro_status resumption_open(const struct invocation *invocation, struct input *input,
                            struct packer *settings, const char *output, uint64_t *seed,
                            struct resume **resume)
{
    identity_note_input(settings, input);
    struct resume_options options = {
        .dir = invocation->resume_dir,
        .settings = packed_bytes(settings),
        .output = output,
        .sync = invocation->resources.fsync,
        .warn = warn_user,
    };
    faro_status status = settings->status ?: resume_open(input, &options, seed, resume);
    region_free(&settings->space);
    return status;
}

faro_status resumption_open_dataset(const struct invocation *invocation, struct input *input,
                                    struct packer *settings, const char *dir, uint64_t *seed,
                                    struct resume **resume)
{
    char manifest[PATH_MAX + sizeof MANIFEST_NAME];
    snprintf(manifest, sizeof manifest, "%s/" MANIFEST_NAME, dir);
    return resumption_open(invocation, input, settings, manifest, seed, resume);
}

faro_status resumption_tidy_dataset(const struct invocation *invocation,
                                    struct dataset_target target)
{
    struct dataset_builder *builder;
    target.force = true;
    TRY(dataset_builder_open(invocation->engine, &target, &builder));
    dataset_builder_close(builder);
    return FARO_OK;
}
