#include "source/text_decoding.h"

/* The rest of the buffer is for decoded bytes. */
#define ENCODED_BYTES (TRANSCODER_BYTES / 4)

faro_status transcoder_open(struct transcoder *transcoder, const char *encoding,
                            struct budget *budget, struct bytes head, bool ended)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return errno == EINVAL
                   ? fail(FARO_E_ARGUMENT, "{encoding}: '%s' is unknown; iconv -l lists the names",
                          encoding)
                   : fail_errno("cannot decode %s", encoding);
    *transcoder = (struct transcoder){.encoding = encoding, .iconv = converter, .ended = ended};
    TRY(region_reserve(&transcoder->buffer, budget, TRANSCODER_BYTES));
    transcoder->encoded =
        (struct bytes){memcpy(transcoder->buffer.data, head.data, head.size), head.size};
    return FARO_OK;
}

void transcoder_close(struct transcoder *transcoder)
{
    if (transcoder->encoding)
        iconv_close(transcoder->iconv);
    region_free(&transcoder->buffer);
}

static faro_status decode_more(struct transcoder *transcoder, text_read_fn *read, void *context)
{
    size_t left = transcoder->encoded.size, fresh = 0, room = TRANSCODER_BYTES - ENCODED_BYTES;
    char *in = memmove(transcoder->buffer.data, transcoder->encoded.data, left);
    char *start = in + ENCODED_BYTES, *out = start;
    if (!transcoder->ended) {
        TRY(read(context, (uint8_t *)in + left, ENCODED_BYTES - left, &fresh));
        left += fresh;
        transcoder->ended = left < ENCODED_BYTES;
    }
    if (iconv(transcoder->iconv, &in, &left, &out, &room) == (size_t)-1)
        transcoder->invalid = errno == EILSEQ || (errno == EINVAL && transcoder->ended);
    transcoder->encoded = (struct bytes){(uint8_t *)in, left};
    transcoder->decoded = (struct bytes){(uint8_t *)start, out - start};
    return FARO_OK;
}

faro_status transcoder_read(struct transcoder *transcoder, text_read_fn *read, void *context,
                            uint8_t *data, size_t size, size_t *done)
{
    struct bytes *decoded = &transcoder->decoded;
    for (*done = 0; *done < size;) {
        size_t taken = MIN(decoded->size, size - *done);
        if (taken) {
            memcpy(data + *done, decoded->data, taken);
            *decoded = (struct bytes){decoded->data + taken, decoded->size - taken};
            *done += taken;
        } else if (transcoder->invalid) {
            return fail(FARO_E_INPUT,
                        "the text is not %s, or is cut short; name its encoding with {encoding}",
                        transcoder->encoding);
        } else if (transcoder->ended && !transcoder->encoded.size) {
            break;
        } else {
            TRY(decode_more(transcoder, read, context));
        }
    }
    return FARO_OK;
}

/* The separator is not yet known, so a quote may open after any of the usual ones. */
static bool is_quoted(enum quoting *quoting, const struct format *format, uint8_t byte)
{
    if (format->kind != FORMAT_CSV)
        return false;
    *quoting = quoting_after(format, *quoting, byte);
    if (*quoting == QUOTING_NONE && byte && strchr("\r,;\t|", byte))
        *quoting = QUOTING_POSSIBLE;
    return *quoting >= QUOTING_OPEN;
}

bool line_ends_are_cr(const struct format *format, struct bytes head, bool is_all)
{
    size_t lone_crs = 0, lfs = 0;
    enum quoting quoting = QUOTING_POSSIBLE;
    if (format->terminator != '\n' || !memchr(head.data, '\r', head.size))
        return false;
    /* The last byte is left out: an editor may have put an LF there. */
    for (size_t at = 0; at + 1 < head.size; at++) {
        if (is_quoted(&quoting, format, head.data[at]))
            continue;
        lone_crs += head.data[at] == '\r' && head.data[at + 1] != '\n';
        lfs += head.data[at] == '\n';
    }
    if (format->kind != FORMAT_LINES)
        return lone_crs > lfs;
    /* A long first line may hold a stray CR, but hardly one every kilobyte. */
    return !lfs && lone_crs > (is_all ? 0 : head.size / KIB);
}

size_t line_ends_convert(struct line_ends *state, const struct format *format, uint8_t *text,
                         size_t size)
{
    size_t kept = 0;
    for (size_t at = 0; at < size; at++) {
        uint8_t byte = text[at];
        bool ends_line = !is_quoted(&state->quoting, format, byte) && byte == '\r';
        text[kept] = ends_line ? '\n' : byte;
        kept += !(state->after_cr && byte == '\n');
        state->after_cr = ends_line;
    }
    return kept;
}
