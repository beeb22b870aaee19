/*
 * Reads points in time, in ISO 8601 or by a format of strptime(). It does not call strptime(),
 * which follows the program's locale and time zone, takes February 30, and has no fractions.
 */
#ifndef KEY_DATE_TIME_H
#define KEY_DATE_TIME_H

#include "base/status.h"

struct instant {
    int64_t seconds;       /* since 1970 in UTC, rounded down */
    struct bytes fraction; /* the digits after the point, in the text; the last is no 0 */
};

/* Refuses a format with a conversion that date_time_read() does not know, or with none. */
faro_status date_format_check(const char *format);

/* Whether all of `text` is a time that exists. A `format` of NULL is ISO 8601. */
bool date_time_read(struct bytes text, const char *format, struct instant *instant);

/* The most that instant_spell() writes besides the fraction. */
#define INSTANT_EXTRA_BYTES 24

/* Writes the seconds as a decimal number. Returns the end. */
uint8_t *instant_spell(const struct instant *instant, uint8_t *out);

#endif
