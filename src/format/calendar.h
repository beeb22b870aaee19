/* The Gregorian calendar, extended both ways, and days counted from 1970-01-01. */
#ifndef FORMAT_CALENDAR_H
#define FORMAT_CALENDAR_H

#include <stdint.h>

#define SECONDS_PER_DAY 86400

/* The calendar repeats every 400 years. Years start in March here, so that leap days come last. */
#define DAYS_PER_400_YEARS 146097
#define DAYS_FROM_YEAR_0_TO_1970 719468

struct civil_date {
    int64_t year;
    unsigned month, day; /* from 1 */
};

static inline struct civil_date calendar_date(int64_t days)
{
    days += DAYS_FROM_YEAR_0_TO_1970;
    int64_t cycle = days / DAYS_PER_400_YEARS - (days % DAYS_PER_400_YEARS < 0);
    /* In quarters of a day, a century and a year each have a whole length. */
    unsigned quarters = 4 * (days - cycle * DAYS_PER_400_YEARS) + 3;
    unsigned century = quarters / DAYS_PER_400_YEARS;
    quarters = quarters % DAYS_PER_400_YEARS | 3;
    unsigned year = quarters / 1461, day = quarters % 1461 / 4;
    /* Any five months in a row have 153 days. */
    unsigned month = (5 * day + 2) / 153;
    return (struct civil_date){cycle * 400 + century * 100 + year + (month >= 10),
                               (month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1};
}

/* The inverse. A day beyond the end of its month runs on into the next. */
static inline int64_t calendar_days(struct civil_date date)
{
    int64_t year = date.year - (date.month <= 2);
    int64_t cycle = year / 400 - (year % 400 < 0);
    unsigned years = year - cycle * 400, month = (date.month + 9) % 12;
    unsigned day = years * 365 + years / 4 - years / 100 + (153 * month + 2) / 5 + date.day - 1;
    return cycle * DAYS_PER_400_YEARS + day - DAYS_FROM_YEAR_0_TO_1970;
}

/* 0 for a Monday. */
static inline unsigned calendar_weekday(int64_t days)
{
    return (days % 7 + 10) % 7;
}

#endif
