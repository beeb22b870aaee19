/* The sample need not be valid: a member's name is just a string that a colon follows. */
#include "format/json_hint.h"

#include <stdio.h>

#include "format/ascii.h"

#define DEPTH_MAX 8
#define PATH_BYTES sizeof(struct short_text)

/* How many bytes must be added, dropped or changed, letter case aside. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[PATH_BYTES], size = strnlen(b, PATH_BYTES - 1);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t changed = diagonal + (to_upper(*a) != to_upper(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[size];
}

static const char *last_step(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* The right name at the wrong depth counts as one edit. */
static size_t path_distance(const char *a, const char *b)
{
    size_t whole = edit_distance(a, b), last = edit_distance(last_step(a), last_step(b)) + 1;
    return MIN(whole, last);
}

/* The inside of the string that opens at *at, which moves to its closing quote. */
static struct bytes take_string(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at + 1, *stop = start;
    while (stop < end && *stop != '"' && *stop != '\n')
        stop += *stop == '\\' && stop + 1 < end ? 2 : 1;
    *at = MIN(stop, end - 1);
    return (struct bytes){start, stop - start};
}

/* Replaces what follows the path's first `kept` bytes by a member's name. */
static void set_step(struct short_text *path, size_t kept, struct bytes name)
{
    const char *quote = "";
    for (size_t i = 0; i < name.size; i++)
        quote = strchr(".,:[", name.data[i]) ? "\"" : quote;
    snprintf(path->text + kept, PATH_BYTES - kept, "%s%s%.*s%s", kept ? "." : "", quote,
             (int)name.size, name.data, quote);
}

struct short_text json_similar_path(struct bytes sample, const char *path)
{
    struct short_text best = {""}, current = {""};
    size_t least = MIN(strlen(path) / 2, 3) + 1, depth = 0, prefix_sizes[DEPTH_MAX] = {0};
    struct bytes name = {sample.data, 0};
    for (const uint8_t *at = sample.data, *end = at + sample.size; at < end; at++) {
        if (*at == '"') {
            name = take_string(&at, end);
        } else if (*at == '\n') {
            depth = 0;
            current.text[0] = '\0';
        } else if (*at == '{' || *at == '[') {
            /* A path through an array needs an index, so members there are not offered. */
            depth += *at == '[' ? DEPTH_MAX : 1;
            if (depth < DEPTH_MAX)
                prefix_sizes[depth] = strlen(current.text);
        } else if (*at == '}' || *at == ']') {
            depth -= MIN(depth, *at == ']' ? DEPTH_MAX : 1);
        } else if (*at == ':' && depth < DEPTH_MAX) {
            set_step(&current, prefix_sizes[depth], name);
            size_t distance = path_distance(path, current.text);
            if (distance < least && strcmp(path, current.text) != 0) {
                least = distance;
                best = current;
            }
        }
    }
    return best;
}
