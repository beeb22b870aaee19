#include "jobs/input_spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/file.h"

faro_status spool_open(struct faro_engine *engine, int *fd)
{
    char path[PATH_MAX] = "";
    for (unsigned dir = 0; dir < scratch_dir_count(engine->scratch); dir++) {
        snprintf(path, sizeof path, "%s/faro-XXXXXX", scratch_dir_path(engine->scratch, dir));
        *fd = mkostemp(path, O_CLOEXEC);
        if (*fd >= 0) {
            unlink(path);
            return FARO_OK;
        }
    }
    return fail_errno("cannot create %s; name another directory with -T", path);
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
