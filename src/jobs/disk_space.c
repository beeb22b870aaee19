#include "jobs/disk_space.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/option_names.h"
#include "codec/decoder.h"
#include "io/space.h"

/* An lz4 match grows by 255 bytes for each byte that is stored. */
#define LZ4_BEST_RATIO 255

struct need {
    uint64_t likely_bytes, least_bytes;
};

static uint64_t less(uint64_t bytes, uint64_t spared)
{
    return bytes - MIN(bytes, spared);
}

/* How many of the input's bytes are certain to be records. */
static uint64_t least_record_bytes(const struct operation *operation)
{
    const struct input *input = operation->inputs[0];
    /* Lines that are blank, skipped or rejected, and later operands' comments, may be any share. */
    if (!operation->plan.writes_every_record || input->format.blanks != BLANK_NONE ||
        input_may_drop_lines(input))
        return 0;
    /* Each operand may repeat the header, or be in /sys, where every file claims a page. */
    return less(input->size_bytes, input->operand_count * (input->preamble.size + PAGE_BYTES));
}

static uint64_t least_when_packed(uint64_t bytes, faro_codec codec)
{
    if (codec == FARO_CODEC_NONE)
        return bytes;
    return codec == FARO_CODEC_ZSTD ? 0 : bytes / LZ4_BEST_RATIO;
}

/* Refuses what certainly cannot fit, and warns of what may not. */
static faro_status check_need(const struct job *job, struct need need, struct space space,
                              const char *purpose, const char *first, size_t count,
                              const char *remedy)
{
    if (need.likely_bytes <= space.free_bytes)
        return FARO_OK;
    char others[48] = "";
    if (count > 1)
        snprintf(others, sizeof others, " and %zu more", count - 1);
    bool certain = need.least_bytes > space.most_bytes;
    message_set(0, "%s %s about %s, and %s is free at %s%s; %s", purpose,
                certain ? "would need" : "may need", size_text(need.likely_bytes).text,
                size_text(space.free_bytes).text, first, others, spell_options(remedy).text);
    if (certain)
        return FARO_E_NO_SPACE;
    job_warn(job, "%s", message_get());
    return FARO_OK;
}

static faro_status check_scratch(const struct operation *operation)
{
    struct job *job = operation->job;
    uint64_t records = MIN(least_record_bytes(operation), operation->plan.held_bytes);
    uint64_t spilled = less(records, job->budget->plan_bytes);
    struct need need = {less(operation->plan.held_bytes, job->budget->plan_bytes),
                        least_when_packed(spilled, job->spills.codec)};
    if (!need.likely_bytes)
        return FARO_OK;
    TRY(scratch_expect(job->spills.scratch, need.likely_bytes, spilled > 0));

    unsigned count = scratch_dir_count(job->spills.scratch);
    const char **dirs = calloc(count, sizeof *dirs);
    if (!dirs)
        return fail_memory();
    for (unsigned i = 0; i < count; i++)
        dirs[i] = scratch_dir_path(job->spills.scratch, i);
    struct space space = space_of(dirs, count);
    free(dirs);
    /* A run that was killed before its first checkpoint has left files that will be reused. */
    if (operation->resumable)
        space.most_bytes = UINT64_MAX;
    /* The spills can fit only if they are compressed, so `auto` compresses from the start. */
    if (need.likely_bytes > space.free_bytes && job->spills.codec == FARO_CODEC_AUTO)
        job->spills.codec = FARO_CODEC_LZ4;
    return check_need(job, need, space, "spills", scratch_dir_path(job->spills.scratch, 0), count,
                      operation->resumable ? "make room there"
                                           : "name another directory with {temporary-directory}");
}

static struct space space_for_output(const char *path)
{
    char copy[PATH_MAX], *at = copy;
    struct stat about;
    snprintf(copy, sizeof copy, "%s", path);
    while (lstat(at, &about) != 0 && errno == ENOENT && strchr(at, '/'))
        at = dirname(at);
    const char *place = lstat(at, &about) == 0 ? at : ".";
    struct space space = space_of(&place, 1);
    bool exists = lstat(path, &about) == 0;
    /* Devices and FIFOs take no space, and links lead elsewhere. Opening reports a bad path. */
    if ((exists && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)) ||
        (!exists && errno != ENOENT))
        return (struct space){UINT64_MAX, UINT64_MAX};
    /* What a killed job has left in a directory is about to be cleared. */
    if (exists && S_ISDIR(about.st_mode))
        space.most_bytes = UINT64_MAX;
    return space;
}

static faro_status check_output(const struct operation *operation)
{
    const struct sink_options *output = &operation->output;
    if (!operation->plan.writes_every_record || !output->paths.count ||
        segment_codec(output->schema.codec) ||
        codec_of_name(output->is_dataset ? output->suffix ?: "" : *output->paths.items, NULL))
        return FARO_OK;
    struct space total = {0};
    for (size_t i = 0; i < output->paths.count; i++) {
        struct space one = space_for_output(output->paths.items[i]);
        total.free_bytes += MIN(one.free_bytes, UINT64_MAX - total.free_bytes);
        total.most_bytes += MIN(one.most_bytes, UINT64_MAX - total.most_bytes);
    }
    struct need need = {operation->plan.input_bytes, least_record_bytes(operation)};
    return check_need(operation->job, need, total, "the output", *output->paths.items,
                      output->paths.count, "make room, or name another place with {output}");
}

faro_status disk_space_check(const struct operation *operation)
{
    /* A resumed job has taken some of its space already. */
    if (operation->checkpoints && operation->checkpoints->exist)
        return FARO_OK;
    if (operation->plan.held_bytes == INPUT_SIZE_UNKNOWN || operation->plan.may_hold_far_less ||
        (operation->plan.writes_every_record && operation->plan.input_bytes == INPUT_SIZE_UNKNOWN))
        return FARO_OK;
    TRY(check_output(operation));
    return check_scratch(operation);
}
