/* Binds a join's keys, and encodes the ones that need checking. */
#include "ops/join/join_key.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/arrow/type.h"
#include "source/findings.h"

static size_t column_count(const struct key_spec *spec)
{
    return key_spec_columns(spec)->count;
}

/* Only values of one family can be equal. */
enum key_family {
    FAMILY_TEXT,
    FAMILY_NUMBER,
    FAMILY_POINT_IN_TIME,
    FAMILY_TIME_OF_DAY,
    FAMILY_INTERVAL,
    FAMILY_BOOLEAN,
    FAMILY_NESTED,
};

/* NULL for text. */
static const struct row_node *node_of(const struct key_spec *spec, size_t column)
{
    const struct columns *columns = key_spec_columns(spec);
    const struct row_schema *schema = columns->format.schema;
    return schema ? &schema->nodes[columns->at[column].index] : NULL;
}

static enum key_family family_of(const struct key_spec *spec, size_t column)
{
    const struct row_node *node = node_of(spec, column);
    if (!node)
        return FAMILY_TEXT;
    if (node->kind != NODE_LEAF || node->max_repetition)
        return FAMILY_NESTED;
    if (scalar_is_temporal(node->type))
        return node->type.kind == SCALAR_TIME ? FAMILY_TIME_OF_DAY : FAMILY_POINT_IN_TIME;
    if (scalar_is_number(node->type))
        return FAMILY_NUMBER;
    if (node->type.kind == SCALAR_INTERVAL)
        return FAMILY_INTERVAL;
    return node->type.kind == SCALAR_BOOL ? FAMILY_BOOLEAN : FAMILY_TEXT;
}

/* Text is read as what the other side's column is, unless a flag says how. */
static unsigned implied_flags(const struct key_spec *a, const struct key_spec *b, size_t column)
{
    enum key_family ours = family_of(a, column), theirs = family_of(b, column);
    if ((ours == FAMILY_TEXT) == (theirs == FAMILY_TEXT))
        return 0;
    enum key_family typed = ours == FAMILY_TEXT ? theirs : ours;
    return typed == FAMILY_NUMBER ? KEY_NUMERIC : typed == FAMILY_POINT_IN_TIME ? KEY_TIME : 0;
}

static faro_status check_families(const struct input *left, const struct input *right,
                                  size_t column)
{
    static const char *const words[] = {"text",      "numbers",  "points in time", "times of day",
                                        "intervals", "booleans", "nested values"};
    enum key_family ours = family_of(left->key, column), theirs = family_of(right->key, column);
    bool has_text_side = !left->format.schema || !right->format.schema;
    if (ours == theirs || implied_flags(left->key, right->key, column) ||
        (has_text_side && MAX(ours, theirs) != FAMILY_NESTED))
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "key column %zu has %s in %s and %s in %s, so nothing could match; name other "
                "columns with {by} or {right-by}",
                column + 1, words[ours], left->name, words[theirs], right->name);
}

/* As seconds do from milliseconds, or pandas' periods of a day from those of a month. */
static bool differ_in_unit(const struct row_node *a, const struct row_node *b)
{
    if (!a || !b || a->type.kind != SCALAR_INT || b->type.kind != SCALAR_INT)
        return false;
    if (arrow_has_unit(a) && arrow_has_unit(b))
        return strcmp(arrow_format_of(a), arrow_format_of(b)) != 0;
    return arrow_has_extension(a) && arrow_has_extension(b) && !arrow_same_extension(a, b);
}

static faro_status check_comparable(const struct input *left, const struct input *right)
{
    size_t count = column_count(left->key);
    if (count != column_count(right->key))
        return fail(FARO_E_ARGUMENT,
                    "{by} names %zu key columns and {right-by} names %zu; give as many of each",
                    count, column_count(right->key));
    if (!count && !left->format.schema != !right->format.schema)
        return fail(FARO_E_ARGUMENT,
                    "no line equals a row of Parquet or Arrow; name the key with {by}");
    for (size_t i = 0; i < count; i++) {
        TRY(check_families(left, right, i));
        if (differ_in_unit(node_of(left->key, i), node_of(right->key, i)))
            return fail(
                FARO_E_ARGUMENT,
                "key column %zu has one unit in %s and another in %s; cast them to one type", i + 1,
                left->name, right->name);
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

/* Spells the columns of `own`, with the flags that hold for both sides. */
static char *columns_with_flags(const struct key_spec *own, const struct key_spec *other)
{
    const char *by = key_spec_by(own);
    char letters[12];
    char *list = malloc(strlen(by) + column_count(own) * (sizeof letters + 1) + 1), *end = list;

    for (size_t i = 0; list && i < column_count(own); i++) {
        size_t length = column_length(by);
        unsigned given = key_spec_flags(own, i), flags = given | key_spec_flags(other, i);
        flags |= flags & ~KEY_REVERSE ? 0 : implied_flags(own, other, i);
        key_flags_spell(flags & ~given, letters);
        end += sprintf(end, "%s%.*s%s%s", i ? "," : "", (int)length, by,
                       *letters && !given ? ":" : "", letters);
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
    bool has_types = own->format.kind == FORMAT_JSONL || own->format.schema;
    char *by = NULL;

    if (column_count(own->key) && !(by = columns_with_flags(own->key, other->key)))
        return fail_memory();
    struct key_options options = {.by = by,
                                  .header = own->header,
                                  .json_as_text =
                                      !has_types || own->format.kind != other->format.kind,
                                  .side = side + 1};
    options.rules = own->rules;
    options.sides[side] = own->key;
    options.sides[other_side(side)] = other->key;
    faro_status status = key_spec_open(&own->format, &options, &key->spec);
    free(by);
    TRY(status);

    if (!column_count(key->spec))
        return FARO_OK;
    key->columns = key_spec_columns(key->spec);
    key->checked = has_types || own->format.null_bytes;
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
    for (size_t i = 0; key->checked && !input->format.schema && i < key->columns->count; i++)
        if (!(met >> i & 1)) {
            faro_status status = input_refuse_member(input, key->columns->at[i].name);
            return fail(status, "%s (give {right-by} if the sides' names differ)", message_get());
        }
    return FARO_OK;
}
