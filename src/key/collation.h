/*
 * The order of strcoll() in a locale, as bytes that compare with memcmp.
 *
 * strxfrm() gives a text's weights in four levels, with a 1 between them: letters, accents, case
 * and punctuation. That is seven times as long as the text, so it is packed, in a way that keeps
 * the order. In the first and last levels, each weight of an ASCII character becomes one byte. In
 * the other two, runs of the lowest weight are counted.
 *
 * Most ASCII characters have the same weights wherever they stand. Opening asks the C library which
 * those are, and a text of nothing else is packed straight from a table.
 */
#ifndef KEY_COLLATION_H
#define KEY_COLLATION_H

#include <locale.h>

#include "key/key_buffer.h"

struct collation;

/* `locale` must outlast it. Sets NULL if the locale's order is that of the bytes. */
faro_status collation_open(locale_t locale, struct budget *budget, struct collation **collation);
/* Takes NULL too. */
void collation_close(struct collation *collation);

/*
 * Appends the key of `text`, which may be in buffer->spare. A locale may call different texts
 * equal, such as those with invalid bytes; with `breaks_ties`, their keys differ all the same.
 */
faro_status collation_add(struct collation *collation, struct bytes text, bool breaks_ties,
                          struct key_buffer *buffer);

#endif
