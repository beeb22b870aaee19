/*
 * The check of free space before a job of known size starts. It refuses only a job that cannot
 * fit, whatever its records hold; one that merely looks too large gets a warning.
 */
#ifndef FARO_ROOM_H
#define FARO_ROOM_H

#include "command.h"
#include "jobs/resume/resume.h"

struct demand {
    uint64_t held_bytes; /* in memory or spills, as for explain_resources() */
    /* If every record of an input is written out, and held unless `held_bytes` is 0: that input. */
    const struct input *whole;
    const char *const *outputs; /* a file, or a dataset's directories */
    size_t output_count;
    bool compressed;             /* the output is */
    const struct resume *resume; /* optional */
};

faro_status room_check(const struct invocation *invocation, const struct demand *demand);

/* Whether a file with this name or suffix is written compressed. Takes NULL. */
bool name_is_compressed(const char *name);

#endif
