#include "sink/shard_names.h"

#include <stdio.h>

int shard_digits(uint32_t last)
{
    return MAX(snprintf(NULL, 0, "%u", last), PART_DIGITS_MIN);
}

void shard_name_first(const struct sink_options *options, uint32_t group, const char *suffix,
                      char path[PATH_MAX])
{
    const struct partitioning *partitioning = &options->schema.partitioning;
    if (options->split_count)
        snprintf(path, PATH_MAX, "%s/" PART_NAME_FORMAT, options->splits[group].name, 0, suffix);
    else if (partitioning->partitioner == PARTITIONER_CUSTOM)
        snprintf(path, PATH_MAX, PART_NAME_FORMAT, 0, suffix);
    else
        snprintf(path, PATH_MAX, "part-%0*u-00000%s", shard_digits(partitioning->count - 1), group,
                 suffix);
}

static size_t number_start(const char *path, const char *suffix)
{
    return (const char *)memrchr(path, '-', strlen(path) - strlen(suffix)) + 1 - path;
}

uint32_t shard_name_number(const char *path, const char *suffix)
{
    /* Not strtoul(), as the suffix may begin with a digit. */
    uint32_t number = 0;
    for (size_t at = number_start(path, suffix), end = strlen(path) - strlen(suffix); at < end;
         at++)
        number = 10 * number + (path[at] - '0');
    return number;
}

void shard_name_renumber(char path[PATH_MAX], const char *suffix, uint32_t number, int digits)
{
    size_t at = number_start(path, suffix);
    snprintf(path + at, PATH_MAX - at, "%0*u%s", digits, number, suffix);
}
