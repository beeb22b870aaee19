/* What the tests of formats and keys share. */
#ifndef TESTS_FORMAT_FIXTURE_H
#define TESTS_FORMAT_FIXTURE_H

#include "key/record_cutter.h"
#include "support/support.h"

/* Holds whatever a test asks for. */
extern struct budget roomy_budget;

/* A literal that may hold NULs. */
#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

#define assert_bytes(actual, expected)                                                             \
    cr_assert(bytes_equal((actual), (expected)), "%s, not %s", quoted_text(actual).text,           \
              quoted_text(expected).text)

/*
 * A copy that is followed by exactly SLACK_BYTES, full of quotes, separators and line ends to
 * mislead a loop that looks too far. It lasts until this has been called 8 more times.
 */
struct bytes with_slack(struct bytes bytes);
struct bytes text_with_slack(const char *text);

struct format format_named(const char *name);
/* `by` may be NULL, and `header` "". */
struct key_spec *spec_for(const char *format, const char *by, const char *header);

/* Writes `count` pieces, drawn from those that `pieces` separates with '|'. '@' stands for NUL. */
size_t random_pieces(uint64_t *seed, const char *pieces, size_t count, uint8_t *out);

#endif
