#include "ops/mapreduce/counters.h"

#include <inttypes.h>
#include <stdlib.h>

#define STATUS_PREFIX "reporter:status:"
#define COUNTER_PREFIX "reporter:counter:"

/* NULL if it is new and there is no room. */
static struct counter *find_or_add(struct counters *counters, const struct counter *named)
{
    struct counter *at = counters->list, *end = at + counters->count;
    while (at < end && strcmp(at->name, named->name) < 0)
        at++;
    if (at < end && strcmp(at->name, named->name) == 0)
        return at;
    if (counters->count == COUNTERS_MAX)
        return NULL;
    memmove(at + 1, at, (end - at) * sizeof *at);
    counters->count++;
    *at = *named;
    return at;
}

/* `text` is "group,counter,amount". */
static bool count(struct counters *counters, const char *text)
{
    struct counter named = {0};
    const char *first = strchr(text, ','), *second = first ? strchr(first + 1, ',') : NULL;
    if (!second || (size_t)(second - text) >= sizeof named.name)
        return false;
    char *end;
    errno = 0;
    int64_t amount = strtoll(second + 1, &end, 10);
    if (errno || end == second + 1 || end[strspn(end, " \t\r")])
        return false;
    memcpy(named.name, text, second - text);

    pthread_mutex_lock(&counters->mutex);
    struct counter *counter = find_or_add(counters, &named);
    if (counter) /* it wraps around, as Java's does */
        counter->total = (int64_t)((uint64_t)counter->total + (uint64_t)amount);
    pthread_mutex_unlock(&counters->mutex);
    return counter;
}

bool counters_take_line(struct counters *counters, const char *line)
{
    if (strncmp(line, COUNTER_PREFIX, strlen(COUNTER_PREFIX)) != 0)
        return strncmp(line, STATUS_PREFIX, strlen(STATUS_PREFIX)) == 0;
    line += strlen(COUNTER_PREFIX);
    return count(counters, line + strspn(line, " \t"));
}

void counters_report(const struct counters *counters, const struct job *job)
{
    for (size_t i = 0; i < counters->count; i++)
        job_warn(job, "counter %s: %" PRId64, counters->list[i].name, counters->list[i].total);
}
