/*
 * A locale, as GNU sort follows it: its collation, its numbers, its months, and its classes of
 * single bytes. The program's own locale is neither read nor changed.
 */
#ifndef KEY_KEY_LOCALE_H
#define KEY_KEY_LOCALE_H

#include "key/collation.h"

/* The memory that the C library maps, and partly reads, for a locale's collation. */
#define LOCALE_BYTES (3 * MIB)

struct key_locale;

/* A `name` of "env" follows LC_ALL, LC_COLLATE and the like. It is C if they name none we have. */
faro_status key_locale_open(const char *name, struct budget *budget, struct key_locale **locale);
/* Takes NULL too. */
void key_locale_close(struct key_locale *locale);

/* What the environment names for a category, such as "LC_COLLATE". */
const char *locale_in_environment(const char *category);

/* A digest that differs between any two locales that might order differently. */
uint64_t key_locale_digest(const struct key_locale *locale);
/* NULL if text compares as bytes. */
struct collation *key_locale_collation(const struct key_locale *locale);
/* Whether a key with these flags differs from what it would be in the C locale. */
bool key_locale_affects(const struct key_locale *locale, unsigned flags);

/*
 * Applies d, f and i, and for n, g and h spells the number as the C locale would. The result is in
 * buffer->spare, where `text` may be too.
 */
faro_status key_locale_filter(const struct key_locale *locale, unsigned flags,
                              struct key_buffer *buffer, struct bytes *text);
/* The month that `text` starts with, from 1, or 0. */
uint8_t key_locale_month(const struct key_locale *locale, struct bytes text);

#endif
