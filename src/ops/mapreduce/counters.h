/* Hadoop's counters, which commands raise with lines on their standard error. */
#ifndef OPS_MAPREDUCE_COUNTERS_H
#define OPS_MAPREDUCE_COUNTERS_H

#include "runtime/job.h"

#define COUNTERS_MAX 120 /* as in Hadoop */

/* Starts as zeroes. */
struct counters {
    pthread_mutex_t mutex;
    struct counter {
        char name[200]; /* "group,counter" */
        int64_t total;
    } list[COUNTERS_MAX]; /* in the order of their names */
    size_t count;
};

/* False unless `line` is a status, which is dropped, or has been counted. From any thread. */
bool counters_take_line(struct counters *counters, const char *line);
/* Gives each total as a warning. */
void counters_report(const struct counters *counters, const struct job *job);

#endif
