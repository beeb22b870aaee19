/* What makes two runs one job: the settings that shape the output, and the input's files. */
#ifndef JOBS_RESUME_IDENTITY_H
#define JOBS_RESUME_IDENTITY_H

#include "base/pack.h"
#include "source/input.h"

/* Identifies one version of a file. The device is left out, as its number differs by host. */
struct file_stamp {
    uint64_t inode, size, seconds, nanoseconds;
};

struct file_stamp stamp_of(const struct stat *file);
bool stamps_equal(struct file_stamp a, struct file_stamp b);
void pack_stamp(struct packer *packer, struct file_stamp stamp);
struct file_stamp unpack_stamp(struct unpacker *unpacker);

/* Adds a setting, under the name that a refusal will give it: words, or an option in braces. */
void identity_note(struct packer *settings, const char *name, const char *format, ...)
    PRINTF_LIKE(3);

faro_status identity_save(const struct input *input, struct bytes settings, struct packer *packer);
/*
 * Fails, naming the first difference, unless the saved job is this one. A file of the input may
 * have become `output`, which is optional.
 */
faro_status identity_check(const struct input *input, struct bytes settings,
                           const struct file_stamp *output, struct unpacker *saved);

#endif
