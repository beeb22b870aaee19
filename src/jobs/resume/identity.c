#include "jobs/resume/identity.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/option_names.h"
#include "codec/checksum.h"
#include "source/input_state.h"

/* The journal lists this many operands singly. For the rest, it has a checksum of each group. */
#define OPERANDS_LISTED 16384
#define OPERANDS_PER_GROUP 1024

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

/* *has_output becomes true if an operand of the group is `output`, which may be NULL. */
static faro_status sum_group(const struct input *input, size_t first,
                             const struct file_stamp *output, bool *has_output, uint64_t *sum)
{
    *sum = 0;
    for (size_t i = first; i < MIN(first + OPERANDS_PER_GROUP, input->operand_count); i++) {
        struct operand operand;
        TRY(operand_table_get(input->state->operands, i, &operand));
        struct file_stamp stamp = stamp_of_operand(&operand);
        uint64_t numbers[] = {*sum,
                              stamp.inode,
                              stamp.size,
                              stamp.seconds,
                              stamp.nanoseconds,
                              operand.begin,
                              operand.codec != CODEC_NONE};
        *sum = checksum_xxh3(numbers, sizeof numbers);
        *has_output |= output && stamps_equal(stamp, *output);
    }
    return FARO_OK;
}

faro_status identity_save(const struct input *input, struct bytes settings, struct packer *packer)
{
    pack_string(packer, settings);
    pack_number(packer, input->operand_count);
    for (size_t i = 0; i < MIN(input->operand_count, OPERANDS_LISTED); i++) {
        struct operand operand;
        TRY(operand_table_get(input->state->operands, i, &operand));
        pack_stamp(packer, stamp_of_operand(&operand));
        pack_number(packer, operand.begin);
        pack_number(packer, operand.codec != CODEC_NONE);
    }
    for (size_t i = OPERANDS_LISTED; i < input->operand_count; i += OPERANDS_PER_GROUP) {
        uint64_t sum;
        TRY(sum_group(input, i, NULL, &(bool){false}, &sum));
        pack_number(packer, sum);
    }
    return FARO_OK;
}

/* Empty if there is no such setting. */
static struct bytes setting_named(struct unpacker settings, struct bytes wanted)
{
    while (settings.rest.size && !settings.bad) {
        struct bytes name = unpack_string(&settings), value = unpack_string(&settings);
        if (bytes_equal(name, wanted))
            return value;
    }
    return (struct bytes){0};
}

/* Compares the settings that `listed` has. One that a side lacks was not given. */
static faro_status check_listed(struct unpacker listed, struct unpacker then, struct unpacker now)
{
    while (listed.rest.size) {
        struct bytes name = unpack_string(&listed);
        unpack_string(&listed);
        if (listed.bad)
            return fail(FARO_E_ARGUMENT, "it had other options");
        struct bytes old_value = setting_named(then, name), value = setting_named(now, name);
        char words[64];
        snprintf(words, sizeof words, "%.*s", (int)name.size, (const char *)name.data);
        if (!bytes_equal(old_value, value))
            return fail(FARO_E_ARGUMENT, "%s was %s, and is now %s", spell_options(words).text,
                        old_value.size ? quoted_text(old_value).text : "not given",
                        value.size ? quoted_text(value).text : "not given");
    }
    return FARO_OK;
}

static faro_status check_settings(const struct unpacker *then, const struct unpacker *now)
{
    return check_listed(*now, *then, *now) ?: check_listed(*then, *then, *now);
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

static faro_status check_group(const struct input *input, size_t first, const char *first_name,
                               const struct file_stamp *output, struct unpacker *saved)
{
    uint64_t then = unpack_number(saved), now;
    bool has_output = false;
    TRY(unpack_check(saved));
    TRY(sum_group(input, first, output, &has_output, &now));
    if (now == then || has_output)
        return FARO_OK;
    return fail(FARO_E_ARGUMENT, "one of the %zu inputs from %s on has changed since",
                MIN(input->operand_count - first, OPERANDS_PER_GROUP), first_name);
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
    for (size_t i = 0; i < count; i += i < OPERANDS_LISTED ? 1 : OPERANDS_PER_GROUP) {
        struct operand *operand;
        TRY(operand_table_load(input->state->operands, i, &operand));
        faro_status status = i < OPERANDS_LISTED
                                 ? check_operand(operand, output, saved)
                                 : check_group(input, i, operand->name, output, saved);
        free(operand);
        TRY(status);
    }
    return FARO_OK;
}
