#include "locale_hint.h"

#include <stdlib.h>
#include <unistd.h>

#include "command.h"

/* The orders that no locale's collation changes. */
#define KEY_NOT_TEXT (KEY_GENERAL | KEY_HUMAN | KEY_MONTH | KEY_NUMERIC | KEY_RANDOM | KEY_VERSION)

static const char *collation_locale(void)
{
    static const char *const by_precedence[] = {"LC_ALL", "LC_COLLATE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(by_precedence); i++) {
        const char *name = getenv(by_precedence[i]);
        if (name && *name)
            return name;
    }
    return "C";
}

static bool collates_as_bytes(const char *locale)
{
    return !strcmp(locale, "C") || !strcmp(locale, "POSIX") || !strncmp(locale, "C.", 2);
}

static bool sorts_text(const struct sort_settings *settings, const struct key_spec *key)
{
    const struct columns *columns = key_spec_columns(key);
    if (!format_is_text(&columns->format))
        return false;
    for (size_t i = 0; i < columns->count; i++)
        if (!(key_spec_flags(key, i) & KEY_NOT_TEXT))
            return true;
    for (size_t i = 0; i < settings->key_count; i++)
        if (!((settings->keys[i].flags ?: settings->flags) & KEY_NOT_TEXT))
            return true;
    return !columns->count && !settings->key_count && !(settings->flags & KEY_NOT_TEXT);
}

void hint_at_locale(const struct sort_settings *settings, const struct key_spec *key)
{
    const char *locale = collation_locale();
    if (!collates_as_bytes(locale) && sorts_text(settings, key) && isatty(STDERR_FILENO))
        warn_user("text is sorted as bytes, and the locale %s is ignored; for join, comm and the "
                  "like to agree, export LC_ALL=C",
                  locale);
}
