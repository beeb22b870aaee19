/*
 * The weights that strxfrm() gives a text, and the one way in which strcoll() departs from them.
 *
 * A run of *backward* characters, such as digits and punctuation, has its accent weights compared
 * from its end. glibc's strcoll() overlooks some of them, and its strxfrm() does not. So the two
 * disagree on "1-a" against "1--a". GNU sort calls strcoll().
 */
#ifndef KEY_WEIGHTS_H
#define KEY_WEIGHTS_H

#include <locale.h>

#include "base/utf8.h"

enum level {
    LEVEL_LETTERS,
    LEVEL_ACCENTS,
    LEVEL_CASE,
    LEVEL_REST,
    LEVELS,
};

#define LEVEL_END 1
#define PROBE_BYTES 256

void weights_split(struct bytes weights, struct bytes levels[LEVELS]);
/* The levels of a few characters. They are empty if they do not fit. */
void weights_probe(locale_t locale, const char *text,
                   uint8_t weights[static PROBE_BYTES + SLACK_BYTES], struct bytes levels[LEVELS]);

enum direction {
    DIRECTION_UNKNOWN,
    FORWARD,
    FORWARD_WEIGHTLESS, /* it has no accent weight, like a Chinese character */
    BACKWARD,
    NO_CHARACTER, /* the locale lacks it, so each of its bytes is a backward character */
};

/* Starts as zeroes. It may be shared between threads. */
struct accent_rule {
    locale_t locale;
    bool is_utf8;
    bool overlooks;                      /* if not, every character counts as FORWARD */
    _Atomic uint8_t directions[1 << 16]; /* by code point; each is found when it is first met */
};

void accent_rule_init(struct accent_rule *rule, locale_t locale);
enum direction accent_rule_of_ascii(struct accent_rule *rule, uint8_t byte);
/*
 * Whether strcoll() overlooks any of `text`. If so, `out` gets a string of the same size, in which
 * strxfrm() finds the accent weights that strcoll() does in `text`.
 */
bool accent_rule_hide(struct accent_rule *rule, struct bytes text, uint8_t *out);

#endif
