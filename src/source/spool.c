#include "source/spool.h"

#include <fcntl.h>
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

faro_status spool_copy(int from, const char *from_name, int to, const char *to_name)
{
    uint8_t buffer[64 * KIB];
    for (size_t done = sizeof buffer; done == sizeof buffer;) {
        TRY(file_read(from, from_name, buffer, sizeof buffer, FILE_CURSOR, &done));
        TRY(file_write(to, to_name, buffer, done, FILE_CURSOR));
    }
    return FARO_OK;
}
