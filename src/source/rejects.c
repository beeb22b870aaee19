#include "source/rejects.h"

#include <inttypes.h>
#include <unistd.h>

#include "io/directory.h"
#include "io/file.h"
#include "source/source.h"
#include "source/spool.h"

faro_status rejects_check(const struct input *input)
{
    const struct input_options *options = &input->state->options;
    const char *path = options->rejects, *output = options->output ?: "";
    struct stat file, other;
    bool exists = stat(path, &file) == 0 && S_ISREG(file.st_mode);
    if (exists && input_reads(input, &file))
        return fail(FARO_E_ARGUMENT, "{rejects}: %s is an input; name another file", path);
    if (strcmp(path, output) == 0 || (exists && !stat(output, &other) && same_file(&file, &other)))
        return fail(FARO_E_ARGUMENT, "{rejects}: %s is the output; name another file", path);
    if (*codec_suffix_start(path))
        return fail(FARO_E_ARGUMENT, "{rejects}: the file is not compressed; drop the %s from %s",
                    codec_suffix_start(path), path);
    return FARO_OK;
}

static faro_status truncate_to(int fd, const char *path, uint64_t size)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return fail_errno("{rejects}: cannot write %s", path);
    if (!file_may_be_truncated(&file))
        return FARO_OK;
    if ((uint64_t)file.st_size < size)
        return fail(FARO_E_IO,
                    "{rejects}: %s has lost records of the run that is being resumed; "
                    "empty the {resume} directory to start over",
                    path);
    return ftruncate(fd, (off_t)size) ? fail_errno("{rejects}: cannot write %s", path) : FARO_OK;
}

static faro_status open_to_append(const char *path, int *fd)
{
    *fd = file_open_to_append(path);
    return *fd < 0 ? fail_errno("{rejects}: cannot write %s", path) : FARO_OK;
}

faro_status rejects_open(const struct input *input)
{
    const struct input_options *options = &input->state->options;
    struct rejects *rejects = &input->state->rejects;
    if (rejects->is_open)
        return FARO_OK;
    TRY(options->rejects_follow ? spool_open(input->job, &rejects->fd)
                                : open_to_append(options->rejects, &rejects->fd));
    rejects->is_open = true;
    return truncate_to(rejects->fd, options->rejects, rejects->bytes);
}

faro_status rejects_add(const struct input *input, struct bytes record)
{
    struct rejects *rejects = &input->state->rejects;
    if (input->state->findings->complete)
        return FARO_OK;
    TRY(file_write(rejects->fd, input->state->options.rejects, record.data, record.size,
                   FILE_CURSOR));
    rejects->records++;
    rejects->bytes += record.size;
    return FARO_OK;
}

static faro_status append_spool(const struct job *job, int spool, const char *path)
{
    int fd;
    TRY(open_to_append(path, &fd));
    faro_status status = lseek(spool, 0, SEEK_SET) ? fail_errno("cannot read " SPOOL_NAME)
                                                   : spool_copy(job, spool, SPOOL_NAME, fd, path);
    close(fd);
    return status;
}

faro_status rejects_finish(const struct input *input)
{
    const struct input_options *options = &input->state->options;
    const struct rejects *rejects = &input->state->rejects;
    if (!options->rejects_follow)
        TRY(rejects_open(input));
    else if (rejects->records)
        TRY(append_spool(input->job, rejects->fd, options->rejects));
    input->job->stats.records_rejected += rejects->records;
    if (rejects->records)
        job_warn(input->job, "rejected %" PRIu64 " record%s of %s%s; see %s", rejects->records,
                 rejects->records == 1 ? "" : "s", input->name,
                 input->operand_count > 1 ? " and the other inputs" : "", options->rejects);
    return FARO_OK;
}

void rejects_close(struct rejects *rejects)
{
    if (rejects->is_open)
        close(rejects->fd);
}
