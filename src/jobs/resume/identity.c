#include "jobs/resume/identity.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "jobs/input_supply.h"

struct file_stamp stamp_of(const struct stat *file)
{
    return (struct file_stamp){file->st_ino, file->st_size, file->st_mtim.tv_sec,
                               file->st_mtim.tv_nsec};
}

static struct file_stamp stamp_of_operand(const struct operand *operand)
{
    return (struct file_stamp){operand->inode, operand->end, operand->modified.tv_sec,
                               operand->modified.tv_nsec};
}

bool stamps_equal(struct file_stamp a, struct file_stamp b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

void pack_stamp(struct packer *packer, struct file_stamp stamp)
{
    pack_number(packer, stamp.inode);
    pack_number(packer, stamp.size);
    pack_number(packer, stamp.seconds);
    pack_number(packer, stamp.nanoseconds);
}

struct file_stamp unpack_stamp(struct unpacker *unpacker)
{
    struct file_stamp stamp;
    stamp.inode = unpack_number(unpacker);
    stamp.size = unpack_number(unpacker);
    stamp.seconds = unpack_number(unpacker);
    stamp.nanoseconds = unpack_number(unpacker);
    return stamp;
}

void identity_note(struct packer *settings, const char *name, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (size < 0) {
        settings->status = fail_memory();
        return;
    }
    pack_string(settings, bytes_of_string(name));
    pack_string(settings, (struct bytes){(const uint8_t *)value, size});
    free(value);
}

static void note_if_given(struct packer *settings, const char *name, const char *value)
{
    if (value)
        identity_note(settings, name, "%s", value);
}

/* Only when they are given, so that journals from before these options still match. */
static void note_reading_options(struct packer *settings, const struct input_options *options)
{
    for (size_t i = 1; i < options->comments.count; i++)
        note_if_given(settings, "--comment", options->comments.items[i]);
    for (size_t i = 0; i < options->nulls.count; i++)
        note_if_given(settings, "--null", options->nulls.items[i]);
    note_if_given(settings, "--all-comments", options->all_comments ? "on" : NULL);
    note_if_given(settings, "--escape", options->escape);
    note_if_given(settings, "--encoding", options->encoding);
    note_if_given(settings, "--number-format", options->number_format);
    note_if_given(settings, "--rejects", options->rejects);
    if (options->skip_lines)
        identity_note(settings, "--skip-lines", "%" PRIu64, options->skip_lines);
}

void identity_note_input(struct packer *settings, const struct input *input)
{
    const struct input_options *options = &input->supply->options;
    identity_note(settings, "--by", "%s", options->by ?: "");
    identity_note(settings, "--comment", "%s",
                  options->comments.count ? options->comments.items[0] : "");
    identity_note(settings, "--header", "%s", input->supply->has_header ? "on" : "off");
    identity_note(settings, "--format", "%s", options->raw ? "" : format_name(&input->format).text);
    identity_note(settings, "-z", "%s", options->zero_terminated ? "on" : "off");
    if (options->separator_given && options->separator)
        identity_note(settings, "-t", "%c", options->separator);
    else
        identity_note(settings, "-t", "%s", options->separator_given ? "\\0" : "");
    note_reading_options(settings, options);
}

void identity_save(const struct input *input, struct bytes settings, struct packer *packer)
{
    pack_string(packer, settings);
    pack_number(packer, input->operand_count);
    for (size_t i = 0; i < input->operand_count; i++) {
        const struct operand *operand = &input->supply->operands[i];
        pack_stamp(packer, stamp_of_operand(operand));
        pack_number(packer, operand->begin);
        pack_number(packer, operand->codec != CODEC_NONE);
    }
}

/* Where two lists part, one or both of the names are of options that only one run was given. */
static faro_status refuse_options(struct bytes then, struct bytes now)
{
    return fail(FARO_E_ARGUMENT, "it had other options (see %.*s%s%.*s)", (int)then.size,
                then.size ? (const char *)then.data : "", then.size && now.size ? " and " : "",
                (int)now.size, now.size ? (const char *)now.data : "");
}

static faro_status check_settings(struct unpacker *then, struct unpacker *now)
{
    while (then->rest.size || now->rest.size) {
        struct bytes old_name = unpack_string(then), old_value = unpack_string(then);
        struct bytes name = unpack_string(now), value = unpack_string(now);
        if (then->bad || now->bad || !bytes_equal(old_name, name))
            return refuse_options(old_name, name);
        if (!bytes_equal(old_value, value))
            return fail(FARO_E_ARGUMENT, "%.*s was %s, and is now %s", (int)name.size,
                        (const char *)name.data,
                        old_value.size ? quoted_text(old_value).text : "not given",
                        value.size ? quoted_text(value).text : "not given");
    }
    return FARO_OK;
}

static faro_status check_operand(const struct operand *operand, const struct file_stamp *output,
                                 struct unpacker *saved)
{
    struct file_stamp then = unpack_stamp(saved), now = stamp_of_operand(operand);
    uint64_t begin = unpack_number(saved), compressed = unpack_number(saved);
    TRY(unpack_check(saved));
    if (output && stamps_equal(now, *output))
        return FARO_OK;
    if (now.inode != then.inode)
        return fail(FARO_E_ARGUMENT, "%s is not the file that it read", operand->name);
    if (now.size != then.size)
        return fail(FARO_E_ARGUMENT, "%s had %" PRIu64 " bytes, and now has %" PRIu64,
                    operand->name, then.size, now.size);
    if (!stamps_equal(now, then))
        return fail(FARO_E_ARGUMENT, "%s has been modified since", operand->name);
    if (begin != operand->begin)
        return fail(FARO_E_ARGUMENT, "it read %s from byte %" PRIu64, operand->name, begin);
    if (compressed != (operand->codec != CODEC_NONE))
        return fail(FARO_E_ARGUMENT, "it read %s under another extension", operand->name);
    return FARO_OK;
}

faro_status identity_check(const struct input *input, struct bytes settings,
                           const struct file_stamp *output, struct unpacker *saved)
{
    struct unpacker then = {.rest = unpack_string(saved)}, now = {.rest = settings};
    uint64_t count = unpack_number(saved);
    TRY(unpack_check(saved));
    TRY(check_settings(&then, &now));
    if (count != input->operand_count)
        return fail(FARO_E_ARGUMENT, "it had %" PRIu64 " input%s, not %zu", count,
                    count == 1 ? "" : "s", input->operand_count);
    for (size_t i = 0; i < count; i++)
        TRY(check_operand(&input->supply->operands[i], output, saved));
    return FARO_OK;
}
