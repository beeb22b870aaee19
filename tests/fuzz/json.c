/*
 * JSON paths and keys, against Jansson: the same texts are valid, a path leads to the same value,
 * and two keys compare as their values do.
 *
 *     | a --by of one path | newline | record | newline | record |
 */
#include <jansson.h>
#include <stdlib.h>

#include "fuzz/fuzz.h"
#include "key/key.h"

struct sample {
    json_t *root;
    const json_t *value;
    enum field_type type;
    struct bytes key;
    struct key_buffer buffer;
};

/* RFC 8259 leaves these to the parser, and Jansson is the stricter. */
static bool is_matter_of_taste(const json_error_t *error)
{
    enum json_error_code code = json_error_code(error);
    return code == json_error_invalid_utf8 || code == json_error_null_byte_in_key ||
           code == json_error_numeric_overflow || strstr(error->text, "invalid Unicode");
}

static const json_t *follow(const json_t *value, const struct json_path *path)
{
    for (size_t i = 0; i < path->count; i++)
        value = json_is_array(value)
                    ? json_array_get(value, path->steps[i].index)
                    : json_object_getn(value, (const char *)path->steps[i].name.data,
                                       path->steps[i].name.size);
    return value;
}

static enum field_type type_of(const json_t *value)
{
    static const enum field_type types[] = {
        [JSON_OBJECT] = FIELD_OBJECT, [JSON_ARRAY] = FIELD_ARRAY, [JSON_STRING] = FIELD_STRING,
        [JSON_REAL] = FIELD_NUMBER,   [JSON_TRUE] = FIELD_TRUE,   [JSON_FALSE] = FIELD_FALSE,
        [JSON_NULL] = FIELD_NULL,
    };
    return value ? types[json_typeof(value)] : FIELD_MISSING;
}

static json_t *load(struct bytes text, json_error_t *error)
{
    return json_loadb((const char *)text.data, text.size,
                      JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, error);
}

static struct bytes string_of(const json_t *value)
{
    return (struct bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

static void check_field(const struct field *field, const json_t *expected)
{
    struct region spare = {0};
    require(field->type == type_of(expected));
    json_t *found = load(field->raw, NULL);
    require(!expected || json_equal(found, expected));
    json_decref(found);
    struct bytes value;
    require_ok(field_value(field, &spare, &fuzz_budget, &value));
    require(field->type != FIELD_STRING || bytes_equal(value, string_of(expected)));
    region_free(&spare);
}

/* Returns whether both parsers have a value for it. */
static bool read_sample(const struct key_spec *spec, struct bytes line, struct sample *sample)
{
    const struct columns *columns = key_spec_columns(spec);
    struct bytes record = fuzz_copy(line, "\n");
    struct field fields[COLUMNS_MAX];
    json_error_t error;
    sample->root = load(line, &error);
    faro_status status = columns_pick(columns, record, fields);
    if (memchr(line.data, '\0', line.size)) /* which Jansson overlooks after a number */
        require(status != FARO_OK);
    else if (sample->root)
        require(status == FARO_OK || status == FARO_E_LIMIT);
    else
        require(status != FARO_OK || is_matter_of_taste(&error));

    bool known = sample->root && status == FARO_OK;
    for (size_t i = columns->count; known && i-- > 0;) {
        sample->value = follow(sample->root, &columns->paths[i]);
        sample->type = type_of(sample->value);
        check_field(&fields[i], sample->value);
    }
    known &= key_of_record(spec, record, &sample->buffer, &sample->key) == FARO_OK;
    fuzz_free(record);
    return known;
}

static int sign_of(double difference)
{
    return (difference > 0) - (difference < 0);
}

static void check_order(const struct sample *a, const struct sample *b)
{
    int sign = sign_of(bytes_compare(a->key, b->key));
    if (a->type != b->type || a->type < FIELD_NUMBER) {
        require(sign == sign_of((int)a->type - (int)b->type));
    } else if (a->type == FIELD_STRING) {
        require(sign == sign_of(bytes_compare(string_of(a->value), string_of(b->value))));
    } else if (a->type == FIELD_NUMBER) {
        /* Numbers that differ may round to one double, but never change places. */
        int rounded = sign_of(json_real_value(a->value) - json_real_value(b->value));
        require(!rounded || sign == rounded);
    }
}

void fuzz_json(struct bytes input)
{
    struct sample a = {.buffer.budget = &fuzz_budget}, b = {.buffer.budget = &fuzz_budget};
    struct format format = format_of_kind(FORMAT_JSONL);
    char *by = fuzz_string(fuzz_take_line(&input));
    struct key_spec *spec;
    faro_status status = key_spec_open(&format, &(struct key_options){.by = by}, &spec);
    free(by);
    if (status != FARO_OK)
        return;
    bool known = read_sample(spec, fuzz_take_line(&input), &a);
    known &= read_sample(spec, fuzz_take_line(&input), &b);
    if (known && key_spec_columns(spec)->count == 1 && !key_spec_flags(spec, 0))
        check_order(&a, &b);
    json_decref(a.root);
    json_decref(b.root);
    key_buffer_free(&a.buffer);
    key_buffer_free(&b.buffer);
    key_spec_close(spec);
}
