/* Collation keys against the C library's strcoll(), on pairs of texts that nearly tie. */
#include "key/collation.h"
#include "support/locales.h"

#define TEXT_BYTES 1024

/* The first ASCII_PIECES may be packed from the table. */
#define ASCII_PIECES 15
/* clang-format off */
static const char *const pieces[] = {
    "a", "A", "b", "z", "1", "2", ".", "-", " ", "_", "$", "\t", "c", "h", "H",
    "\x01", "é", "É", "e", "\u0301", "ô", "ß", "ss", "č", "中", "Ж", "½", "²", "\U0001fae0", "\xff",
    "\xc3", "\x80",
};
/* clang-format on */

static void make_pair(char texts[2][TEXT_BYTES + SLACK_BYTES], uint64_t *seed)
{
    size_t variety = random_below(seed, 2) ? ASCII_PIECES : COUNT_OF(pieces);
    size_t shared = random_below(seed, 20) ? 0 : 120 + random_below(seed, 140);
    char *a = (char *)memset(texts[0], 'a', shared) + shared;
    char *b = (char *)memset(texts[1], 'a', shared) + shared;
    for (unsigned left = random_below(seed, 7); left; left--) {
        const char *piece = pieces[random_below(seed, variety)];
        a = stpcpy(a, piece);
        if (random_below(seed, 6))
            b = stpcpy(b, piece);
        if (!random_below(seed, 4))
            b = stpcpy(b, pieces[random_below(seed, variety)]);
    }
    *a = *b = '\0';
}

static int sign_of(int number)
{
    return (number > 0) - (number < 0);
}

static int compare_keys(struct collation *collation, char texts[2][TEXT_BYTES + SLACK_BYTES],
                        bool breaks_ties, struct key_buffer *buffer)
{
    buffer->used = 0;
    assert_ok(collation_add(collation, bytes_of_string(texts[0]), breaks_ties, buffer));
    size_t size = buffer->used;
    assert_ok(collation_add(collation, bytes_of_string(texts[1]), breaks_ties, buffer));
    /* As far as the shorter goes, since no key may be the start of another. */
    return sign_of(
        memcmp(buffer->keys.data, buffer->keys.data + size, MIN(size, buffer->used - size)));
}

#ifdef __SANITIZE_ADDRESS__
/* This process began before require_locales() could name tests/support/locales.supp. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:argz_add_sep";
}
#endif

Test(key_collation, keys_compare_as_strcoll_does)
{
    require_locales();
    struct job *job = test_job_open(&(struct engine_options){0});
    struct key_buffer buffer = {.budget = job->budget};
    for (size_t i = 0; i < COUNT_OF(test_locales); i++) {
        locale_t locale = newlocale(LC_ALL_MASK, test_locales[i], 0);
        struct collation *collation;
        cr_assert(locale);
        assert_ok(collation_open(locale, job->budget, &collation));
        uint64_t seed = i;
        for (int pair = 0; pair < 40000; pair++) {
            char texts[2][TEXT_BYTES + SLACK_BYTES] = {0};
            make_pair(texts, &seed);
            int expected = sign_of(strcoll_l(texts[0], texts[1], locale));
            if (compare_keys(collation, texts, false, &buffer) != expected)
                cr_assert_fail("%s: pair %d compares as %d", test_locales[i], pair, expected);
            int strict = compare_keys(collation, texts, true, &buffer);
            if (expected ? strict != expected : !strict != !strcmp(texts[0], texts[1]))
                cr_assert_fail("%s: pair %d has a wrong tie", test_locales[i], pair);
        }
        collation_close(collation);
        freelocale(locale);
    }
    key_buffer_free(&buffer);
    test_job_close(job);
}
