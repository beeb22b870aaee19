/* Decides which call fails, and counts the resources that main() leaves behind. */
#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A run takes milliseconds. One that hangs is ended by SIGALRM. */
#define PATIENCE_SECONDS 120
#define DESCRIPTORS_SEEN 256

enum fault_kind fault_kind;
_Atomic uint64_t spill_reads;

static uint64_t nth; /* from 1; 0 is no fault */
static bool lasting;
static _Atomic bool armed;
static _Atomic uint64_t chances[FAULT_KINDS], draws;
static const char *_Atomic first_struck = "";

bool fault_strikes(const char *call, unsigned kinds)
{
    static const int errors[FAULT_KINDS] = {
        [FAULT_MEMORY] = ENOMEM, [FAULT_ENOSPC] = ENOSPC, [FAULT_EIO] = EIO,
        [FAULT_EMFILE] = EMFILE, [FAULT_EINTR] = EINTR,   [FAULT_EAGAIN] = EAGAIN,
    };
    uint64_t number = 0;
    for (unsigned kind = 0; armed && kind < FAULT_KINDS; kind++) {
        uint64_t count = kinds >> kind & 1 ? ++chances[kind] : 0;
        number = kind == fault_kind ? count : number;
    }
    if (!nth || number < nth || (number > nth && (!lasting || kinds & ONLY_ONCE)))
        return false;
    if (number == nth)
        first_struck = call;
    errno = errors[fault_kind];
    return true;
}

uint64_t fault_random(void)
{
    uint64_t mixed = ((nth << 24) + ++draws) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    return mixed ^ mixed >> 27;
}

static int64_t open_descriptors(void)
{
    int64_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS_SEEN; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

WRAPPER(int, main, (int count, char **arguments))
{
    char *plan = getenv("FARO_FAULT");
    if (plan) {
        fault_kind = strtoul(plan, &plan, 10);
        nth = strtoull(plan, &plan, 10);
        lasting = strtoul(plan, &plan, 10);
    }
    alarm(PATIENCE_SECONDS);
    watch_library_allocations();
    int64_t descriptors = open_descriptors();

    armed = true;
    bool library = count >= 3 && strcmp(arguments[1], "library") == 0;
    int status = library ? library_main(arguments + 2) : real_main(count, arguments);
    armed = false;

    struct fault_report report = {
        .spill_reads = spill_reads,
        .overtakings = deferred_overtakings,
        .allocations = live_allocations,
        .mapped_bytes = live_mapped_bytes,
        .descriptors = open_descriptors() - descriptors,
        .threads = live_threads,
    };
    for (unsigned kind = 0; kind < FAULT_KINDS; kind++)
        report.chances[kind] = chances[kind];
    snprintf(report.call, sizeof report.call, "%s", first_struck);
    /* Run by hand, it has nobody to report to. */
    if (write(FAULT_REPORT_FD, &report, sizeof report) < 0)
        fprintf(stderr, "struck: %s\n", report.call);
    return status;
}
