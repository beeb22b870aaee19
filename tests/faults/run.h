/* One run of a program. There are tens of thousands, so no shell stands between. */
#ifndef TESTS_FAULTS_RUN_H
#define TESTS_FAULTS_RUN_H

#include <sys/types.h>

#include "faults/fault.h"
#include "support/support.h"

struct fault {
    enum fault_kind kind;
    uint64_t nth; /* from 1; 0 is no fault */
    bool lasting; /* the later calls fail too */
};

struct run {
    pid_t pid;
    int out_fd, err_fd, report_fd;
    /* After run_finish(). */
    int status; /* as a shell gives it */
    char *out, *err;
    size_t out_size;
    bool reported;
    struct fault_report report;
};

/* `program` is on PATH. Unless `input` is NULL, that file is piped in. */
struct run run_start(const char *program, const char *arguments, const char *input, bool to_pipe,
                     struct fault fault);
void run_finish(struct run *run);
void run_free(struct run *run);

#endif
