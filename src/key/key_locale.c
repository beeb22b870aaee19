#include "key/key_locale.h"

#include <ctype.h>
#include <langinfo.h>
#include <stdlib.h>
#include <unistd.h>

#include "key/collate.h"
#include "key/partition_hash.h"

#define MONTHS 12
/* What GNU sort skips in a number if the locale has no separator of one byte. */
#define NO_SEPARATOR 0x80

struct month {
    char name[63]; /* in upper case, without blanks */
    uint8_t number;
};

/* All that GNU sort takes from a locale, but for its collation. */
struct conventions {
    struct {
        uint8_t point, separator;
    } numbers;
    struct month months[MONTHS]; /* by name */
    struct {
        uint8_t upper;
        bool in_dictionary, printable;
    } bytes[256];
};

struct key_locale {
    locale_t handle;
    struct collation *collation;
    struct conventions conventions;
    unsigned affected_flags;
    uint64_t digest;
};

const char *locale_in_environment(const char *category)
{
    const char *const by_precedence[] = {"LC_ALL", category, "LANG"};
    for (size_t i = 0; i < COUNT_OF(by_precedence); i++) {
        const char *name = getenv(by_precedence[i]);
        if (name && *name)
            return name;
    }
    return "C";
}

static uint8_t sole_byte(const char *text, uint8_t otherwise)
{
    return strlen(text) == 1 ? (uint8_t)*text : otherwise;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct month *)a)->name, ((const struct month *)b)->name);
}

static void read_conventions(locale_t handle, struct conventions *conventions)
{
    memset(conventions, 0, sizeof *conventions);
    conventions->numbers.point = sole_byte(nl_langinfo_l(RADIXCHAR, handle), '.');
    conventions->numbers.separator = sole_byte(nl_langinfo_l(THOUSEP, handle), NO_SEPARATOR);
    for (int byte = 0; byte < 256; byte++) {
        conventions->bytes[byte].upper = toupper_l(byte, handle);
        conventions->bytes[byte].in_dictionary = isalnum_l(byte, handle) || is_blank(byte);
        conventions->bytes[byte].printable = isprint_l(byte, handle);
    }
    for (int i = 0; i < MONTHS; i++) {
        struct month *month = &conventions->months[i];
        size_t size = 0;
        month->number = i + 1;
        for (const char *at = nl_langinfo_l(ABMON_1 + i, handle); *at; at++)
            if (!is_blank(*at) && size + 1 < sizeof month->name)
                month->name[size++] = (char)conventions->bytes[(uint8_t)*at].upper;
    }
    qsort(conventions->months, MONTHS, sizeof *conventions->months, by_name);
}

/* A key that the locale does not change keeps its shortcuts. */
static faro_status find_affected_flags(struct key_locale *locale)
{
    const struct conventions *own = &locale->conventions;
    struct conventions plain;
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", 0);
    if (!c_locale)
        return fail_memory();
    read_conventions(c_locale, &plain);
    freelocale(c_locale);
    if (own->numbers.point != '.')
        locale->affected_flags |= KEY_NUMBERS;
    if (own->numbers.separator != NO_SEPARATOR)
        locale->affected_flags |= KEY_NUMERIC | KEY_HUMAN;
    if (memcmp(own->months, plain.months, sizeof plain.months) != 0)
        locale->affected_flags |= KEY_MONTH;
    if (memcmp(own->bytes, plain.bytes, sizeof plain.bytes) != 0)
        locale->affected_flags |= KEY_FILTERS | KEY_MONTH;
    return FARO_OK;
}

/* A collation may change from one release of the C library to the next. */
static uint64_t digest_of(const struct key_locale *locale, const char *name)
{
    char library[64] = "";
    confstr(_CS_GNU_LIBC_VERSION, library, sizeof library);
    uint64_t digest = partition_hash(
        (struct bytes){(const uint8_t *)&locale->conventions, sizeof locale->conventions}, 0);
    if (!locale->collation)
        return digest;
    return partition_hash(bytes_of_string(name), partition_hash(bytes_of_string(library), digest));
}

faro_status key_locale_open(const char *name, struct budget *budget, struct key_locale **opened)
{
    struct key_locale *locale = *opened = calloc(1, sizeof *locale);
    if (!locale)
        return fail_memory();
    if (strcmp(name, "env") == 0) {
        locale->handle = newlocale(LC_ALL_MASK, "", 0) ?: newlocale(LC_ALL_MASK, "C", 0);
        name = locale_in_environment("LC_COLLATE");
    } else if (*name) {
        locale->handle = newlocale(LC_ALL_MASK, name, 0);
    }
    if (!locale->handle)
        return fail(FARO_E_ARGUMENT,
                    "{locale}: %s is not installed; choose one that 'locale -a' lists, or make it "
                    "with locale-gen or localedef",
                    quoted_text(bytes_of_string(name)).text);
    read_conventions(locale->handle, &locale->conventions);
    TRY(collation_open(locale->handle, budget, &locale->collation));
    locale->digest = digest_of(locale, name);
    return find_affected_flags(locale);
}

void key_locale_close(struct key_locale *locale)
{
    if (!locale)
        return;
    collation_close(locale->collation);
    if (locale->handle)
        freelocale(locale->handle);
    free(locale);
}

uint64_t key_locale_digest(const struct key_locale *locale)
{
    return locale->digest;
}

struct collation *key_locale_collation(const struct key_locale *locale)
{
    return locale->collation;
}

bool key_locale_affects(const struct key_locale *locale, unsigned flags)
{
    return (flags & locale->affected_flags) ||
           (locale->collation && !(flags & (KEY_DECIMALS | KEY_COLLATIONS)));
}

/* Each of these three writes no more than it has read, and returns the size. */

static size_t filter_bytes(const struct conventions *conventions, unsigned flags, struct bytes text,
                           uint8_t *out)
{
    size_t size = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        out[size] = flags & KEY_FOLD ? conventions->bytes[byte].upper : byte;
        if (flags & KEY_DICTIONARY)
            size += conventions->bytes[byte].in_dictionary;
        else
            size += !(flags & KEY_PRINTABLE) || conventions->bytes[byte].printable;
    }
    return size;
}

/* For g, which knows no separator. */
static size_t swap_point(uint8_t point, struct bytes text, uint8_t *out)
{
    for (size_t at = 0; at < text.size; at++)
        out[at] = text.data[at] == point ? '.' : text.data[at] == '.' ? point : text.data[at];
    return text.size;
}

/* Separators may be anywhere before the point. A unit counts only if each stands between digits. */
static size_t respell_number(const struct conventions *conventions, struct bytes text, uint8_t *out)
{
    uint8_t separator = conventions->numbers.separator, *start = out;
    text = without_leading_blanks(text);
    const uint8_t *at = text.data, *end = at + text.size;
    bool keeps_unit = true, after_digit = false;
    if (at < end && *at == '-')
        *out++ = *at++;
    for (; at < end && (is_digit(*at) || *at == separator); at++) {
        if (*at == separator)
            keeps_unit &= after_digit && at + 1 < end && is_digit(at[1]) && *at != NO_SEPARATOR;
        if ((after_digit = is_digit(*at)))
            *out++ = *at;
    }
    if (at < end && *at == conventions->numbers.point)
        for (*out++ = '.', at++; at < end && is_digit(*at);)
            *out++ = *at++;
    if (at < end && keeps_unit && is_letter(*at))
        *out++ = *at;
    return out - start;
}

faro_status key_locale_filter(const struct key_locale *locale, unsigned flags,
                              struct key_buffer *buffer, struct bytes *text)
{
    const struct conventions *conventions = &locale->conventions;
    if (!(flags & (KEY_FILTERS | KEY_NUMBERS)))
        return FARO_OK;
    TRY(region_reserve(&buffer->spare, buffer->budget, MAX(text->size, 1)));
    uint8_t *out = buffer->spare.data;
    if (flags & KEY_FILTERS)
        *text = (struct bytes){out, filter_bytes(conventions, flags, *text, out)};
    if (flags & KEY_GENERAL)
        *text = (struct bytes){out, swap_point(conventions->numbers.point, *text, out)};
    else if (flags & KEY_NUMBERS)
        *text = (struct bytes){out, respell_number(conventions, *text, out)};
    return FARO_OK;
}

/* A binary search, as in GNU sort, which decides between names of which one starts another. */
uint8_t key_locale_month(const struct key_locale *locale, struct bytes text)
{
    const struct conventions *conventions = &locale->conventions;
    text = without_leading_blanks(text);
    for (size_t low = 0, high = MONTHS; low < high;) {
        size_t middle = (low + high) / 2;
        const uint8_t *name = (const uint8_t *)conventions->months[middle].name;
        int sign = 0;
        for (size_t at = 0; name[at] && !sign; at++)
            sign = (at < text.size ? conventions->bytes[text.data[at]].upper : 0) - name[at];
        if (!sign)
            return conventions->months[middle].number;
        if (sign < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return 0;
}
