/* Keys as GNU sort spells them: ordering letters, -k, and the old +POS -POS. */
#ifndef KEY_GNU_KEY_H
#define KEY_GNU_KEY_H

#include "base/bytes.h"
#include "base/status.h"

enum key_flag {
    KEY_BLANKS_START = 1 << 0, /* b */
    KEY_BLANKS_END = 1 << 1,   /* b, after the comma of -k */
    KEY_DICTIONARY = 1 << 2,   /* d */
    KEY_FOLD = 1 << 3,         /* f */
    KEY_GENERAL = 1 << 4,      /* g */
    KEY_HUMAN = 1 << 5,        /* h */
    KEY_PRINTABLE = 1 << 6,    /* i */
    KEY_MONTH = 1 << 7,        /* M */
    KEY_NUMERIC = 1 << 8,      /* n */
    KEY_RANDOM = 1 << 9,       /* R */
    KEY_REVERSE = 1 << 10,     /* r */
    KEY_VERSION = 1 << 11,     /* V */
    KEY_TIME = 1 << 12,        /* t, which GNU sort lacks */

    /* These have no letter. A job's rules set them (key/key_rules.h). */
    KEY_LISTED = 1 << 13,
    KEY_LOCALE = 1 << 14,
};

/* The flags of one of the letters bdfghiMnRrV, or 0. 'b' gives both of its flags. */
unsigned key_flags_of_letter(int letter);
/* Writes the letters of `flags` in the order above, and a NUL. There are eleven at most. */
void key_flags_spell(unsigned flags, char letters[static 12]);
/* Refuses flags that exclude each other, in GNU's words. */
faro_status key_flags_check(unsigned flags);

struct gnu_key {
    size_t start_field, start_char; /* how many of each to skip */
    size_t end_field;               /* from 0; SIZE_MAX is the end of the line */
    size_t end_char;                /* how many of that field's to take; 0 is all */
    unsigned flags;
};

/* The argument of -k. */
faro_status gnu_key_parse(const char *text, struct gnu_key *key);
/* Whether an argument is a well-formed +POS. One that is not is a file's name. */
bool gnu_key_is_obsolete(const char *argument);
/* "+POS" and "-POS", with their signs. `end` may be NULL. */
faro_status gnu_key_parse_obsolete(const char *start, const char *end, struct gnu_key *key);

/* In place of a separator: there is no -t. */
#define GNU_BLANKS (-1)

#endif
