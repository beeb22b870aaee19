/* One job of each type, with a model of its result. They reach the library through faro.h alone. */
#ifndef TESTS_API_JOB_CASES_H
#define TESTS_API_JOB_CASES_H

#include <jansson.h>
#include <stdio.h>

#include "api/model.h"

struct job_case {
    const char *type;
    const char *options; /* as for job_with() */
    const char *model;   /* a shell command that prints the result, from the files "a" and "b" */
    bool any_order;
};

extern const struct job_case job_cases[];
extern const size_t job_case_count;

/* Writes "a" and "b", each of `rows` lines of about 100 bytes. */
void write_job_inputs(unsigned rows);
/* Writes what each case should give to "expected-N". */
void write_job_models(void);

/* `options` are NAME or NAME=VALUE, with spaces between. Failures wait for the job's next call. */
faro_job *job_with(faro_engine *engine, const char *type, const char *options);
/* The case's job, with the paths of its inputs, and `output` unless that is NULL. */
faro_job *job_of_case(faro_engine *engine, const struct job_case *job_case, const char *output);

bool makes_dataset(const struct job_case *job_case);
unsigned input_count(const struct job_case *job_case);

/* Writes the job's header and records to a file. */
faro_status take_records(faro_job *job, const char *path);
/* Compares a file or a dataset with the case's model, and removes it. */
void assert_result(const struct job_case *job_case, const char *path);

/* A faro_read_fn that gives a FILE in pieces of many sizes. */
size_t read_stream(void *file, void *buffer, size_t capacity);

faro_progress progress_of(const faro_job *job);
/* The caller releases it. */
json_t *report_of(faro_job *job, faro_report which);
uint64_t statistic_of(faro_job *job, const char *name);

#endif
