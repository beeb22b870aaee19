/* The jobs behind faro sort: sorting, merging inputs that are sorted already, and checking one. */
#ifndef JOBS_SORT_SORT_H
#define JOBS_SORT_SORT_H

#include "jobs/output.h"
#include "jobs/resume/resume.h"

struct sort_job {
    struct input *input;
    const char *const *operands; /* of the input */
    const struct key_spec *key;
    bool unique;           /* keeps the first record of each key */
    bool raw;              /* the input is GNU sort's: plain lines */
    struct resume *resume; /* optional, for sort_records() */
};

/* Both write the input's top and its records, and commit the output. Ties keep input order. */
faro_status sort_records(const struct sort_job *job, struct output *output);
/* An operand that is out of order is an error unless the job is raw: then it merges as in GNU. */
faro_status sort_merge(const struct sort_job *job, struct output *output);

/*
 * Reads a sequential input until a record is out of order, or repeats a key when the job is unique.
 * That is no failure: it sets *disorder, and leaves a message that names the record.
 */
faro_status sort_check(const struct sort_job *job, bool *disorder);

/* The spec for a feed to encode, or NULL when the order needs only the records. */
static inline const struct key_spec *sort_encoded_key(const struct sort_job *job)
{
    return key_spec_has_keys(job->key) ? job->key : NULL;
}

#endif
