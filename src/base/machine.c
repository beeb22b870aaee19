#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

#define UNLIMITED UINT64_MAX

static FILE *open_in(const char *dir, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", dir, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number after the first `label` in a small file; UNLIMITED if there is none, or "max". */
static uint64_t read_number(const char *dir, const char *name, const char *label)
{
    char text[4096], *end;
    FILE *file = open_in(dir, name);
    if (!file)
        return UNLIMITED;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *at = strstr(text, label);
    if (!at)
        return UNLIMITED;
    at += strlen(label);
    long long number = strtoll(at, &end, 10);
    return end == at || number < 0 ? UNLIMITED : (uint64_t)number;
}

static void limit_memory(struct machine *machine, uint64_t limit, uint64_t anonymous)
{
    machine->memory_bytes = MIN(machine->memory_bytes, limit);
    if (anonymous != UNLIMITED)
        limit -= MIN(limit, anonymous);
    machine->free_bytes = MIN(machine->free_bytes, limit);
}

static void limit_cores(struct machine *machine, uint64_t quota, uint64_t period)
{
    if (quota != UNLIMITED && period != UNLIMITED && period)
        machine->cores = CLAMP((quota + period - 1) / period, 1, machine->cores);
}

static void apply_v2(struct machine *machine, const char *dir)
{
    uint64_t hard = read_number(dir, "memory.max", ""), soft = read_number(dir, "memory.high", "");
    if (MIN(hard, soft) < machine->memory_bytes)
        limit_memory(machine, MIN(hard, soft), read_number(dir, "memory.stat", "anon "));
    limit_cores(machine, read_number(dir, "cpu.max", ""), read_number(dir, "cpu.max", " "));
}

static void apply_v1_memory(struct machine *machine, const char *dir)
{
    /* The hierarchical limit includes ancestors that a container cannot see. */
    uint64_t own = read_number(dir, "memory.limit_in_bytes", "");
    uint64_t inherited = read_number(dir, "memory.stat", "hierarchical_memory_limit ");
    uint64_t limit = MIN(own, inherited);
    if (limit < machine->memory_bytes)
        limit_memory(machine, limit, read_number(dir, "memory.stat", "total_rss "));
}

static void apply_v1_cpu(struct machine *machine, const char *dir)
{
    limit_cores(machine, read_number(dir, "cpu.cfs_quota_us", ""),
                read_number(dir, "cpu.cfs_period_us", ""));
}

/*
 * Applies a group's limits and its ancestors'. In a container the path may name levels that are
 * not mounted; the walk still ends at the mount's root, which is the container's own group.
 */
static void apply_ancestry(struct machine *machine, const char *root, const char *mount,
                           const char *group, void (*apply)(struct machine *, const char *))
{
    char dir[PATH_MAX];
    int mount_size = snprintf(dir, sizeof dir, "%s/sys/fs/cgroup/%s", root, mount);
    if (mount_size >= (int)sizeof dir)
        return;
    snprintf(dir + mount_size, sizeof dir - mount_size, "%s", strcmp(group, "/") != 0 ? group : "");
    for (char *cut = dir + strlen(dir); cut; cut = strrchr(dir + mount_size, '/')) {
        *cut = '\0';
        apply(machine, dir);
    }
}

static bool has_controller(const char *controllers, const char *name)
{
    char padded[128], wanted[32];
    snprintf(padded, sizeof padded, ",%s,", controllers);
    snprintf(wanted, sizeof wanted, ",%s,", name);
    return strstr(padded, wanted);
}

static void apply_cgroups(struct machine *machine, const char *root)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group)
            continue;
        if (!*controllers)
            apply_ancestry(machine, root, "", group, apply_v2);
        if (has_controller(controllers, "memory"))
            apply_ancestry(machine, root, controllers, group, apply_v1_memory);
        if (has_controller(controllers, "cpu"))
            apply_ancestry(machine, root, controllers, group, apply_v1_cpu);
    }
    fclose(file);
}

uint64_t machine_soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UNLIMITED;
}

static unsigned allowed_cores(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                       : sysconf(_SC_NPROCESSORS_ONLN);
}

struct machine machine_probe(const char *root)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    uint64_t available_kib = read_number(root, "proc/meminfo", "MemAvailable:");
    uint64_t descriptors = machine_soft_limit(RLIMIT_NOFILE);
    uint64_t address_space = machine_soft_limit(RLIMIT_AS), data = machine_soft_limit(RLIMIT_DATA);
    struct machine machine = {
        .cores = allowed_cores(),
        .memory_bytes = ram,
        .free_bytes = available_kib == UNLIMITED ? ram : available_kib * KIB,
        .descriptors = MIN(descriptors, INT_MAX),
    };
    apply_cgroups(&machine, root);
    /* By default the kernel lets a fifth of the host's memory be dirty. */
    machine.small_cgroup = machine.memory_bytes < ram / 2;
    machine.memory_bytes = MIN(machine.memory_bytes, MIN(address_space, data));
    return machine;
}

static unsigned long runnable_tasks(void)
{
    char count[16] = "0";
    FILE *file = open_in("/proc", "loadavg");
    if (!file)
        return 0;
    int fields = fscanf(file, "%*s %*s %*s %15[0-9]", count);
    fclose(file);
    return fields == 1 ? strtoul(count, NULL, 10) : 0;
}

bool machine_is_exclusive(unsigned threads)
{
    /* The count of runnable tasks includes the caller. */
    return threads == allowed_cores() && runnable_tasks() == 1;
}

void machine_pin(unsigned index)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0)
        return;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &set) && index-- == 0) {
            CPU_ZERO(&set);
            CPU_SET(core, &set);
            sched_setaffinity(0, sizeof set, &set);
            return;
        }
    }
}

bool machine_has_avx2(void)
{
#ifdef __x86_64__
    static _Atomic int known = -1;
    if (UNLIKELY(known < 0)) {
        const char *portable = getenv("FARO_PORTABLE");
        known = !(portable && strcmp(portable, "1") == 0) && __builtin_cpu_supports("avx2") &&
                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
    }
    return known;
#else
    return false;
#endif
}

uint64_t machine_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

uint64_t machine_peak_rss_bytes(void)
{
    /* getrusage() would also count what the process held before exec. */
    uint64_t peak_kib = read_number("/proc/self", "status", "VmHWM:");
    return peak_kib == UNLIMITED ? 0 : peak_kib * KIB;
}
