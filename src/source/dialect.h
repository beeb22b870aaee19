/*
 * The dialect is how an input's text is written: its encoding, line ends and separator. It is taken
 * from the first bytes where they leave no doubt; sample_checks.h warns where they do.
 *
 * Each operand has its own encoding and line ends. The first operand that has a record decides the
 * rest for all of them.
 */
#ifndef SOURCE_DIALECT_H
#define SOURCE_DIALECT_H

#include "source/source.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Whether a job reads columns, and whether it calls any by name. */
bool options_pick_columns(const struct input_options *options);
bool options_name_columns(const struct input_options *options);

/* Applies the options to a format that a name, a manifest or --format has given. */
faro_status dialect_apply_options(const struct input_options *options, struct format *format);

/* Makes a source that has just been opened give UTF-8 and LF. Refuses one that is not text. */
faro_status dialect_decode(struct source *source, const struct worker *worker);

/* The separator that a line such as "sep=;" names for Excel, or 0. */
uint8_t dialect_named_separator(const struct format *format, struct bytes line);
/* Finds the separator, and whether lines are JSON or quoted, from the text below the comments. */
void dialect_detect_format(struct input *input, uint8_t named_separator, struct bytes text);
/* Decides which lines are blank, and what rows are checked for. `text` follows the header. */
void dialect_choose_checks(struct input *input, struct bytes text);

#endif
