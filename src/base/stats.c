#include "base/stats.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/machine.h"
#include "base/probe.h"
#include "base/profiler.h"
#include "base/text.h"

static void add_time(struct stats *stats, const char *name, uint64_t elapsed_ns)
{
    unsigned at = 0;
    while (at < stats->phase_count && strcmp(stats->phases[at].name, name) != 0)
        at++;
    if (at == STATS_PHASES)
        return;
    stats->phase_count = MAX(stats->phase_count, at + 1);
    stats->phases[at].name = name;
    stats->phases[at].elapsed_ns += elapsed_ns;
}

void stats_phase(struct stats *stats, const char *name, uint64_t total_bytes)
{
    uint64_t now_ns = machine_now_ns();
    const char *ended = stats->phase;
    if (ended) {
        uint64_t elapsed_ns = now_ns - stats->phase_began_ns;
        add_time(stats, ended, elapsed_ns);
        profiler_phase(ended, stats->phase_began_ns, now_ns);
        PROBE(phase_end, ended, elapsed_ns);
    }
    stats->phase_began_ns = now_ns;
    stats->done_bytes = 0;
    stats->total_bytes = total_bytes == UINT64_MAX ? 0 : total_bytes;
    stats->phase = name;
    if (name)
        PROBE(phase_begin, name, total_bytes);
}

void notes_set(struct notes *notes, const char *name, const char *format, ...)
{
    unsigned at = 0;
    while (at < notes->count && strcmp(notes->list[at].name, name) != 0)
        at++;
    if (at == STATS_NOTES)
        return;
    notes->count = MAX(notes->count, at + 1);
    notes->list[at].name = name;
    va_list arguments;
    va_start(arguments, format);
    text_vprint(notes->list[at].text, sizeof notes->list[at].text, format, arguments);
    va_end(arguments);
}
