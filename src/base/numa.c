#include "base/numa.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Reads a list like "0-15,32-47" from the directory of nodes. Empty if there is none. */
static cpu_set_t read_list(const char *root, const char *name)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/sys/devices/system/node/%s", root, name);
    FILE *file = fopen(text, "re");
    if (!file)
        return set;
    for (char *at = fgets(text, sizeof text, file); at && *at >= '0' && *at <= '9';) {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (; first <= MIN(last, CPU_SETSIZE - 1); first++)
            CPU_SET(first, &set);
        at += *at == ',';
    }
    fclose(file);
    return set;
}

bool numa_narrow(const char *root, unsigned index, unsigned count, cpu_set_t *cores)
{
    cpu_set_t nodes = read_list(root, "has_cpu");
    if (CPU_COUNT(&nodes) < 2)
        return false;
    /* List the cores node by node, and space the workers evenly along that list. */
    int place = (int)((2 * (uint64_t)index + 1) * CPU_COUNT(cores) / (2 * (uint64_t)count));
    for (int node = 0; node < CPU_SETSIZE; node++) {
        if (!CPU_ISSET(node, &nodes))
            continue;
        char name[32];
        snprintf(name, sizeof name, "node%d/cpulist", node);
        cpu_set_t local = read_list(root, name);
        CPU_AND(&local, &local, cores);
        if (place < CPU_COUNT(&local)) {
            bool narrower = !CPU_EQUAL(&local, cores);
            *cores = local;
            return narrower;
        }
        place -= CPU_COUNT(&local);
    }
    return false;
}

void numa_bind_thread(unsigned index, unsigned count)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && numa_narrow("", index, count, &cores))
        sched_setaffinity(0, sizeof cores, &cores);
}
