/*
 * A packed text is its stretches between NULs, each followed by one of enum stretch_end. An empty
 * stretch is a 0. Any other is its four levels:
 *
 *     pack_weights(letters) LEVEL_END pack_runs(accents) pack_runs(case) pack_weights(rest)
 */
#include "key/collation.h"

#include <stdlib.h>

#include "key/collate.h"
#include "key/weights.h"

#define LOWEST_WEIGHT 2
#define FIRST_CODE 2
#define LONG_RUN 126

enum stretch_end {
    END_OF_TEXT,
    END_AT_NUL,
};

/* The characters that may be in the table. With a code each, and one between, they fit a byte. */
#define FIRST_TABLED ((uint8_t)'\t')
#define LAST_TABLED ((uint8_t)'~')

/* The weights that have a code of their own, in order, each as take_weight() gives it. */
struct dictionary {
    unsigned count;
    uint64_t weights[LAST_TABLED - FIRST_TABLED + 1];
};

struct tabled_byte {
    uint8_t letter; /* its code in the first level, or 0 if it has weight in the last alone */
    uint8_t case_weight;
    uint8_t rest; /* its code in the last level */
    uint8_t marks;
};

enum {
    MARK_UNTABLED = 1 << 0,
    MARK_CASED = 1 << 1, /* its case weight is not the lowest */
    MARK_BACKWARD = 1 << 2,
};

struct collation {
    locale_t locale;
    struct dictionary letters, rest;
    struct tabled_byte table[256];
    struct accent_rule accents;
};

/*
 * The next weight, in the high bytes of a number. glibc writes weights as if in UTF-8, and puts a 1
 * before those of the last level. Any other bytes still keep their order, and pack less well.
 */
static ALWAYS_INLINE uint64_t take_weight(struct bytes *level, unsigned *size)
{
    bool has_position = *level->data == 1;
    *size = MIN(has_position + utf8_size(level->data[has_position]), level->size);
    uint64_t weight = load_be64(level->data) & ~(UINT64_MAX >> 8 * *size);
    take_front(level, *size);
    return weight;
}

/* How many of the dictionary's weights are lower. */
static ALWAYS_INLINE unsigned place_of(const struct dictionary *dictionary, uint64_t weight)
{
    unsigned place = 0;
    for (unsigned step = 64; step; step /= 2)
        if (place + step <= dictionary->count)
            place += dictionary->weights[place + step - 1] < weight ? step : 0;
    return place;
}

/* An odd code for a weight in the dictionary. Any other follows the even code for its gap. */
static uint8_t *pack_weights(const struct dictionary *dictionary, struct bytes level, uint8_t *out)
{
    while (level.size) {
        unsigned size;
        uint64_t weight = take_weight(&level, &size);
        unsigned place = place_of(dictionary, weight);
        bool is_known = place < dictionary->count && dictionary->weights[place] == weight;
        *out++ = FIRST_CODE + 2 * place + is_known;
        store_be64(out, weight);
        out += is_known ? 0 : size;
    }
    return out;
}

/* At a level's end, a longer run is the greater. Before a higher weight, it is the lesser. */
static ALWAYS_INLINE uint8_t *pack_run(size_t length, bool ends_level, uint8_t *out)
{
    for (; length >= LONG_RUN; length -= LONG_RUN)
        *out++ = LONG_RUN;
    *out++ = ends_level ? length : 2 * LONG_RUN - length;
    return out;
}

static uint8_t *pack_runs(struct bytes level, uint8_t *out)
{
    size_t start = 0;
    for (size_t at = 0; at < level.size; at++)
        if (level.data[at] != LOWEST_WEIGHT) {
            out = pack_run(at - start, false, out);
            *out++ = level.data[at];
            start = at + 1;
        }
    return pack_run(level.size - start, true, out);
}

static size_t packed_bound(const struct bytes levels[LEVELS])
{
    return 2 * (levels[0].size + levels[1].size + levels[2].size + levels[3].size) + LEVELS;
}

static uint8_t *pack_levels(const struct collation *collation, const struct bytes levels[LEVELS],
                            uint8_t *out)
{
    out = pack_weights(&collation->letters, levels[LEVEL_LETTERS], out);
    *out++ = LEVEL_END;
    out = pack_runs(levels[LEVEL_CASE], pack_runs(levels[LEVEL_ACCENTS], out));
    return pack_weights(&collation->rest, levels[LEVEL_REST], out);
}

/* Transforms the string at offset `from` of the scratch to offset *at, which moves past it. */
static faro_status transform(const struct collation *collation, struct key_buffer *buffer,
                             size_t from, size_t *at)
{
    for (size_t size = 0;;) {
        TRY(region_grow(&buffer->scratch, buffer->budget, *at + size + 1));
        char *scratch = (char *)buffer->scratch.data;
        size_t room = buffer->scratch.size - *at;
        size = strxfrm_l(scratch + *at, scratch + from, room, collation->locale);
        if (size < room) {
            *at += size;
            return FARO_OK;
        }
    }
}

/* For a text that has no NUL and is not empty. */
static faro_status add_by_library(struct collation *collation, struct bytes text,
                                  struct key_buffer *buffer)
{
    size_t edited = text.size + 1, start = 2 * edited, end = start;
    TRY(region_grow(&buffer->scratch, buffer->budget, start));
    *(uint8_t *)mempcpy(buffer->scratch.data, text.data, text.size) = 0;
    bool differs = accent_rule_hide(&collation->accents, text, buffer->scratch.data + edited);
    TRY(transform(collation, buffer, 0, &end));
    size_t edited_end = end;
    if (differs)
        TRY(transform(collation, buffer, edited, &edited_end));

    struct bytes levels[LEVELS], edited_levels[LEVELS];
    weights_split((struct bytes){buffer->scratch.data + start, end - start}, levels);
    if (differs) {
        weights_split((struct bytes){buffer->scratch.data + end, edited_end - end}, edited_levels);
        levels[LEVEL_ACCENTS] = edited_levels[LEVEL_ACCENTS];
    }
    uint8_t *out;
    TRY(key_buffer_room(buffer, packed_bound(levels), &out));
    return key_buffer_end_at(buffer, pack_levels(collation, levels, out));
}

/* How many accent weights accent_rule_hide() would hide. */
static size_t count_overlooked(const struct tabled_byte *table, struct bytes text)
{
    size_t count = 0;
    for (const uint8_t *at = text.data; at + 2 < text.data + text.size; at++)
        count += table[at[0]].letter &&
                 table[at[0]].marks & table[at[1]].marks & ~table[at[2]].marks & MARK_BACKWARD;
    return count;
}

static uint8_t *pack_tabled_case(const struct tabled_byte *table, struct bytes text, uint8_t *out)
{
    size_t run = 0;
    for (size_t at = 0; at < text.size; at++) {
        struct tabled_byte entry = table[text.data[at]];
        run += entry.letter != 0;
        if (entry.marks & MARK_CASED) {
            out = pack_run(run - 1, false, out);
            *out++ = entry.case_weight;
            run = 0;
        }
    }
    return pack_run(run, true, out);
}

static size_t tabled_bound(size_t size)
{
    return 4 * size + size / LONG_RUN + LEVELS;
}

/* What add_by_library() would write, or NULL if the text has a byte that is not in the table. */
static uint8_t *pack_by_table(const struct tabled_byte *table, struct bytes text, uint8_t *out)
{
    size_t letters = 0;
    unsigned marks = 0, letters_marks = 0;
    for (size_t at = 0; at < text.size; at++) {
        struct tabled_byte entry = table[text.data[at]];
        out[letters] = entry.letter;
        letters += entry.letter != 0;
        marks |= entry.marks;
        letters_marks |= entry.letter ? entry.marks : 0;
    }
    if (marks & MARK_UNTABLED)
        return NULL;
    out += letters;
    *out++ = LEVEL_END;
    size_t overlooked = letters_marks & MARK_BACKWARD ? count_overlooked(table, text) : 0;
    out = pack_run(letters - overlooked, true, out);
    out = marks & MARK_CASED ? pack_tabled_case(table, text, out) : pack_run(letters, true, out);
    for (size_t at = 0; at < text.size; at++)
        out[at] = table[text.data[at]].rest;
    return out + text.size;
}

static faro_status add_stretches(struct collation *collation, struct bytes text,
                                 struct key_buffer *buffer)
{
    for (const uint8_t *nul = text.data; nul; take_front(&text, 1)) {
        nul = memchr(text.data, 0, text.size);
        struct bytes stretch = take_front(&text, nul ? (size_t)(nul - text.data) : text.size);
        TRY(stretch.size ? add_by_library(collation, stretch, buffer) : key_buffer_put(buffer, 0));
        TRY(key_buffer_put(buffer, nul ? END_AT_NUL : END_OF_TEXT));
    }
    return FARO_OK;
}

faro_status collation_add(struct collation *collation, struct bytes text, bool breaks_ties,
                          struct key_buffer *buffer)
{
    uint8_t *out;
    TRY(key_buffer_room(buffer, tabled_bound(text.size) + 2, &out));
    if (!text.size || !(out = pack_by_table(collation->table, text, out))) {
        TRY(add_stretches(collation, text, buffer));
        return breaks_ties ? key_buffer_put(buffer, 1) ?: collate_text(text, buffer) : FARO_OK;
    }
    /* Different texts from the table never tie, so the text itself need not follow. */
    out[0] = END_OF_TEXT;
    out[1] = 0;
    return key_buffer_end_at(buffer, out + 1 + breaks_ties);
}

/* Adds a level's weight if it has just one, and says whether that is new. */
static bool learn_weight(struct dictionary *dictionary, struct bytes level)
{
    unsigned size;
    uint64_t weight = level.size ? take_weight(&level, &size) : 0;
    unsigned place = place_of(dictionary, weight);
    uint64_t *at = dictionary->weights + place;
    if (!weight || level.size || (place < dictionary->count && *at == weight))
        return false;
    memmove(at + 1, at, (dictionary->count++ - place) * sizeof *at);
    *at = weight;
    return true;
}

static uint8_t code_of(const struct dictionary *dictionary, struct bytes level)
{
    uint8_t packed[2 * PROBE_BYTES + SLACK_BYTES];
    return pack_weights(dictionary, level, packed) == packed ? 0 : *packed;
}

static void fill_table(struct collation *collation)
{
    uint8_t weights[PROBE_BYTES + SLACK_BYTES] = {0};
    struct bytes levels[LEVELS];
    for (unsigned byte = 0; byte < COUNT_OF(collation->table); byte++)
        collation->table[byte].marks = MARK_UNTABLED;
    for (uint8_t byte = FIRST_TABLED; byte <= LAST_TABLED; byte++) {
        weights_probe(collation->locale, (char[]){byte, 0}, weights, levels);
        learn_weight(&collation->letters, levels[LEVEL_LETTERS]);
        if (learn_weight(&collation->rest, levels[LEVEL_REST]))
            collation->table[byte].marks = 0;
    }
    for (uint8_t byte = FIRST_TABLED; byte <= LAST_TABLED; byte++) {
        struct tabled_byte *entry = &collation->table[byte];
        weights_probe(collation->locale, (char[]){byte, 0}, weights, levels);
        entry->letter = code_of(&collation->letters, levels[LEVEL_LETTERS]);
        entry->rest = code_of(&collation->rest, levels[LEVEL_REST]);
        entry->case_weight = levels[LEVEL_CASE].size ? *levels[LEVEL_CASE].data : LOWEST_WEIGHT;
        if (entry->letter && entry->case_weight != LOWEST_WEIGHT)
            entry->marks |= MARK_CASED;
        enum direction direction = accent_rule_of_ascii(&collation->accents, byte);
        if (direction != FORWARD)
            entry->marks |= direction == BACKWARD ? MARK_BACKWARD : MARK_UNTABLED;
    }
}

/* Takes a text's first byte out of the table, unless the table packs it as the library does. */
static faro_status check_table(struct collation *collation, struct bytes text,
                               struct key_buffer *buffer)
{
    uint8_t packed[16], *end = pack_by_table(collation->table, text, packed);
    if (!end)
        return FARO_OK;
    buffer->used = 0;
    TRY(add_by_library(collation, text, buffer));
    if (!bytes_equal((struct bytes){packed, end - packed},
                     (struct bytes){buffer->keys.data, buffer->used}))
        collation->table[*text.data].marks |= MARK_UNTABLED;
    return FARO_OK;
}

/* Each byte alone, and then each pair, which finds those that make one letter, as "ch" may. */
static faro_status check_whole_table(struct collation *collation, struct key_buffer *buffer)
{
    uint8_t text[2 + SLACK_BYTES] = {0};
    for (text[0] = FIRST_TABLED; text[0] <= LAST_TABLED; text[0]++)
        TRY(check_table(collation, (struct bytes){text, 1}, buffer));
    for (text[0] = FIRST_TABLED; text[0] <= LAST_TABLED; text[0]++)
        for (text[1] = FIRST_TABLED; text[1] <= LAST_TABLED; text[1]++)
            TRY(check_table(collation, (struct bytes){text, 2}, buffer));
    return FARO_OK;
}

static bool collates_as_bytes(locale_t locale)
{
    static const char sample[] = "aB 1\xc3\xa9";
    char weights[sizeof sample];
    return strxfrm_l(weights, sample, sizeof weights, locale) == strlen(sample) &&
           strcmp(weights, sample) == 0;
}

faro_status collation_open(locale_t locale, struct budget *budget, struct collation **opened)
{
    *opened = NULL;
    if (collates_as_bytes(locale))
        return FARO_OK;
    struct collation *collation = *opened = calloc(1, sizeof *collation);
    if (!collation)
        return fail_memory();
    collation->locale = locale;
    accent_rule_init(&collation->accents, locale);
    fill_table(collation);
    struct key_buffer buffer = {.budget = budget};
    faro_status status = check_whole_table(collation, &buffer);
    key_buffer_free(&buffer);
    return status;
}

void collation_close(struct collation *collation)
{
    free(collation);
}
