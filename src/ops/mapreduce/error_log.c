#include "ops/mapreduce/error_log.h"

/* Drops the oldest lines to make room, or the start of one that is too long by itself. */
static void keep(struct error_log *log, const char *line, size_t size)
{
    const size_t most = sizeof log->tail - 2;
    while (size > most || (size && (*line & 0xc0) == 0x80))
        line++, size--;
    const char *kept = log->tail, *end = kept + log->tail_bytes;
    while ((size_t)(end - kept) + size > most)
        kept = strchrnul(kept + 1, '\n');
    memmove(log->tail, kept, end - kept);
    log->tail_bytes = end - kept;
    log->tail[log->tail_bytes++] = '\n';
    memcpy(log->tail + log->tail_bytes, line, size + 1);
    log->tail_bytes += size;
}

static void end_line(struct error_log *log)
{
    size_t size = log->line_bytes;
    log->line[size] = '\0';
    log->line_bytes = 0;
    if (counters_take_line(log->counters, log->line))
        return;
    job_warn(log->job, "%s: %s", log->name, log->line);
    keep(log, log->line, size);
}

void error_log_add(struct error_log *log, struct bytes bytes)
{
    for (const uint8_t *at = bytes.data; at < bytes.data + bytes.size; at++) {
        if (*at == '\n' || log->line_bytes == sizeof log->line - 1)
            end_line(log);
        if (*at != '\n' && *at)
            log->line[log->line_bytes++] = (char)*at;
    }
}

void error_log_end(struct error_log *log)
{
    if (log->line_bytes)
        end_line(log);
}
