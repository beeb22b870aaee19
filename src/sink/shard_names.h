/* The names of plain files. Each ends with a dash, a number and the suffix. */
#ifndef SINK_SHARD_NAMES_H
#define SINK_SHARD_NAMES_H

#include <limits.h>

#include "sink/sink.h"

#define PART_NAME_FORMAT "part-%05u%s"
#define PART_DIGITS_MIN 5

/* How many digits numbers up to `last` are written with, so that their names sort in order. */
int shard_digits(uint32_t last);
/* The first shard of a partition or split, or of the whole result. */
void shard_name_first(const struct sink_options *options, uint32_t group, const char *suffix,
                      char path[PATH_MAX]);

uint32_t shard_name_number(const char *path, const char *suffix);
void shard_name_renumber(char path[PATH_MAX], const char *suffix, uint32_t number, int digits);

#endif
