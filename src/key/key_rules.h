/*
 * What a job's options add to all of its keys: a format for dates, lists that order columns, a
 * locale, and another system's hash. They are loaded once, before any input is read, and outlast
 * the key specs that follow them.
 */
#ifndef KEY_KEY_RULES_H
#define KEY_KEY_RULES_H

#include "base/text_list.h"
#include "key/foreign_hash.h"
#include "key/key_locale.h"
#include "key/value_list.h"

struct column_order {
    char *column;
    struct value_list list;
    _Atomic bool is_used; /* set by each spec that has the column */
};

/* Set the first group, as the options of the same names, and zero the rest. */
struct key_rules {
    const char *date_format, *locale_name, *hash_types;
    struct text_list order_options; /* COL=FILE */
    enum key_hash hash;

    struct key_locale *locale;
    struct column_order *orders;
    size_t order_count;
    _Atomic bool date_format_is_used;
};

/* The lists may take `most_bytes` between them. */
faro_status key_rules_load(struct key_rules *rules, struct budget *budget, size_t most_bytes);
/* Frees what loading made, also after a failure. */
void key_rules_unload(struct key_rules *rules);

/* The memory that they hold. */
size_t key_rules_bytes(const struct key_rules *rules);
/* Once the job has opened its key specs: refuses a rule that none of them follows. */
faro_status key_rules_check_used(const struct key_rules *rules);
/* Changes when the lists' files do. 0 for no list. */
uint64_t key_rules_digest_orders(const struct key_rules *rules);

#endif
