#include "base/option_names.h"

#include <stdio.h>

#include "base/bytes.h"

enum option_style process_option_style;
_Thread_local enum option_style thread_option_style;

/* Where a spelling does not follow from the name. */
static const struct {
    const char *name, *flag, *field;
} irregular[] = {
    {"memory", NULL, "memory_bytes"},
    {"parallel", NULL, "threads"},
    {"force", NULL, "replace"},
    {"temporary-directory", "-T", "local_dirs"},
    {"field-separator", "-t", NULL},
    {"zero-terminated", "-z", NULL},
    {"output", "-o", NULL},
    {"partitions", "-n", NULL},
    {"key", "-k", NULL},
    {"merge", "-m", NULL},
};

/* `value` is empty, or a space and a word in the shell's quoting. The closing brace follows it. */
static int spell_keyword(char *out, size_t capacity, struct bytes name, struct bytes value)
{
    const char *text = (const char *)value.data + (value.size > 0);
    text += *text == '$';
    int size = (int)((const char *)value.data + value.size - text);
    bool is_literal = *text == '\'' || text[strspn(text, "0123456789%u")] == '}';
    const char *quote = is_literal ? "" : "\"";
    int written = snprintf(out, capacity, "%.*s=%s%.*s%s", (int)name.size, name.data, quote, size,
                           text, quote);
    for (; *out && *out != '='; out++)
        if (*out == '-')
            *out = '_';
    return written;
}

static int spell(char *out, size_t capacity, struct bytes name, struct bytes value)
{
    enum option_style style = MAX(process_option_style, thread_option_style);
    if (style == OPTIONS_AS_KEYWORDS)
        return spell_keyword(out, capacity, name, value);
    const char *before = (const char *[]){"`", "\"", "--"}[style],
               *after = style == OPTIONS_AS_FLAGS ? "" : before;
    for (size_t i = 0; i < COUNT_OF(irregular); i++) {
        const char *spelling = (const char *[]){irregular[i].field, NULL, irregular[i].flag}[style];
        if (spelling && bytes_equal(name, bytes_of_string(irregular[i].name))) {
            name = bytes_of_string(spelling);
            before = after;
        }
    }
    return snprintf(out, capacity, "%s%.*s%s%s%.*s", before, (int)name.size, name.data, after,
                    value.size && style != OPTIONS_AS_FLAGS ? " =" : "", (int)value.size,
                    value.data);
}

struct spelled_text spell_options(const char *text)
{
    struct spelled_text spelled;
    char *out = spelled.text, *end = out + sizeof spelled.text - 1;
    while (*text && out < end) {
        const char *name = text + 1, *close = *text == '{' ? strchr(text, '}') : NULL;
        size_t size = close ? strspn(name, "abcdefghijklmnopqrstuvwxyz0-") : 0;
        if (!size) {
            *out++ = *text++;
            continue;
        }
        struct bytes value = {(const uint8_t *)name + size, close - name - size};
        int written = spell(out, end + 1 - out, (struct bytes){(const uint8_t *)name, size}, value);
        out += MIN(written, end - out);
        text = close + 1;
    }
    *out = '\0';
    return spelled;
}
