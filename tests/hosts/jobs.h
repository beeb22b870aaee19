/* Every job and layout, as commands for the tests of kills and of hard hosts. */
#ifndef TESTS_HOSTS_JOBS_H
#define TESTS_HOSTS_JOBS_H

#include "support/support.h"

enum result {
    RESULT_FILE,
    RESULT_MAPS,
    RESULT_PLAIN_FILES,
};

struct host_job {
    const char *arguments; /* for faro, but for resources and the last operand */
    enum result result;    /* which is w/out, with perhaps a second directory w/more */
};

extern const struct host_job jobs[];
extern const size_t job_count;

/* Writes the inputs old.csv and new.csv, of so many rows, with keys.csv to join them to. */
void jobs_write_inputs(unsigned rows);

/* A command that prints a digest of the job's result, or "none". */
const char *job_digest_command(const struct host_job *job);

/* Skips the test where hard-host cannot work. */
void need_launcher(void);

#endif
