#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"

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
    if (at < bytes.size)
        used = utf8_cut(out.text, used);
    snprintf(out.text + used, sizeof out.text - used, "%s'", at < bytes.size ? "..." : "");
    return out;
}

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

size_t utf8_cut(const char *text, size_t size)
{
    for (size_t held = 1; held <= MIN(size, 3); held++) {
        if (continues_character(text[size - held]))
            continue;
        return held < utf8_size(text[size - held]) ? size - held : size;
    }
    return size;
}

struct bytes utf8_first(const char *text)
{
    size_t size = *text != '\0';
    while (size && size < 4 && continues_character(text[size]))
        size++;
    return (struct bytes){(const uint8_t *)text, size};
}

void text_vprint(char *out, size_t capacity, const char *format, va_list arguments)
{
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* spelling adds no conversion */
    if (vsnprintf(out, capacity, spell_options(format).text, arguments) >= (int)capacity)
        out[utf8_cut(out, capacity - 1)] = '\0';
}

void text_print(char *out, size_t capacity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprint(out, capacity, format, arguments);
    va_end(arguments);
}

struct short_text short_text_of(const char *text)
{
    struct short_text spelled;
    text_print(spelled.text, sizeof spelled.text, "%s", spell_options(text).text);
    return spelled;
}
