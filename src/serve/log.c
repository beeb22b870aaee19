#include "serve/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "io/atomic.h"
#include "io/file.h"

static const struct {
    const char *name, *help;
} metrics[METRICS] = {
    [METRIC_SENT_BYTES] = {"sent_bytes_total", "Bytes of blocks sent, without framing."},
    [METRIC_ZERO_COPY_BYTES] = {"zero_copy_bytes_total", "Those that were sent without a copy."},
    [METRIC_RECEIVED_BYTES] = {"received_bytes_total", "Bytes of requests and pushed blocks."},
    [METRIC_CHUNK_REQUESTS] = {"chunk_requests_total", "Blocks asked for as chunks."},
    [METRIC_STREAM_REQUESTS] = {"stream_requests_total", "Blocks and ranges asked for as streams."},
    [METRIC_RPC_REQUESTS] = {"rpc_requests_total", "Requests of every other kind."},
    [METRIC_BATCH_FETCHES] = {"batch_fetches_total", "Fetches of ranges of partitions."},
    [METRIC_FAILED_REQUESTS] = {"failed_requests_total", "Requests answered with a failure."},
    [METRIC_REMOVED_FILES] = {"removed_files_total", "Files deleted on request."},
    [METRIC_PUSHED_BYTES] = {"pushed_bytes_total", "Bytes of pushed blocks accepted for merging."},
    [METRIC_MERGED_BYTES] = {"merged_bytes_total", "Those that are in finalized partitions."},
    [METRIC_UNMERGED_BLOCKS] = {"unmerged_blocks_total", "Pushed blocks that were turned down."},
    [METRIC_DISK_WAITS] = {"disk_waits_total", "Times that a connection had to wait for a disk."},
    [METRIC_ACCEPTED] = {"accepted_connections_total", "Connections accepted."},
    [METRIC_REFUSED] = {"refused_connections_total", "Connections ended by a limit or bad frame."},
    [METRIC_TIMED_OUT] = {"timed_out_connections_total", "Connections ended as idle."},
    [METRIC_FAILED_HANDSHAKES] = {"failed_handshakes_total", "Clients that did not authenticate."},
    [METRIC_CONNECTIONS] = {"connections", "Connections that are open."},
    [METRIC_REGISTRATIONS] = {"registrations", "Executors that are registered."},
    [METRIC_OPEN_FILES] = {"open_files", "Files that are held open."},
    [METRIC_MEMORY_BYTES] = {"memory_bytes", "How much of the memory budget is in use."},
};

void log_event(struct log *log, const char *format, ...)
{
    char line[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_vprint(line, sizeof line, format, arguments);
    va_end(arguments);
    /* Messages from other layers may hold a client's path as it came. */
    for (char *at = line; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f)
            *at = '?';
    log->write(log->context, line);
}

void log_tick(struct log *log)
{
    unsigned limited_lines = atomic_exchange(&log->limited_lines, 0);
    if (limited_lines > LIMITED_LINES_PER_TICK)
        log_event(log, "%u more lines about clients were left out",
                  limited_lines - LIMITED_LINES_PER_TICK);
}

faro_status log_write_metrics(const struct log *log, const char *path)
{
    char text[METRICS * 256];
    size_t size = 0;
    for (int i = 0; i < METRICS; i++) {
        const char *name = metrics[i].name;
        size += snprintf(text + size, sizeof text - size,
                         "# HELP faro_%s %s\n# TYPE faro_%s %s\nfaro_%s %" PRIu64 "\n", name,
                         metrics[i].help, name, strstr(name, "_total") ? "counter" : "gauge", name,
                         atomic_load(&log->metrics[i]));
    }
    struct atomic_file file = {0};
    faro_status status = atomic_open(&file, path);
    status = status ?: file_write(file.fd, path, text, size, FILE_CURSOR);
    status = status ?: atomic_commit(&file, false);
    atomic_close(&file);
    return status;
}
