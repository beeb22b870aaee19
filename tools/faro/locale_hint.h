/* faro sorts text as bytes, while the programs that read its output may follow the locale. */
#ifndef FARO_LOCALE_HINT_H
#define FARO_LOCALE_HINT_H

#include "record/key.h"
#include "sort_options.h"

/* Says so on a terminal, if the environment would put this sort's keys in another order. */
void hint_at_locale(const struct sort_settings *settings, const struct key_spec *key);

#endif
