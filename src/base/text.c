#include "base/text.h"

#include <stdio.h>

struct short_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = bytes ? (bit_width(bytes) - 1) / 10 : 0;
    uint64_t scale = (uint64_t)1 << (10 * unit);
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", bytes % scale ? 1 : 0,
             (double)bytes / (double)scale, units[unit]);
    return out;
}

struct short_text quoted_text(struct bytes bytes)
{
    struct short_text out = {"'"};
    size_t used = 1, at = 0;
    for (; at < bytes.size && used < sizeof out.text - sizeof "\\x00...'"; at++) {
        uint8_t byte = bytes.data[at];
        const char *escape = byte == '\t' ? "\\t" : byte == '\n' ? "\\n" : "\\r";
        if (byte == '\t' || byte == '\n' || byte == '\r')
            used += snprintf(out.text + used, sizeof out.text - used, "%s", escape);
        else if (byte < ' ' || byte == 0x7f)
            used += snprintf(out.text + used, sizeof out.text - used, "\\x%02x", byte);
        else
            out.text[used++] = (char)byte;
    }
    snprintf(out.text + used, sizeof out.text - used, "%s'", at < bytes.size ? "..." : "");
    return out;
}
