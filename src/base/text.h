/* Sizes and users' bytes, spelled for messages. Pass size_text(n).text straight to printf. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/bytes.h"

struct short_text {
    char text[96];
};

/* "512 B", "1.5 MiB". */
struct short_text size_text(uint64_t bytes);
/* In single quotes, with control bytes escaped, and cut short with "..." if long. */
struct short_text quoted_text(struct bytes bytes);

#endif
