/* GNU sort's options, with its rules for repeating and combining them. */
#ifndef JOBS_SORT_JOB_H
#define JOBS_SORT_JOB_H

#include "jobs/request.h"
#include "ops/sort/sort.h"

struct sort_request {
    struct job_request request;
    struct sort sort;
    const char *random_source, *compress_program;
    bool met_bad_word; /* for --sort or --check, which GNU sort gives an exit status of its own */
};

/* The old +POS [-POS] for a key. Its argument is the two words, with a newline between. */
extern const struct option_spec sort_obsolete_key_option;

#endif
