#include "record/gnu_key.h"

#include "record/ascii.h"
#include "record/match.h"

/* Letter i stands for flag i. */
static const char flag_letters[] = "bbdfghiMnRrV";

unsigned key_flags_of_letter(int letter)
{
    const char *found = letter ? strchr(flag_letters, letter) : NULL;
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
    unsigned numbers = flags & (KEY_NUMERIC | KEY_GENERAL | KEY_HUMAN | KEY_MONTH);
    bool text = flags & (KEY_VERSION | KEY_RANDOM | KEY_DICTIONARY | KEY_PRINTABLE);
    if (__builtin_popcount(numbers) + text <= 1)
        return FARO_OK;
    if (flags & KEY_DICTIONARY)
        flags &= ~KEY_PRINTABLE;
    char letters[12];
    key_flags_spell(flags & ~(KEY_BLANKS_START | KEY_BLANKS_END | KEY_REVERSE), letters);
    return fail(FARO_E_ARGUMENT, "options '-%s' are incompatible", letters);
}

/* FIELD[.CHAR][LETTERS], with the numbers as they were written. */
struct place {
    size_t field, character;
    bool has_character;
    unsigned flags;
};

/* As strtoumax() reads it, but never negative. A count too large to hold is as good as endless. */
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
static faro_status take_place(const char **text, const char *complaint, unsigned other_blanks,
                              struct place *place)
{
    *place = (struct place){0};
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
    struct place place;
    TRY(take_place(&at, "invalid number at field start", KEY_BLANKS_END, &place));
    if (!place.field)
        return refuse_key("field number is zero", text);
    if (place.has_character && !place.character)
        return refuse_key("character offset is zero", text);
    *key = (struct gnu_key){place.field - 1, place.character - place.has_character, SIZE_MAX, 0,
                            place.flags};
    if (*at == ',') {
        at++;
        TRY(take_place(&at, "invalid number after ','", KEY_BLANKS_START, &place));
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
    struct place place;
    TRY(take_place(&at, "invalid number after '+'", KEY_BLANKS_END, &place));
    if (*at)
        return refuse_key("stray character in field spec", start);
    *key = (struct gnu_key){place.field, place.character, SIZE_MAX, 0, place.flags};
    if (!end)
        return FARO_OK;
    at = end + 1;
    TRY(take_place(&at, "invalid number after '-'", KEY_BLANKS_START, &place));
    if (*at)
        return refuse_key("stray character in field spec", end);
    /* -N.0 ends where field N + 1 starts, which -k says as the end of field N. */
    key->end_field = place.field - (place.field && !place.character);
    key->end_char = place.character;
    key->flags |= place.flags;
    return FARO_OK;
}

/* Finds the ends of a line's fields, 64 bytes at a time. Without -t, a field ends before a blank.
 */
struct walk {
    struct bytes line;
    int separator;
    size_t window, passed;
    uint64_t ends;
};

static ALWAYS_INLINE void walk_look(struct walk *walk)
{
    const uint8_t *at = walk->line.data + walk->window;
    if (walk->separator == GNU_BLANKS) {
        uint64_t blanks = match64(at, ' ') | match64(at, '\t') | match64(at, '\n');
        walk->ends = blanks & ~(blanks << 1 | (!walk->window || is_blank(at[-1])));
    } else {
        walk->ends = match64(at, walk->separator);
    }
    walk->ends &= low_bits(walk->line.size - walk->window);
}

/* Fields are asked for in order. */
static ALWAYS_INLINE size_t field_end(struct walk *walk, size_t field)
{
    for (;;) {
        for (; walk->ends && walk->passed < field; walk->passed++)
            walk->ends &= walk->ends - 1;
        if (LIKELY(walk->ends))
            return walk->window + __builtin_ctzll(walk->ends);
        if (walk->line.size - walk->window <= 64)
            return walk->line.size;
        walk->window += 64;
        walk_look(walk);
    }
}

/* The offset of a field's character, which may well lie in a later field. */
static ALWAYS_INLINE size_t field_offset(struct walk *walk, size_t field, bool skip_blanks,
                                         size_t character)
{
    size_t at = field ? field_end(walk, field - 1) + (walk->separator != GNU_BLANKS) : 0;
    while (skip_blanks && at < walk->line.size && is_blank(walk->line.data[at]))
        at++;
    return MIN(at + character, walk->line.size);
}

struct bytes gnu_key_find(const struct gnu_key *key, int separator, struct bytes line)
{
    struct walk walk = {.line = line, .separator = separator};
    walk_look(&walk);
    struct walk from_start = walk;
    size_t start =
        field_offset(&walk, key->start_field, key->flags & KEY_BLANKS_START, key->start_char);
    if (UNLIKELY(key->end_field < key->start_field))
        walk = from_start;
    size_t end = line.size;
    if (key->end_char)
        end = field_offset(&walk, key->end_field, key->flags & KEY_BLANKS_END, key->end_char);
    else if (key->end_field != SIZE_MAX)
        end = field_end(&walk, key->end_field);
    return (struct bytes){line.data + start, end > start ? end - start : 0};
}
