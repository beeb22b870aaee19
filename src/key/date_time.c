#include "key/date_time.h"

#include <limits.h>

#include "format/ascii.h"
#include "format/calendar.h"

/* The flags of strftime(), which change nothing when reading. */
#define MODIFIERS "-_0^#:EO"
#define CONVERSIONS "%aAbBcdDefFhHIjklmMnpPrRsStTuwxXyYzZ"

#define YEAR_UNSTATED UINT_MAX

enum half_day {
    HALF_UNSTATED,
    HALF_AM,
    HALF_PM,
};

/* The text that is left, and what has been read of the rest. */
struct time_parser {
    const uint8_t *at, *end;
    unsigned year, month, day, hour, minute, second;
    unsigned day_of_year, week, weekday; /* from 1, or 0 if the date is not given so */
    bool twelve_hours;
    enum half_day half;
    int zone_seconds;
    bool is_epoch; /* all is in `instant` */
    struct instant instant;
};

static inline bool take(struct time_parser *parser, uint8_t byte)
{
    bool found = parser->at < parser->end && *parser->at == byte;
    parser->at += found;
    return found;
}

static inline bool at_digit(const struct time_parser *parser)
{
    return parser->at < parser->end && is_digit(*parser->at);
}

static size_t digits_ahead(const struct time_parser *parser)
{
    return take_digits(&(const uint8_t *){parser->at}, parser->end).size;
}

static void skip_blanks(struct time_parser *parser)
{
    while (parser->at < parser->end && is_blank(*parser->at))
        parser->at++;
}

/* From `fewest` to `most` digits. */
static inline bool take_number(struct time_parser *parser, unsigned fewest, unsigned most,
                               unsigned *number)
{
    unsigned count = 0, value = 0;
    for (; count < most && at_digit(parser); count++)
        value = value * 10 + (*parser->at++ - '0');
    *number = value;
    return count >= fewest;
}

/* The first `size` letters of `word`, in any case. */
static bool take_word(struct time_parser *parser, const char *word, size_t size)
{
    if ((size_t)(parser->end - parser->at) < size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (to_upper(parser->at[i]) != (uint8_t)word[i])
            return false;
    parser->at += size;
    return true;
}

/* A whole name or its first three letters. Sets *number to its place, from 1. */
static bool take_name(struct time_parser *parser, const char *const *names, unsigned *number)
{
    for (*number = 1; *names; ++*number, names++)
        if (take_word(parser, *names, 3)) {
            take_word(parser, *names + 3, strlen(*names + 3));
            return true;
        }
    return false;
}

static bool take_fraction(struct time_parser *parser)
{
    parser->instant.fraction = take_digits(&parser->at, parser->end);
    return parser->instant.fraction.size;
}

static bool take_any_fraction(struct time_parser *parser)
{
    return !(take(parser, '.') || take(parser, ',')) || take_fraction(parser);
}

/* Z, UTC or GMT; an offset such as +01, -0330 or +05:30; or both. */
static bool take_zone(struct time_parser *parser)
{
    skip_blanks(parser);
    if (take_word(parser, "Z", 1))
        return true;
    bool is_named = take_word(parser, "UTC", 3) || take_word(parser, "GMT", 3);
    int sign = take(parser, '+') ? 1 : take(parser, '-') ? -1 : 0;
    unsigned hours, minutes = 0, seconds = 0;
    if (!sign)
        return is_named;
    if (!take_number(parser, 2, 2, &hours) ||
        ((take(parser, ':') || at_digit(parser)) && !take_number(parser, 2, 2, &minutes)) ||
        (take(parser, ':') && !take_number(parser, 2, 2, &seconds)))
        return false;
    parser->zone_seconds = sign * (int)((hours * 60 + minutes) * 60 + seconds);
    return hours < 24 && minutes < 60 && seconds < 60;
}

/* 2024, 2024-02, 2024-02-29, 2024-060 or 2024-W09-4, or one of the last three without hyphens. */
static bool take_iso_date(struct time_parser *parser)
{
    if (!take_number(parser, 4, 4, &parser->year))
        return false;
    if (parser->at == parser->end)
        return true;
    bool has_hyphens = take(parser, '-');
    if (take(parser, 'W')) {
        parser->weekday = 1;
        return take_number(parser, 2, 2, &parser->week) && parser->week &&
               (parser->at == parser->end ||
                (take(parser, '-') == has_hyphens && take_number(parser, 1, 1, &parser->weekday)));
    }
    if (digits_ahead(parser) == 3)
        return take_number(parser, 3, 3, &parser->day_of_year) && parser->day_of_year;
    return take_number(parser, 2, 2, &parser->month) &&
           ((has_hyphens && parser->at == parser->end) ||
            (take(parser, '-') == has_hyphens && take_number(parser, 2, 2, &parser->day)));
}

/* 23, 23:59, 23:59:59 or 23:59:59.9, with or without the colons. */
static bool take_iso_time(struct time_parser *parser)
{
    if (!take_number(parser, 2, 2, &parser->hour))
        return false;
    if (!take(parser, ':') && !at_digit(parser))
        return true;
    if (!take_number(parser, 2, 2, &parser->minute))
        return false;
    if (!take(parser, ':') && !at_digit(parser))
        return true;
    return take_number(parser, 2, 2, &parser->second) && take_any_fraction(parser);
}

static bool take_iso(struct time_parser *parser)
{
    if (!take_iso_date(parser))
        return false;
    bool has_time = take(parser, 'T') || take(parser, ' ') || take(parser, 't');
    if (has_time && !take_iso_time(parser))
        return false;
    return parser->at == parser->end || take_zone(parser);
}

/* `next` is the format's next byte. If that is a point or a comma, it is not the fraction's. */
static bool take_fraction_before(struct time_parser *parser, char next)
{
    if (parser->end - parser->at < 2 || *parser->at == (uint8_t)next || !is_digit(parser->at[1]))
        return true;
    return take_any_fraction(parser);
}

static bool take_epoch(struct time_parser *parser, char next)
{
    parser->is_epoch = true;
    bool negative = take(parser, '-');
    struct bytes digits = take_digits(&parser->at, parser->end);
    if (!digits.size || digits.size > 18)
        return false;
    parser->instant.seconds = (negative ? -1 : 1) * (int64_t)value_of_digits(digits);
    /* A negative time may have no fraction, because -1.25 would have to be stored as -2 and .75. */
    return negative ? next != '.' && next != ',' : take_fraction_before(parser, next);
}

static bool take_conversion(struct time_parser *parser, char conversion, char next)
{
    static const char *const months[] = {"JANUARY",  "FEBRUARY", "MARCH",  "APRIL",     "MAY",
                                         "JUNE",     "JULY",     "AUGUST", "SEPTEMBER", "OCTOBER",
                                         "NOVEMBER", "DECEMBER", NULL};
    static const char *const weekdays[] = {"MONDAY", "TUESDAY",  "WEDNESDAY", "THURSDAY",
                                           "FRIDAY", "SATURDAY", "SUNDAY",    NULL};
    unsigned number;
    skip_blanks(parser);
    switch (conversion) {
    case 'Y': /* four digits, so that 1/2/24 is refused */
        return take_number(parser, 4, 4, &parser->year);
    case 'y':
        if (!take_number(parser, 2, 2, &number))
            return false;
        parser->year = number + (number < 69 ? 2000 : 1900);
        return true;
    case 'm':
        return take_number(parser, 1, 2, &parser->month);
    case 'b':
    case 'B':
    case 'h':
        return take_name(parser, months, &parser->month);
    case 'd':
    case 'e':
        return take_number(parser, 1, 2, &parser->day);
    case 'j':
        return take_number(parser, 1, 3, &parser->day_of_year) && parser->day_of_year;
    case 'a':
    case 'A':
        return take_name(parser, weekdays, &number);
    case 'u':
    case 'w':
        return take_number(parser, 1, 1, &number) && number <= 7;
    case 'I':
    case 'l':
        parser->twelve_hours = true;
        return take_number(parser, 1, 2, &parser->hour) && parser->hour - 1 < 12;
    case 'H':
    case 'k':
        return take_number(parser, 1, 2, &parser->hour);
    case 'p':
    case 'P':
        parser->half = take_word(parser, "AM", 2) ? HALF_AM : HALF_PM;
        return parser->half == HALF_AM || take_word(parser, "PM", 2);
    case 'M':
        return take_number(parser, 1, 2, &parser->minute);
    case 'S':
        return take_number(parser, 1, 2, &parser->second) && take_fraction_before(parser, next);
    case 'f':
        return take_fraction(parser);
    case 's':
        return take_epoch(parser, next);
    case 'z':
    case 'Z':
        return take_zone(parser);
    case '%':
        return take(parser, '%');
    default: /* %n and %t are blanks */
        return true;
    }
}

/* What a conversion is short for, or NULL. */
static const char *expansion_of(char conversion)
{
    static const char *const expansions[128] = {
        ['c'] = "%a %b %e %T %Y", ['D'] = "%m/%d/%y", ['F'] = "%Y-%m-%d", ['r'] = "%I:%M:%S %p",
        ['R'] = "%H:%M",          ['T'] = "%H:%M:%S", ['x'] = "%m/%d/%y", ['X'] = "%H:%M:%S",
    };
    return expansions[(uint8_t)conversion];
}

/* `after` is the byte that follows `format`, where that is an expansion. */
static bool take_formatted(struct time_parser *parser, const char *format, char after)
{
    for (bool matches = true; *format; format++) {
        if (*format == '%') {
            format += 1 + strspn(format + 1, MODIFIERS);
            char next = format[1] ?: after;
            matches = expansion_of(*format) ? take_formatted(parser, expansion_of(*format), next)
                                            : take_conversion(parser, *format, next);
        } else if (is_blank(*format)) {
            skip_blanks(parser);
        } else {
            matches = take(parser, *format);
        }
        if (!matches)
            return false;
    }
    return true;
}

faro_status date_format_check(const char *format)
{
    const char *at = strchr(format, '%');
    if (!at)
        return fail(FARO_E_ARGUMENT,
                    "{date-format}: %s has no %%; write it like '%%d/%%m/%%Y %%H:%%M'",
                    quoted_text(bytes_of_string(format)).text);
    for (size_t size; at; at = strchr(at + size + 1, '%')) {
        size = 1 + strspn(at + 1, MODIFIERS);
        if (!at[size] || !strchr(CONVERSIONS, at[size]))
            return fail(
                FARO_E_ARGUMENT, "{date-format}: cannot read %s; the letters after %% are %s",
                quoted_text((struct bytes){(const uint8_t *)at, size + utf8_first(at + size).size})
                    .text,
                &CONVERSIONS[1]);
    }
    return FARO_OK;
}

static int64_t first_day_of(unsigned year, unsigned month)
{
    return calendar_days((struct civil_date){year + (month > 12), (month - 1) % 12 + 1, 1});
}

/* Fails for a day that the month or the year does not have. */
static bool count_days(const struct time_parser *parser, int64_t *days)
{
    if (parser->week) {
        /* A week belongs to the year of its Thursday, so the first one holds January 4. */
        int64_t fourth = first_day_of(parser->year, 1) + 3;
        int64_t monday = fourth - calendar_weekday(fourth) + 7 * ((int64_t)parser->week - 1);
        *days = monday + parser->weekday - 1;
        return parser->weekday - 1 < 7 && monday + 3 < first_day_of(parser->year, 13);
    }
    if (parser->day_of_year) {
        *days = first_day_of(parser->year, 1) + parser->day_of_year - 1;
        return *days < first_day_of(parser->year, 13);
    }
    if (parser->month - 1 >= 12 || !parser->day)
        return false;
    *days = first_day_of(parser->year, parser->month) + parser->day - 1;
    return parser->day <= 28 || *days < first_day_of(parser->year, parser->month + 1);
}

static bool count_seconds(struct time_parser *parser)
{
    int64_t days;
    unsigned hour = parser->hour;
    /*
     * Without a year, a bare time is on 1970-01-01, and a date is in a leap year, for February 29.
     */
    if (parser->year == YEAR_UNSTATED)
        parser->year = parser->month > 1 || parser->day > 1 || parser->day_of_year ? 1972 : 1970;
    if (parser->half && (parser->twelve_hours || hour <= 12))
        hour = hour % 12 + (parser->half == HALF_PM ? 12 : 0);
    unsigned seconds = (hour * 60 + parser->minute) * 60 + parser->second;
    bool ends_day = seconds == SECONDS_PER_DAY && !parser->instant.fraction.size;
    /* A leap second is taken for the one after it, as in POSIX. */
    if ((hour > 23 && !ends_day) || parser->minute > 59 || parser->second > 60 ||
        !count_days(parser, &days))
        return false;
    parser->instant.seconds = days * SECONDS_PER_DAY + seconds - parser->zone_seconds;
    return true;
}

bool date_time_read(struct bytes text, const char *format, struct instant *instant)
{
    struct time_parser parser = {
        .at = text.data, .end = text.data + text.size, .year = YEAR_UNSTATED, .month = 1, .day = 1};
    if (!(format ? take_formatted(&parser, format, 0) : take_iso(&parser)) ||
        parser.at != parser.end)
        return false;
    struct bytes *fraction = &parser.instant.fraction;
    while (fraction->size && fraction->data[fraction->size - 1] == '0')
        fraction->size--;
    if (!parser.is_epoch && !count_seconds(&parser))
        return false;
    *instant = parser.instant;
    return true;
}

uint8_t *instant_spell(const struct instant *instant, uint8_t *out)
{
    struct bytes fraction = instant->fraction;
    bool negative = instant->seconds < 0;
    uint64_t whole = negative ? -instant->seconds - (fraction.size != 0) : instant->seconds;
    uint8_t digits[20], *first = digits + sizeof digits;
    do
        *--first = '0' + whole % 10;
    while (whole /= 10);
    if (negative)
        *out++ = '-';
    out = mempcpy(out, first, digits + sizeof digits - first);
    if (fraction.size)
        *out++ = '.';
    /* -2 and a quarter is -1.75. */
    for (size_t i = 0; i < fraction.size; i++)
        *out++ =
            negative ? '0' + '9' - fraction.data[i] + (i + 1 == fraction.size) : fraction.data[i];
    return out;
}
