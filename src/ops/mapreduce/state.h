/* What a MapReduce job is asked for, and what its workers share. */
#ifndef OPS_MAPREDUCE_STATE_H
#define OPS_MAPREDUCE_STATE_H

#include <sched.h>

#include "ops/mapreduce/counters.h"
#include "ops/operator.h"
#include "source/dialect.h"
#include "spill/runs.h"

enum role {
    ROLE_MAPPER,
    ROLE_COMBINER,
    ROLE_REDUCER,
    ROLES,
};

struct mapreduce {
    const char *commands[ROLES]; /* each may be NULL */
    uint64_t partitions;         /* 0 for the default, until it is planned */
    const char *by, *sort_by;
    struct key_rules *rules;
    struct format format; /* of what is shuffled: the mapper's lines, or else the input's records */

    /* Set by the operator. */
    struct job *job;
    struct input *input;
    struct sink *sink;
    struct key_spec *key;   /* picks the partition; NULL if keys end at the first separator */
    struct key_spec *order; /* `key`, then `sort_by`; NULL likewise, or to keep a dataset's order */
    bool in_place;          /* the input is a dataset whose partitions are kept */
    bool has_hadoop_lines;  /* their keys end at the first separator, and they lose their CRs */
    cpu_set_t cores;        /* for the commands */
    struct counters counters;

    /*
     * A reducer takes its partition from front to back, so one merge could keep only one busy.
     * Each group of neighbouring partitions therefore has runs of its own, for one worker to merge.
     */
    struct runs *groups;
    uint32_t group_count;
    _Atomic uint32_t mappers_started, tasks_taken;

    /* The budget has room for the copies of only one long line, so workers take turns with them. */
    _Atomic(const struct worker *) long_line_worker;
    pthread_mutex_t mutex;
    pthread_cond_t long_line_done;
};

/* The input's comments and header, which go before the records of each command that reads it. */
static inline struct bytes mapreduce_header(const struct mapreduce *mapreduce)
{
    struct bytes text = mapreduce->input->preamble, mark = bytes_of_string(BYTE_ORDER_MARK);
    return bytes_start_with(text, mark)
               ? (struct bytes){text.data + mark.size, text.size - mark.size}
               : text;
}

static inline size_t mapreduce_worker_bytes(const struct mapreduce *mapreduce)
{
    return mapreduce->job->work_bytes / mapreduce->job->workers;
}

/* What is left is for a command's buffers, and the sink's. */
static inline size_t mapreduce_merge_bytes(const struct mapreduce *mapreduce)
{
    return mapreduce_worker_bytes(mapreduce) / 4 * 3;
}

#endif
