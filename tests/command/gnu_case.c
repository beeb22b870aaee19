#include "command/gnu_case.h"

#include <stdarg.h>
#include <stdio.h>

#define PICK(seed, list) ((list)[random_below((seed), COUNT_OF(list))])

void words_add(struct words *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (words->count == CASE_WORDS ||
        vasprintf(&words->items[words->count++], format, arguments) < 0)
        cr_assert_fail("no room for a word");
    va_end(arguments);
}

void words_append(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, "%s", more->items[i]);
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    *words = (struct words){0};
}

static bool one_in(uint64_t *seed, unsigned odds)
{
    return random_below(seed, odds) == 0;
}

/* How the lines of a case look. */
struct shape {
    int separator; /* or -1 for blanks */
    char terminator;
    unsigned fields;
    unsigned kind;   /* of most fields */
    unsigned prefix; /* how many bytes all lines share */
    bool for_locale;
};

enum kind {
    NUMERIC,
    GENERAL,
    HUMAN,
    MONTH,
    VERSION,
    TEXT,
};

/* Each kind of field is a few pieces from one list, so that near misses and ties are common. */
/* clang-format off */
static const char *const pieces[][24] = {
    {"0", "1", "9", "00", "10", "5", "-", "-", ".", ".", "+", " ", "0.0", "-0",
     "123456789012345678", "99999999999999999999", ",", "e", "7", "2", "50", "-1", ".5", "x"},
    {"1", "2", "0", "e", "E", "e-", "e5", "0x", "0x1p", ".", "-", "+", "inf", "INFINITY", "NAB",
     "f", "1e4940", "1e-4940", "3.25", " ", "10", "0.1", "1e308", "18446744073709551617"},
    {"1", "2", "10", "1024", "0", "K", "k", "M", "G", "T", "P", "E", "Z", "Y", "m", "-", ".", ".5",
     " ", "1K", "2M", "0K", "g", "B"},
    {"JAN", "jan", "Feb", "MAR", "apr", "May", "JUNE", "jul", "Aug", "sep", "OCT", "nov", "Dec",
     "ja", " ", "\t", "uary", "1", "DEC", "x", "mar", "-", "F", "EB"},
    {"1", "2", "10", "0", "01", "007", ".", ".", "..", "~", "-", "_", "a", "b", "A", "pre", ".tar",
     ".gz", ".a1", ".~", "chr", "+", "Z", "9"},
    {"a", "b", "A", "B", "z", "Z", "_", "-", " ", "\t", "\r", "\x01", "\x7f", "\x80", "\xff",
     "\xc3\xa9", "1", "[", "`", "ab", "\v", "\"", "\xef\xbb\xbf", "~"},
};
static const char *const local_pieces[][16] = {
    [NUMERIC] = {",", ",", ".", "1,000", "1.000", ",5", "0,", "2", "1", "0", "-", "\x80", " ", "3",
                 "\u202f", "00"},
    [GENERAL] = {",", ",5", "1,5", "1.5", "e", "1", "2", "0", "-", "0x1,8", "e1", ".", "3", " ",
                 "1,", "0,25"},
    [HUMAN] = {",", ".", "1,000", "1.000", ",5", "K", "M", "1", "2", "0", "-", "1,", "k", "G", "00",
               "\x80"},
    [MONTH] = {"Mär", "MÄR", "M\xe4r", "M\xc4R", "Mai", "okt", "Dez", "led", "úno", "čen", "čec",
               "janv.", "févr.", "août", "juill.", "juin"},
    [VERSION] = {"1", "1", "2", "-", ".", " ", "a", "a", "A", "_", "c", "h", "ch", "Ch", "$", "\x01"},
    [TEXT] = {"é", "É", "e", "\u0301", "ß", "ss", "ж", "中", "½", "1", "-", "\xe4", "\xc4", "ô",
              "\U0001fae0", "i"},
};
/* clang-format on */

static void write_field(FILE *file, const struct shape *shape, uint64_t *seed)
{
    unsigned kind = one_in(seed, 5) ? random_below(seed, COUNT_OF(pieces)) : shape->kind;
    for (unsigned left = random_below(seed, 5); left; left--) {
        if (one_in(seed, 60))
            putc_unlocked(shape->terminator ? 0 : '\n', file);
        bool is_local = shape->for_locale && !one_in(seed, 4);
        fputs_unlocked(is_local ? PICK(seed, local_pieces[kind]) : PICK(seed, pieces[kind]), file);
    }
}

static void write_lines(const char *path, const struct shape *shape, size_t count, uint64_t *seed)
{
    static const char *const blanks[] = {" ", " ", "\t", "  ", " \t"};
    FILE *file = fopen(path, "w");
    cr_assert(file);
    uint64_t variety = one_in(seed, 3) ? 1 + count / 4 : UINT64_MAX, first = random_next(seed);
    /* GNU sort 9.1 compares two NaNs by uninitialised padding, so a case has only one. */
    if (shape->kind == GENERAL && strcmp(path, "in0") == 0)
        fprintf(file, "%s%c", one_in(seed, 2) ? "nan" : "-NaN", shape->terminator);
    for (size_t line = 0; line < count; line++) {
        uint64_t line_seed = first + random_below(seed, variety);
        for (unsigned i = 0; i < shape->prefix; i++)
            putc_unlocked('1', file);
        unsigned fields = one_in(&line_seed, 6) ? random_below(&line_seed, 6) : shape->fields;
        for (unsigned field = 0; field < fields; field++) {
            if (field && shape->separator < 0)
                fputs_unlocked(PICK(&line_seed, blanks), file);
            else if (field)
                putc_unlocked(shape->separator, file);
            write_field(file, shape, &line_seed);
        }
        if (line + 1 < count || !one_in(seed, 6))
            putc_unlocked(shape->terminator, file);
    }
    cr_assert(fclose(file) == 0);
}

/* Mostly the ordering that suits the fields; now and then letters that clash. */
static void pick_letters(const struct shape *shape, uint64_t *seed, char letters[static 8])
{
    if (shape->kind < TEXT && one_in(seed, 2))
        *letters++ = "nghMV"[shape->kind];
    for (unsigned left = random_below(seed, 3); left; left--)
        *letters++ = one_in(seed, 12)        ? "nghMVdi"[random_below(seed, 7)]
                     : shape->kind < VERSION ? "bfr"[random_below(seed, 3)]
                                             : "bdfir"[random_below(seed, 5)];
    *letters = 0;
}

static void spell_position(char *text, unsigned first_field, unsigned first_char,
                           const char *letters, uint64_t *seed)
{
    text += sprintf(text, "%u", first_field + (unsigned)random_below(seed, 3));
    if (one_in(seed, 3))
        text += sprintf(text, ".%u", first_char + (unsigned)random_below(seed, 4));
    sprintf(text, "%s", letters);
}

static void add_key(struct words *order, const struct shape *shape, uint64_t *seed)
{
    char letters[8], start[32], end[32];
    pick_letters(shape, seed, letters);
    bool obsolete = one_in(seed, 8), has_end = !one_in(seed, 4);
    bool letters_last = has_end && one_in(seed, 2);
    spell_position(start, !obsolete, !obsolete, letters_last ? "" : letters, seed);
    spell_position(end, !obsolete + one_in(seed, 2), 0, letters_last ? letters : "", seed);
    if (obsolete) {
        words_add(order, "+%s", start);
        if (has_end)
            words_add(order, "-%s", end);
    } else {
        words_add(order, "%s%s%s%s", one_in(seed, 8) ? "--key=" : "-k", start, has_end ? "," : "",
                  has_end ? end : "");
    }
}

static void pick_order(struct words *order, const struct shape *shape, uint64_t *seed)
{
    /* Spelled out, cut short, or wrong. */
    /* clang-format off */
    static const char *const rarities[] = {
        "--rev", "--sort=n", "--sort=version", "--sort=", "--st", "--di", "--ignore-c", "--ignore",
        "--hu", "--h", "--mo", "--version-s", "--num=1", "--p=2", "--par=0", "--co=gzip", "--ba=1",
        "--ba=7", "--bu=1X", "-k0", "-k1.0", "-k1,0", "-k1x", "-k", "-k1.",
        "-k99999999999999999999", "-k1.999999999", "-k 2", "-k+2", "-tab", "-t;", "-x", "+1x", "-1",
        "--gen",
    };
    /* clang-format on */
    char letters[8];
    pick_letters(shape, seed, letters);
    if (letters[0])
        words_add(order, "-%s", letters);
    for (unsigned left = random_below(seed, 4); left; left--)
        add_key(order, shape, seed);
    if (shape->separator == 0)
        words_add(order, "-t\\0");
    else if (shape->separator > 0)
        words_add(order, "-t%c", shape->separator);
    if (!shape->terminator)
        words_add(order, "-z");
    if (one_in(seed, 4))
        words_add(order, "-s");
    if (one_in(seed, 12))
        words_add(order, "%s", PICK(seed, rarities));
}

void gnu_case_make(struct gnu_case *sample, bool for_locale, uint64_t *seed)
{
    static const int separators[] = {-1, -1, -1, -1, -1, ',', ',', '\t', ' ', '.', 0, '1', 0xff};
    static const char *const modes[] = {"-m", "-m", "-m", "-c", "-C", "--check=q"};
    struct shape shape = {.separator = PICK(seed, separators), .for_locale = for_locale};
    shape.terminator = one_in(seed, 8) ? 0 : '\n';
    shape.fields = 1 + random_below(seed, 4);
    shape.kind = random_below(seed, COUNT_OF(pieces));
    shape.prefix = one_in(seed, 6) ? random_below(seed, 70) : 0;
    *sample = (struct gnu_case){.large = one_in(seed, 12)};
    pick_order(&sample->order, &shape, seed);

    const char *mode = one_in(seed, 3) ? PICK(seed, modes) : "";
    if (*mode)
        words_add(&sample->mode, "%s", mode);
    if (one_in(seed, 4))
        words_add(&sample->mode, "-u");
    sample->presorted = *mode && !one_in(seed, 3);

    unsigned files =
        strcmp(mode, "-m") == 0 ? 1 + random_below(seed, 5) : 1U + one_in(seed, *mode ? 50 : 4);
    size_t most_lines =
        (sample->large ? 400000 / (shape.prefix + 6 * shape.fields + 16) : 80) / files;
    for (unsigned i = 0; i < files; i++) {
        words_add(&sample->files, "in%u", i);
        size_t least_lines = sample->large ? most_lines / 2 : 0;
        write_lines(sample->files.items[i], &shape,
                    least_lines + random_below(seed, most_lines - least_lines), seed);
    }
}

void gnu_case_free(struct gnu_case *sample)
{
    words_free(&sample->order);
    words_free(&sample->mode);
    words_free(&sample->files);
}
