/* Formats sizes and users' bytes for messages. Pass size_text(n).text straight to printf. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdarg.h>

#include "base/bytes.h"
#include "base/option_names.h"

struct short_text {
    char text[96];
};

/* A copy of `text`, with the options in braces spelled out (base/option_names.h). */
struct short_text short_text_of(const char *text);
/* "512 B", "1.5 MiB". */
struct short_text size_text(uint64_t bytes);
/* In single quotes, with control bytes escaped, and cut short with "..." if long. */
struct short_text quoted_text(struct bytes bytes);

/* For text that is cut after `size` bytes: how many to keep, so that no character is split. */
size_t utf8_cut(const char *text, size_t size);
/* The character that `text` starts with. */
struct bytes utf8_first(const char *text);
/* Like snprintf(), but what does not fit is cut between characters. It spells options. */
void text_print(char *out, size_t capacity, const char *format, ...) PRINTF_LIKE(3);
void text_vprint(char *out, size_t capacity, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

#endif
