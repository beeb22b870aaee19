#include "source/spool.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/file.h"

faro_status spool_open(struct job *job, int *fd)
{
    char path[PATH_MAX] = "";
    for (unsigned dir = 0; dir < scratch_dir_count(job->spills.scratch); dir++) {
        snprintf(path, sizeof path, "%s/faro-XXXXXX", scratch_dir_path(job->spills.scratch, dir));
        *fd = mkostemp(path, O_CLOEXEC);
        if (*fd >= 0) {
            unlink(path);
            return FARO_OK;
        }
    }
    return fail_errno("cannot create %s; name another directory with {temporary-directory}", path);
}

faro_status spool_copy(const struct job *job, int from, const char *from_name, int to,
                       const char *to_name)
{
    uint8_t buffer[64 * KIB];
    for (ssize_t size = -1; size;) {
        TRY(job_check(job));
        if (poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, CANCEL_CHECK_MS) == 0)
            continue;
        size = read(from, buffer, sizeof buffer);
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return fail_errno("cannot read %s", from_name);
        TRY(file_write(to, to_name, buffer, MAX(size, 0), FILE_CURSOR));
    }
    return FARO_OK;
}
