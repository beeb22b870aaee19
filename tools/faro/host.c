#include "host.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/text.h"

/* `from` up to the first of `stops`, without blanks around it. */
static struct short_text text_until(const char *from, const char *stops)
{
    struct short_text result;
    from += strspn(from, " \t");
    size_t length = strcspn(from, stops);
    while (length && from[length - 1] == ' ')
        length--;
    text_print(result.text, sizeof result.text, "%.*s", (int)length, from);
    return result;
}

/* In the first line of a file that holds `label`, what follows it, up to the first of `stops`. */
static struct short_text read_text(const char *dir, const char *name, const char *label,
                                   const char *stops)
{
    struct short_text result = {""};
    char line[PATH_MAX];
    FILE *file =
        snprintf(line, sizeof line, "%s/%s", dir, name) < PATH_MAX ? fopen(line, "re") : NULL;
    if (!file)
        return result;
    while (!*result.text && fgets(line, sizeof line, file))
        if (strstr(line, label))
            result = text_until(strstr(line, label) + strlen(label), stops);
    fclose(file);
    return result;
}

static unsigned count_numa_nodes(void)
{
    glob_t nodes = {0};
    glob("/sys/devices/system/node/node[0-9]*", GLOB_NOSORT, NULL, &nodes);
    unsigned count = MAX(nodes.gl_pathc, 1);
    globfree(&nodes);
    return count;
}

struct host host_probe(void)
{
    struct utsname system = {0};
    uname(&system);
    return (struct host){
        .processor = read_text("/proc", "cpuinfo", "model name\t:", "\n"),
        .kernel = text_until(system.release, ""),
        .architecture = text_until(system.machine, ""),
        .huge_pages = read_text("/sys/kernel/mm/transparent_hugepage", "enabled", "[", "]"),
        .online_cores = sysconf(_SC_NPROCESSORS_ONLN),
        .numa_nodes = count_numa_nodes(),
        .ram_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
        .locked_bytes = machine_soft_limit(RLIMIT_MEMLOCK),
        .file_size_bytes = machine_soft_limit(RLIMIT_FSIZE),
    };
}

/* A line is "id parent major:minor root mount-point options... - type source options". */
static void find_mount(dev_t device, struct volume *volume)
{
    FILE *file = fopen("/proc/self/mountinfo", "re");
    if (!file)
        return;
    char line[2 * PATH_MAX], wanted[32], number[32];
    snprintf(wanted, sizeof wanted, "%u:%u", major(device), minor(device));
    while (!*volume->file_system.text && fgets(line, sizeof line, file)) {
        int point_at = 0;
        const char *type = strstr(line, " - ");
        if (type && sscanf(line, "%*s %*s %31s %*s %n", number, &point_at) == 1 &&
            strcmp(number, wanted) == 0) {
            volume->mount_point = text_until(line + point_at, " ");
            volume->file_system = text_until(type + strlen(" - "), " ");
        }
    }
    fclose(file);
}

struct volume volume_probe(dev_t device)
{
    struct volume volume = {0};
    find_mount(device, &volume);
    char link[64], dir[PATH_MAX];
    snprintf(link, sizeof link, "/sys/dev/block/%u:%u", major(device), minor(device));
    if (!realpath(link, dir))
        return volume;
    volume.device = text_until(basename(dir), "");
    /* A partition's directory lies in its disk's. */
    if (*read_text(dir, "partition", "", "\n").text)
        basename(dir)[-1] = '\0';
    volume.disk = text_until(basename(dir), "");
    volume.model = read_text(dir, "device/model", "", "\n");
    volume.rotational = *read_text(dir, "queue/rotational", "", "\n").text == '1';
    return volume;
}
