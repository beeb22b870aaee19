/*
 * Sums up the lines on standard input, so that a benchmark's output can be judged in one pass:
 *
 *     digest [any | line | folded-line | interval | interval-line | partition N | line-partition N]
 *
 * It prints the count of lines, of bytes, a hash that ignores their order, one that depends on it,
 * and how many lines break the named order. `interval` is sort's -k1,1 -k2,2n, with ties in any
 * order; `interval-line` breaks them by the whole line; `partition` goes by XXH3 of column 4, and
 * `line-partition` by that of the line. `folded-line` is sort's -f.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tool.h"

/* Room for two of the longest lines. Reads are smaller, to stay in the cache. */
#define BUFFER_BYTES (16 * MIB)
#define READ_BYTES MIB

typedef int compare_fn(struct bytes a, struct bytes b);

static uint64_t partitions;

/* From 1. Empty if the line has too few. */
static struct bytes column(struct bytes line, unsigned number)
{
    const uint8_t *at = line.data, *end = at + line.size;
    for (;;) {
        const uint8_t *tab = memchr(at, '\t', end - at);
        if (--number == 0)
            return (struct bytes){at, (tab ? tab : end) - at};
        at = tab ? tab + 1 : end;
    }
}

static int compare_any(struct bytes a, struct bytes b)
{
    (void)a, (void)b;
    return 0;
}

static int compare_folded_lines(struct bytes a, struct bytes b)
{
    for (size_t i = 0; i < MIN(a.size, b.size); i++)
        if (toupper(a.data[i]) != toupper(b.data[i]))
            return toupper(a.data[i]) - toupper(b.data[i]);
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return bytes_compare(a, b);
}

static int compare_intervals(struct bytes a, struct bytes b)
{
    int sign = bytes_compare(column(a, 1), column(b, 1));
    if (sign)
        return sign;
    /* Without signs or leading zeroes, the longer number is the larger. */
    struct bytes start_a = column(a, 2), start_b = column(b, 2);
    if (start_a.size != start_b.size)
        return start_a.size < start_b.size ? -1 : 1;
    return bytes_compare(start_a, start_b);
}

static int compare_interval_lines(struct bytes a, struct bytes b)
{
    int sign = compare_intervals(a, b);
    return sign ? sign : bytes_compare(a, b);
}

static uint64_t partition_of(struct bytes line)
{
    struct bytes name = column(line, 4);
    return XXH3_64bits(name.data, name.size) % partitions;
}

static int compare_partitions(struct bytes a, struct bytes b)
{
    return partition_of(a) > partition_of(b);
}

static int compare_line_partitions(struct bytes a, struct bytes b)
{
    return XXH3_64bits(a.data, a.size) % partitions > XXH3_64bits(b.data, b.size) % partitions;
}

static compare_fn *order_named(int argc, char **argv)
{
    if (argc == 1 || (argc == 2 && strcmp(argv[1], "any") == 0))
        return compare_any;
    if (argc == 2 && strcmp(argv[1], "line") == 0)
        return bytes_compare;
    if (argc == 2 && strcmp(argv[1], "folded-line") == 0)
        return compare_folded_lines;
    if (argc == 2 && strcmp(argv[1], "interval") == 0)
        return compare_intervals;
    if (argc == 2 && strcmp(argv[1], "interval-line") == 0)
        return compare_interval_lines;
    partitions = argc == 3 ? number_argument(argv[2]) : 0;
    if (partitions && strcmp(argv[1], "partition") == 0)
        return compare_partitions;
    if (partitions && strcmp(argv[1], "line-partition") == 0)
        return compare_line_partitions;
    errx(2, "usage: digest [any | line | folded-line | interval | interval-line | partition N | "
            "line-partition N]");
}

int main(int argc, char **argv)
{
    static uint8_t buffer[BUFFER_BYTES];
    compare_fn *compare = order_named(argc, argv);
    uint64_t lines = 0, bytes = 0, unordered = 0, ordered = 0, disorder = 0;

    /* The buffer opens with the previous line, then what there is of the next. */
    struct bytes previous = {buffer, 0};
    size_t at = 0, filled = 0, got;
    do {
        got = fread(buffer + filled, 1, MIN(sizeof buffer - filled, READ_BYTES), stdin);
        filled += got;
        for (const uint8_t *end; (end = memchr(buffer + at, '\n', filled - at));) {
            struct bytes line = {buffer + at, end - (buffer + at)};
            uint64_t hash = XXH3_64bits(line.data, line.size);
            unordered += hash;
            ordered = (ordered ^ ordered >> 32 ^ hash) * 0x9e3779b97f4a7c15;
            disorder += lines++ && compare(previous, line) > 0;
            previous = line;
            at += line.size + 1;
        }
        size_t done = previous.data - buffer;
        memmove(buffer, previous.data, filled - done);
        previous.data = buffer;
        at -= done;
        filled -= done;
        bytes += got;
    } while (got);

    if (ferror(stdin))
        err(2, "cannot read");
    if (at != filled || !feof(stdin))
        errx(2, "line %" PRIu64 " is too long, or has no newline", lines + 1);
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", lines, bytes, unordered,
           ordered, disorder);
    return 0;
}
