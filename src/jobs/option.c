#include "jobs/option.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/machine.h"

/* Returns what follows the number, or NULL if there is none that fits. */
static const char *parse_number(const char *text, uint64_t *number)
{
    const char *first = text + strspn(text, " \t");
    if (!isdigit((uint8_t)first[*first == '+']))
        return NULL;
    char *end;
    errno = 0;
    *number = strtoull(first, &end, 10);
    return errno ? NULL : end;
}

faro_status parse_size(const char *text, uint64_t bare_unit_bytes, uint64_t *bytes)
{
    static const char suffixes[] = "bbkKmMgGtTPPEE"; /* two for each power of 1024 */
    uint64_t number, unit = bare_unit_bytes;
    const char *end = parse_number(text, &number);
    if (isalpha((uint8_t)*text)) { /* a unit alone is one of it */
        number = 1;
        end = text;
    }
    if (!end || (*end && (end[1] || (*end != '%' && !strchr(suffixes, *end)))))
        return fail(FARO_E_ARGUMENT, "'%s' is not a size; write it like 512M, 4G or 25%%", text);
    if (*end == '%')
        unit = machine_probe("").memory_bytes / 100;
    else if (*end)
        unit = (uint64_t)1 << 10 * ((strchr(suffixes, *end) - suffixes) / 2);
    if (__builtin_mul_overflow(number, unit, bytes))
        return fail(FARO_E_ARGUMENT, "'%s' is too large", text);
    return FARO_OK;
}

faro_status option_flag(const struct option_spec *option, void *field, const char *text)
{
    *(bool *)field = true;
    return FARO_OK;
}

faro_status option_text(const struct option_spec *option, void *field, const char *text)
{
    *(const char **)field = text;
    return FARO_OK;
}

faro_status option_sole_text(const struct option_spec *option, void *field, const char *text)
{
    const char *earlier = *(const char **)field;
    if (earlier && strcmp(earlier, text) != 0)
        return fail(FARO_E_ARGUMENT, "given twice, as '%s' and '%s'", earlier, text);
    return option_text(option, field, text);
}

faro_status option_texts(const struct option_spec *option, void *field, const char *text)
{
    return text_list_add(field, text);
}

faro_status option_count(const struct option_spec *option, void *field, const char *text)
{
    uint64_t *count = field, high = option->high ? option->high : UINT64_MAX;
    const char *end = parse_number(text, count);
    if (!end || *end || *count < option->low || *count > high)
        return fail(FARO_E_ARGUMENT, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                    text, option->low, high);
    return FARO_OK;
}

faro_status option_size(const struct option_spec *option, void *field, const char *text)
{
    return parse_size(text, 1, field);
}

faro_status option_range(const struct option_spec *option, void *field, const char *text)
{
    struct number_range *range = field;
    const char *end = parse_number(text, &range->first);
    range->last = range->first;
    if (end && *end == '-')
        end = parse_number(end + 1, &range->last);
    if (!end || *end || range->last < range->first)
        return fail(FARO_E_ARGUMENT, "'%s' is not a number or a rising range, like 3 or 3-7", text);
    range->given = true;
    return FARO_OK;
}

faro_status number_range_narrow(struct number_range range, uint32_t *begin, uint32_t *end)
{
    if (!range.given)
        return FARO_OK;
    if (range.last >= UINT32_MAX)
        return fail(FARO_E_ARGUMENT, "no dataset has that many partitions or maps");
    *begin = range.first;
    *end = range.last + 1;
    return FARO_OK;
}

faro_status option_choice(const struct option_spec *option, void *field, const char *text)
{
    const char *word = option->argument;
    for (int place = 0; *word; place++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(text) && strncmp(word, text, length) == 0) {
            *(int *)field = place;
            return FARO_OK;
        }
        word += length + (word[length] == '|');
    }
    return fail(FARO_E_ARGUMENT, "'%s' is not one of %s", text, option->argument);
}

bool name_is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

bool option_needs_argument(const struct option_spec *option)
{
    return option->argument && option->argument[0] != '[';
}

faro_status option_set(const struct option_spec *option, void *settings, const char *text)
{
    if (text && !option->argument)
        return fail(FARO_E_ARGUMENT, "takes no argument");
    if (!text && option_needs_argument(option))
        return fail(FARO_E_ARGUMENT, "needs an argument, %s", option->argument);
    return option->set(option, (char *)settings + option->offset, text);
}

void option_table_free(const struct option_spec *table, void *settings)
{
    FOR_EACH_OPTION (option, table) {
        if (option->set != option_texts)
            continue;
        struct text_list *list = (struct text_list *)((char *)settings + option->offset);
        free(list->items);
        *list = (struct text_list){0};
    }
}
