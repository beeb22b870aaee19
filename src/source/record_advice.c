#include "source/record_advice.h"

#include "base/option_names.h"
#include "format/header.h"
#include "format/scan.h"
#include "source/sample.h"

/* A message is a cause and then, after the first "; " that is not in quotes, a remedy. */
static int cause_length(const char *message)
{
    bool quoted = false;
    const char *at = message;
    for (; *at && (quoted || strncmp(at, "; ", 2) != 0); at++)
        quoted ^= *at == '\'';
    return (int)(at - message);
}

static bool lines_are_quoted(const struct input *input, struct bytes line)
{
    const struct input_state *state = input->state;
    struct sample sample;
    if (input->format.kind != FORMAT_LINES || !state->checks.quotes)
        return false;
    sample_read(input, &input->format, &sample);
    for (size_t i = 0; i < sample.count; i++)
        if (row_check(&state->checks, &input->format, SUSPECT_QUOTES, sample.rows[i].record) ==
            ROW_QUOTED)
            return true;
    return scan_count(line, '"') % 2;
}

void advise_on_record(const struct input *input, struct position position, struct bytes rest)
{
    const struct input_options *options = &input->state->options;
    const struct format *format = &input->format;
    if (format->kind == FORMAT_TYPED)
        return;
    const char *message = message_get();
    int cause = cause_length(message);
    const uint8_t *end = memchr(rest.data, format->terminator, rest.size);
    struct bytes line = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
    bool is_row = format_is_table(format) || format->kind == FORMAT_JSONL;
    bool may_be_header = !position.record && !input->header.size && format_is_table(format) &&
                         options->header == INPUT_HEADER_BY_FORMAT;

    if (is_row && row_is_comment(&options->comments, line))
        message_set(0, "%.*s; move comments to the top from anywhere with {all-comments}", cause,
                    message);
    else if (is_row && !options->comments.count && bytes_start_with(line, bytes_of_string("#")))
        message_set(
            0, "%.*s; if this line is a comment, add {comment '#'}%s", cause, message,
            spell_options(position.record || input->header.size ? " {all-comments}" : "").text);
    else if (may_be_header && strstr(message, "is not a number") &&
             !strstr(message, "number-format"))
        message_set(0, "%.*s; if this line names the columns, add {header}", cause, message);
    else if (lines_are_quoted(input, line))
        message_set(
            0, "%.*s; if its fields are quoted, read it with {format csv} {field-separator} %s",
            cause, message, separator_argument(format->separator).text);
    else if (!options->rejects && !options->raw && !strstr(message, spell_options("{escape}").text))
        message_set(0, "%s; {rejects FILE} sets such records aside", message);
}
