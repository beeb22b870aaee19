#include "key/weights.h"

#include <ctype.h>
#include <langinfo.h>
#include <stdatomic.h>
#include <stdio.h>

/* A backward character without an accent weight. */
#define CONTROL "\x01"

void weights_split(struct bytes weights, struct bytes levels[LEVELS])
{
    for (enum level level = 0; level < LEVEL_REST; level++) {
        const uint8_t *end = memchr(weights.data, LEVEL_END, weights.size);
        levels[level] = take_front(&weights, end ? (size_t)(end - weights.data) : weights.size);
        take_front(&weights, 1);
    }
    levels[LEVEL_REST] = weights;
}

void weights_probe(locale_t locale, const char *text,
                   uint8_t weights[static PROBE_BYTES + SLACK_BYTES], struct bytes levels[LEVELS])
{
    size_t size = strxfrm_l((char *)weights, text, PROBE_BYTES, locale);
    weights_split((struct bytes){weights, size < PROBE_BYTES ? size : 0}, levels);
}

/* Whether strcoll() overlooks the 1 in a run of two before `letter`. */
static bool overlooks_before(locale_t locale, const char *letter)
{
    char texts[2][8], weights[2][PROBE_BYTES];
    snprintf(texts[0], sizeof *texts, "1" CONTROL "%s", letter);
    snprintf(texts[1], sizeof *texts, "1" CONTROL CONTROL "%s", letter);
    for (int i = 0; i < 2; i++)
        if (strxfrm_l(weights[i], texts[i], PROBE_BYTES, locale) >= PROBE_BYTES)
            return false;
    return strcoll_l(texts[0], texts[1], locale) < 0 && strcmp(weights[0], weights[1]) >= 0;
}

void accent_rule_init(struct accent_rule *rule, locale_t locale)
{
    rule->locale = locale;
    rule->is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    /* In Canadian French, Latin letters are backward too, so a Cyrillic one is tried. */
    rule->overlooks =
        overlooks_before(locale, "a") || (rule->is_utf8 && overlooks_before(locale, "\u0436"));
}

/* Sees whether two accents on either side of `character` change places. */
static enum direction probe_direction(locale_t locale, struct bytes character)
{
    static const char invalid[] = "\xff\xff\xff\xff", first[] = "\u0310", last[] = "1\u0311";
    uint8_t weights[3][PROBE_BYTES + SLACK_BYTES];
    struct bytes alone[LEVELS], around[LEVELS], accent[LEVELS];
    char text[16] = "";
    memcpy(text, character.data, character.size);
    if (character.size > 1 && !strcoll_l(text, &invalid[4 - character.size], locale))
        return NO_CHARACTER;
    weights_probe(locale, text, weights[0], alone);
    memcpy(mempcpy(stpcpy(text, first), character.data, character.size), last, sizeof last);
    weights_probe(locale, text, weights[1], around);
    weights_probe(locale, first, weights[2], accent);
    if (!bytes_start_with(around[LEVEL_ACCENTS], accent[LEVEL_ACCENTS]))
        return BACKWARD;
    return alone[LEVEL_ACCENTS].size ? FORWARD : FORWARD_WEIGHTLESS;
}

/* Of the character that `text` starts with. Sets its size. Never gives NO_CHARACTER. */
static enum direction direction_of(struct accent_rule *rule, struct bytes text, unsigned *size)
{
    *size = 1;
    if (!rule->is_utf8)
        return isalpha_l(*text.data, rule->locale) ? FORWARD : BACKWARD;
    unsigned length = utf8_size(*text.data), point = *text.data & (0xff >> length);
    if (*text.data >= 0x80 && (*text.data < 0xc2 || length > text.size))
        return BACKWARD;
    for (unsigned i = 1; i < length; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return BACKWARD;
        point = point << 6 | (text.data[i] & 0x3f);
    }
    /* Relaxed, as every thread finds the same. */
    bool is_cached = length < 3 || (length == 3 && point >= 0x800);
    enum direction direction =
        is_cached ? atomic_load_explicit(&rule->directions[point], memory_order_relaxed) : 0;
    if (direction == DIRECTION_UNKNOWN) {
        direction = probe_direction(rule->locale, (struct bytes){text.data, length});
        if (is_cached)
            atomic_store_explicit(&rule->directions[point], direction, memory_order_relaxed);
    }
    if (direction == NO_CHARACTER)
        return BACKWARD;
    *size = length;
    return direction;
}

enum direction accent_rule_of_ascii(struct accent_rule *rule, uint8_t byte)
{
    unsigned size;
    return rule->overlooks ? direction_of(rule, (struct bytes){&byte, 1}, &size) : FORWARD;
}

/* In `run`, which is `length` characters, hides up to `count` of those before the last. */
static bool hide_in_run(struct accent_rule *rule, struct bytes run, size_t length, size_t count,
                        uint8_t *out)
{
    if (length < 2 || !count)
        return false;
    for (unsigned size; --length; out += size) {
        direction_of(rule, run, &size);
        take_front(&run, size);
        if (length <= count)
            memset(out, *CONTROL, size);
    }
    return true;
}

/*
 * Going back from a run's last character, strcoll() skips one if the text goes on after the run,
 * and one for each weightless character just before the run, unless that ended another run.
 */
bool accent_rule_hide(struct accent_rule *rule, struct bytes text, uint8_t *out)
{
    if (!rule->overlooks)
        return false;
    *(uint8_t *)mempcpy(out, text.data, text.size) = 0;
    size_t start = 0, length = 0, weightless = 0;
    bool hides = false;
    for (size_t at = 0;;) {
        unsigned size = 0;
        bool goes_on = at < text.size;
        enum direction direction =
            goes_on ? direction_of(rule, (struct bytes){text.data + at, text.size - at}, &size)
                    : FORWARD;
        if (direction != BACKWARD) {
            hides |= hide_in_run(rule, (struct bytes){text.data + start, at - start}, length,
                                 weightless + goes_on, out + start);
            weightless = direction == FORWARD_WEIGHTLESS && !length ? weightless + 1 : 0;
            start = at + size;
        }
        length = direction == BACKWARD ? length + 1 : 0;
        at += size;
        if (!goes_on)
            return hides;
    }
}
