/* Binds a join's keys, and encodes the ones that need checking. */
#include "ops/join/join_key.h"

#include <stdio.h>
#include <stdlib.h>

#include "source/findings.h"

static size_t column_count(const struct key_spec *spec)
{
    return key_spec_columns(spec)->count;
}

static faro_status check_comparable(const struct input *left, const struct input *right)
{
    size_t count = column_count(left->key);
    if (count != column_count(right->key))
        return fail(FARO_E_ARGUMENT,
                    "{by} names %zu key columns and {right-by} names %zu; give as many of each",
                    count, column_count(right->key));
    for (size_t i = 0; i < count; i++) {
        unsigned ours = key_spec_flags(left->key, i), theirs = key_spec_flags(right->key, i);
        if (ours && theirs && ours != theirs)
            return fail(FARO_E_ARGUMENT,
                        "key column %zu has different flags in {by} and {right-by}; "
                        "give them once, and they hold for both sides",
                        i + 1);
    }
    return FARO_OK;
}

/* The length of the first column of a list. */
static size_t column_length(const char *list)
{
    size_t length = 0;
    for (bool quoted = false; list[length] && (quoted || list[length] != ','); length++)
        quoted ^= list[length] == '"';
    return length;
}

/* Spells the columns of `own`, with the flags of `other` for those that have none. */
static char *columns_with_flags(const struct key_spec *own, const struct key_spec *other)
{
    const char *by = key_spec_by(own);
    char letters[12];
    char *list = malloc(strlen(by) + column_count(own) * (sizeof letters + 1) + 1), *end = list;

    for (size_t i = 0; list && i < column_count(own); i++) {
        size_t length = column_length(by);
        key_flags_spell(key_spec_flags(own, i) ? 0 : key_spec_flags(other, i), letters);
        end +=
            sprintf(end, "%s%.*s%s%s", i ? "," : "", (int)length, by, *letters ? ":" : "", letters);
        by += length + (by[length] == ',');
    }
    return list;
}

static faro_status encode_empty_key(const struct input *own, struct join_key *key)
{
    struct field fields[COLUMNS_MAX];
    struct key_buffer buffer = {.budget = own->job->budget};
    static const uint8_t quotes[2 + SLACK_BYTES] = "\"\"";
    struct bytes encoded;

    for (size_t i = 0; i < key->columns->count; i++)
        fields[i] = (struct field){.raw = {quotes, 2}, .type = FIELD_STRING};
    faro_status status = key_of_fields(key->spec, fields, &buffer, &encoded);
    if (status == FARO_OK && encoded.size <= sizeof key->empty)
        memcpy(key->empty, encoded.data, key->empty_size = encoded.size);
    key_buffer_free(&buffer);
    return status;
}

static faro_status bind_key(const struct input *own, const struct input *other, enum join_side side,
                            struct join_key *key)
{
    bool json = own->format.kind == FORMAT_JSONL, other_json = other->format.kind == FORMAT_JSONL;
    char *by = NULL;

    if (column_count(own->key) && !(by = columns_with_flags(own->key, other->key)))
        return fail_memory();
    struct key_options options = {
        .by = by, .header = own->header, .json_as_text = !(json && other_json), .side = side + 1};
    options.rules = own->rules;
    options.sides[side] = own->key;
    options.sides[other_side(side)] = other->key;
    faro_status status = key_spec_open(&own->format, &options, &key->spec);
    free(by);
    TRY(status);

    if (!column_count(key->spec))
        return FARO_OK;
    key->columns = key_spec_columns(key->spec);
    key->checked = json || own->format.null_bytes;
    return format_is_text(&own->format) ? encode_empty_key(own, key) : FARO_OK;
}

faro_status join_keys_open(struct input *const inputs[2], struct join_key keys[2])
{
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const struct input *own = inputs[side], *other = inputs[other_side(side)];
        if (input_is_blank(own))
            continue;
        if (input_is_blank(other))
            other = own;
        TRY(check_comparable(own, other));
        TRY(bind_key(own, other, side, &keys[side]));
    }
    return FARO_OK;
}

void join_keys_close(struct join_key keys[2])
{
    key_spec_close(keys[SIDE_LEFT].spec);
    key_spec_close(keys[SIDE_RIGHT].spec);
}

faro_status join_key_check(const struct join_key *key, enum join_side side,
                           const struct field *fields, struct key_buffer *buffer,
                           struct bytes *encoded)
{
    bool null = false;

    TRY(key_of_fields(key->spec, fields, buffer, encoded));
    for (size_t i = 0; i < key->columns->count; i++)
        null |= field_is_null(&fields[i]);
    if (!null)
        return FARO_OK;
    TRY(region_grow(&buffer->keys, buffer->budget, encoded->size + 1));
    buffer->keys.data[encoded->size] = side;
    *encoded = (struct bytes){buffer->keys.data, encoded->size + 1};
    return FARO_OK;
}

faro_status join_key_check_met(const struct join_key *key, const struct input *input, uint64_t met)
{
    for (size_t i = 0; key->checked && i < key->columns->count; i++)
        if (!(met >> i & 1)) {
            faro_status status = input_refuse_member(input, key->columns->at[i].name);
            return fail(status, "%s (give {right-by} if the sides' names differ)", message_get());
        }
    return FARO_OK;
}
