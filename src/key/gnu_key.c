#include "key/gnu_key.h"

#include "base/option_names.h"
#include "format/ascii.h"

/* Letter i stands for flag i. */
static const char flag_letters[] = "bbdfghiMnRrVt";

unsigned key_flags_of_letter(int letter)
{
    const char *found = letter && letter != 't' ? strchr(flag_letters, letter) : NULL;
    if (letter == 'b')
        return KEY_BLANKS_START | KEY_BLANKS_END;
    return found ? 1U << (found - flag_letters) : 0;
}

void key_flags_spell(unsigned flags, char letters[static 12])
{
    if (flags & KEY_BLANKS_END)
        flags |= KEY_BLANKS_START;
    for (unsigned i = 0; flag_letters[i]; i++)
        if (flags & ~KEY_BLANKS_END & 1U << i)
            *letters++ = flag_letters[i];
    *letters = '\0';
}

faro_status key_flags_check(unsigned flags)
{
    unsigned numbers = flags & (KEY_NUMERIC | KEY_GENERAL | KEY_HUMAN | KEY_MONTH | KEY_TIME);
    bool text = flags & (KEY_VERSION | KEY_RANDOM | KEY_DICTIONARY | KEY_PRINTABLE);
    if (__builtin_popcount(numbers) + text <= 1)
        return FARO_OK;
    if (flags & KEY_DICTIONARY)
        flags &= ~KEY_PRINTABLE;
    char letters[12];
    key_flags_spell(flags & ~(KEY_BLANKS_START | KEY_BLANKS_END | KEY_REVERSE), letters);
    if (process_option_style == OPTIONS_AS_FLAGS) /* the command has GNU sort's words */
        return fail(FARO_E_ARGUMENT, "options '-%s' are incompatible", letters);
    return fail(FARO_E_ARGUMENT, "the orderings '%s' are incompatible", letters);
}

/* FIELD[.CHAR][LETTERS], with the numbers as they were written. */
struct gnu_position {
    size_t field, character;
    bool has_character;
    unsigned flags;
};

/* As strtoumax() reads it, but never negative. A count that is too large is capped. */
static faro_status take_count(const char **text, const char *complaint, size_t *count)
{
    const uint8_t *at = (const uint8_t *)*text + strspn(*text, " \t\n\v\f\r");
    at += *at == '+';
    struct bytes digits = take_digits(&at, at + strlen((const char *)at));
    if (!digits.size)
        return fail(FARO_E_ARGUMENT, "%s: invalid count at start of '%s'", complaint, *text);
    *count = MIN(value_of_digits(digits), SIZE_MAX / 2);
    *text = (const char *)at;
    return FARO_OK;
}

/* `other_blanks` is the flag that a 'b' here does not set. */
static faro_status take_position(const char **text, const char *complaint, unsigned other_blanks,
                                 struct gnu_position *place)
{
    *place = (struct gnu_position){0};
    TRY(take_count(text, complaint, &place->field));
    place->has_character = **text == '.';
    if (place->has_character) {
        ++*text;
        TRY(take_count(text, "invalid number after '.'", &place->character));
    }
    for (; key_flags_of_letter(**text); ++*text)
        place->flags |= key_flags_of_letter(**text) & ~other_blanks;
    return FARO_OK;
}

static faro_status refuse_key(const char *cause, const char *text)
{
    return fail(FARO_E_ARGUMENT, "%s: invalid field specification '%s'", cause, text);
}

faro_status gnu_key_parse(const char *text, struct gnu_key *key)
{
    const char *at = text;
    struct gnu_position place;
    TRY(take_position(&at, "invalid number at field start", KEY_BLANKS_END, &place));
    if (!place.field)
        return refuse_key("field number is zero", text);
    if (place.has_character && !place.character)
        return refuse_key("character offset is zero", text);
    *key = (struct gnu_key){place.field - 1, place.character - place.has_character, SIZE_MAX, 0,
                            place.flags};
    if (*at == ',') {
        at++;
        TRY(take_position(&at, "invalid number after ','", KEY_BLANKS_START, &place));
        if (!place.field)
            return refuse_key("field number is zero", text);
        key->end_field = place.field - 1;
        key->end_char = place.character;
        key->flags |= place.flags;
    }
    return *at ? refuse_key("stray character in field spec", text) : FARO_OK;
}

bool gnu_key_is_obsolete(const char *argument)
{
    struct gnu_key key;
    return *argument == '+' && gnu_key_parse_obsolete(argument, NULL, &key) == FARO_OK;
}

faro_status gnu_key_parse_obsolete(const char *start, const char *end, struct gnu_key *key)
{
    const char *at = start + 1;
    struct gnu_position place;
    TRY(take_position(&at, "invalid number after '+'", KEY_BLANKS_END, &place));
    if (*at)
        return refuse_key("stray character in field spec", start);
    *key = (struct gnu_key){place.field, place.character, SIZE_MAX, 0, place.flags};
    if (!end)
        return FARO_OK;
    at = end + 1;
    TRY(take_position(&at, "invalid number after '-'", KEY_BLANKS_START, &place));
    if (*at)
        return refuse_key("stray character in field spec", end);
    /* -N.0 ends where field N + 1 starts, which -k says as the end of field N. */
    key->end_field = place.field - (place.field && !place.character);
    key->end_char = place.character;
    key->flags |= place.flags;
    return FARO_OK;
}
