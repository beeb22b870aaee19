/* The server's log and its counters. Safe from any thread. */
#ifndef SERVE_LOG_H
#define SERVE_LOG_H

#include <stdatomic.h>

#include "base/status.h"

#define LIMITED_LINES_PER_TICK 50

enum metric {
    METRIC_SENT_BYTES,
    METRIC_ZERO_COPY_BYTES,
    METRIC_RECEIVED_BYTES,
    METRIC_CHUNK_REQUESTS,
    METRIC_STREAM_REQUESTS,
    METRIC_RPC_REQUESTS,
    METRIC_BATCH_FETCHES,
    METRIC_FAILED_REQUESTS,
    METRIC_REMOVED_FILES,
    METRIC_PUSHED_BYTES,
    METRIC_MERGED_BYTES,
    METRIC_UNMERGED_BLOCKS,
    METRIC_DISK_WAITS,
    METRIC_ACCEPTED,
    METRIC_REFUSED,
    METRIC_TIMED_OUT,
    METRIC_FAILED_HANDSHAKES,
    METRIC_CONNECTIONS,
    METRIC_REGISTRATIONS,
    METRIC_OPEN_FILES,
    METRIC_MEMORY_BYTES,
    METRICS
};

struct log {
    void (*write)(void *context, const char *line);
    void *context;
    _Atomic unsigned limited_lines; /* since the last tick */
    _Atomic uint64_t metrics[METRICS];
};

void log_event(struct log *log, const char *format, ...) PRINTF_LIKE(2);
/* For lines that a client could cause without end. Only a few are written each second. */
#define log_limited(log, ...)                                                                      \
    ((log)->limited_lines++ < LIMITED_LINES_PER_TICK ? log_event(log, __VA_ARGS__) : (void)0)
void log_tick(struct log *log);

/* Replaces the file with the metrics, as Prometheus text. */
faro_status log_write_metrics(const struct log *log, const char *path);

#endif
