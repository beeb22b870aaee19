/*
 * Encodes and hashes keys. Records go through the shortcut in plain_keys.h where the spec has one.
 * The loops here take the others.
 */
#include "key/key.h"

#include <assert.h>

#include "base/machine.h"
#include "format/cell.h"
#include "key/collate.h"
#include "key/gnu_line.h"
#include "key/key_parts.h"
#include "key/partition_hash.h"
#include "key/typed_key.h"

/* If the shortcut takes fewer than the first number of records, it is skipped for the second. */
#define SHORTCUT_LEAST_RECORDS 4
#define SHORTCUT_PAUSE_RECORDS 64

enum shape {
    SHAPE_ONE_FIELD, /* of lines or CSV */
    SHAPE_RECORD,
    SHAPE_GNU,
    SHAPE_COLUMNS,
};

static enum shape shape_of(const struct key_spec *spec)
{
    if (spec->source != KEY_FROM_COLUMNS)
        return spec->source == KEY_FROM_GNU ? SHAPE_GNU : SHAPE_RECORD;
    if (spec->null_is_empty && spec->parts->flags & KEY_NUMERIC)
        return SHAPE_COLUMNS;
    const struct format *format = &spec->columns.format;
    bool splits = format->kind == FORMAT_LINES || format->kind == FORMAT_CSV;
    return spec->part_count == 1 && splits && !format->null_bytes ? SHAPE_ONE_FIELD : SHAPE_COLUMNS;
}

static const struct plain_kernel *plain_kernel(void)
{
#ifdef __x86_64__
    if (machine_has_avx2())
        return &plain_kernel_avx2;
#endif
    return &plain_kernel_portable;
}

/* The next record to offer the shortcut, which has just taken `taken` and stopped at `at`. */
static uint32_t next_try(uint32_t at, uint32_t taken)
{
    return at + (taken < SHORTCUT_LEAST_RECORDS ? SHORTCUT_PAUSE_RECORDS : 1);
}

static faro_status apply_number_format(const struct key_spec *spec, const struct key_part *part,
                                       struct key_buffer *buffer, struct bytes *value)
{
    size_t size;
    TRY(region_grow(&buffer->spare, buffer->budget, MAX(value->size, 1)));
    if (number_make_plain(spec->columns.format.numbers, *value, buffer->spare.data, &size))
        *value = (struct bytes){buffer->spare.data, size};
    else if (part->name)
        return fail(FARO_E_INPUT, "%s in column %s is not written like %s; mend it",
                    quoted_text(*value).text, quoted_text(bytes_of_string(part->name)).text,
                    number_format_example(spec->columns.format.numbers));
    return FARO_OK;
}

/* Counts a value like 1,234.5 or 1,5K, of which the flags g and h read only the first digits. */
static void note_grouping(struct key_note *note, unsigned flags, struct bytes value)
{
    uint64_t marks =
        match64(value.data, ',') | match64(value.data, ' ') | match64(value.data, '\'');
    uint64_t points = match64(value.data, '.') & low_bits(value.size);
    if (!(marks & low_bits(value.size)) && !(points & (points - 1)))
        return;
    value = without_outer_blanks(value);
    while (flags & KEY_HUMAN && value.size && is_letter(value.data[value.size - 1]))
        value.size--;
    unsigned formats = number_formats_reading(value);
    note->grouped += formats != 0;
    note->wrong_formats |= formats ? ~formats : 0;
}

/* A field's value after the number format and the flags b, d, f, i and t. */
static faro_status filtered_value(const struct key_spec *spec, const struct key_part *part,
                                  const struct field *field, struct key_buffer *buffer,
                                  struct bytes *value)
{
    TRY(field_value(field, &buffer->spare, buffer->budget, value));
    if (UNLIKELY(spec->columns.format.numbers) && part->flags & KEY_NUMBERS &&
        field->type != FIELD_NUMBER)
        TRY(apply_number_format(spec, part, buffer, value));
    if (part->flags & (KEY_GENERAL | KEY_HUMAN) && part->name)
        note_grouping(&buffer->notes[part - spec->parts], part->flags, *value);
    if (part->flags & KEY_BLANKS_START)
        *value = without_leading_blanks(*value);
    if (part->flags & KEY_TIME)
        return collate_seconds(value, spec_date_format(spec), part->name, buffer);
    if (part->flags & KEY_LOCALE)
        return key_locale_filter(spec->rules->locale, part->flags, buffer, value);
    return part->flags & KEY_FILTERS ? collate_filter(part->flags, buffer, value) : FARO_OK;
}

/* Whether the part compares JSON by its types, and not as the text that a flag interprets. */
static bool is_typed(const struct key_part *part)
{
    return part->kind == PART_JSON && !(part->flags & (KEY_DECIMALS | KEY_COLLATIONS | KEY_LISTED));
}

static bool is_numeric(const struct key_part *part, const struct field *field)
{
    return (part->flags & KEY_DECIMALS) || (is_typed(part) && field->type == FIELD_NUMBER);
}

/* Whether a field is a scalar that goes by its binary value, and not by its text. */
static ALWAYS_INLINE bool is_own_key(const struct key_part *part, const struct field *field)
{
    return field->type == FIELD_SCALAR && part->is_binary;
}

/* A value that has been filtered. */
static faro_status encode_value(const struct key_spec *spec, const struct key_part *part,
                                struct bytes value, struct key_buffer *buffer)
{
    const struct key_locale *locale = part->flags & KEY_LOCALE ? spec->rules->locale : NULL;
    if (part->flags & KEY_DECIMALS)
        return collate_number(value, part->name, spec->na, buffer);
    if (part->flags & KEY_LISTED)
        return collate_listed(part->list, value, buffer);
    if (locale && part->flags & KEY_MONTH)
        return key_buffer_put(buffer, key_locale_month(locale, value));
    if (part->flags & KEY_COLLATIONS)
        return collate_special(part->flags, spec->salt, value, buffer);
    /* For a column, ties are broken, so that only identical values have equal keys. */
    if (locale && key_locale_collation(locale))
        return collation_add(key_locale_collation(locale), value, spec->source != KEY_FROM_GNU,
                             buffer);
    return collate_text(value, buffer);
}

static faro_status encode_ascending(const struct key_spec *spec, const struct key_part *part,
                                    const struct field *field, struct key_buffer *buffer)
{
    if (part->kind == PART_BYTES) {
        uint8_t *out;
        TRY(key_buffer_room(buffer, field->raw.size, &out));
        return key_buffer_end_at(buffer, mempcpy(out, field->raw.data, field->raw.size));
    }
    if (part->kind == PART_CELLS)
        return typed_key_add_cells(spec->columns.format.schema, part->node, field->raw, buffer);
    if (UNLIKELY(field->type == FIELD_MISSING))
        buffer->notes[part - spec->parts].missing++;
    if (UNLIKELY(field_nonfinite(field)) && is_numeric(part, field))
        return collate_nonfinite(field_nonfinite(field), buffer);
    if (part->kind == PART_JSON) {
        uint8_t type = field->type < FIELD_PLAIN ? field->type : FIELD_STRING;
        if (field_is_null(field) || (is_typed(part) && type < FIELD_NUMBER))
            return key_buffer_put(buffer, type);
        if (is_typed(part) && type == FIELD_NUMBER)
            return collate_number(field->raw, part->name, spec->na, buffer);
        type = KEY_ABOVE_NUMBERS + (is_typed(part) ? type : FIELD_STRING);
        if (!(part->flags & KEY_DECIMALS))
            TRY(key_buffer_put(buffer, type));
    }
    struct bytes value;
    TRY(filtered_value(spec, part, field, buffer, &value));
    return encode_value(spec, part, value, buffer);
}

static ALWAYS_INLINE faro_status encode_part(const struct key_spec *spec,
                                             const struct key_part *part, struct field field,
                                             struct key_buffer *buffer)
{
    size_t start = buffer->used;
    bool plain = field.type == FIELD_PLAIN && part->kind == PART_TEXT;
    unsigned flags = part->flags & ~KEY_REVERSE;
    if (plain && !flags)
        TRY(collate_text(field.raw, buffer));
    else if (plain && flags == KEY_NUMERIC)
        TRY(collate_number(field.raw, part->name, spec->na, buffer));
    else if (is_own_key(part, &field))
        TRY(typed_key_add_scalar(field.scalar, field.raw, buffer));
    else /* A copy, so that `field` can stay in registers on the other paths. */
        TRY(encode_ascending(spec, part, (struct field[]){field}, buffer));
    if (part->flags & KEY_REVERSE)
        for (uint8_t *at = buffer->keys.data + start; at < buffer->keys.data + buffer->used;
             at += 8)
            store_le64(at, ~load_le64(at));
    return FARO_OK;
}

static bool is_null(const struct key_part *part, const struct field *field)
{
    return field_is_null(field) || (part->flags & KEY_NUMERIC && field->type != FIELD_SCALAR &&
                                    cell_is_na(field_unquoted(field)));
}

static ALWAYS_INLINE faro_status encode_fields(const struct key_spec *spec,
                                               const struct field *fields,
                                               struct key_buffer *buffer)
{
    size_t start = buffer->used;
    for (size_t i = 0; i < spec->part_count; i++)
        TRY(encode_part(spec, &spec->parts[i], fields[i], buffer));
    for (size_t i = 0; spec->null_is_empty && i < spec->part_count; i++)
        buffer->used = is_null(&spec->parts[i], &fields[i]) ? start : buffer->used;
    return FARO_OK;
}

/* To GNU sort, a CR is data. */
static ALWAYS_INLINE struct bytes gnu_content(const struct format *format, struct bytes record)
{
    if (format_is_text(format))
        return (struct bytes){record.data, record.size - 1};
    return format_content(format, record);
}

static ALWAYS_INLINE faro_status encode_record(enum shape shape, const struct key_spec *spec,
                                               struct bytes record, struct key_buffer *buffer)
{
    const struct columns *columns = &spec->columns;
    if (shape == SHAPE_RECORD)
        return encode_part(spec, spec->parts, plain_field(format_content(&columns->format, record)),
                           buffer);
    if (shape == SHAPE_ONE_FIELD) {
        struct field field;
        TRY(split_column(columns, record, &field));
        return encode_part(spec, spec->parts, field, buffer);
    }
    if (shape == SHAPE_COLUMNS) {
        struct field fields[COLUMNS_MAX];
        TRY(columns_pick(columns, record, fields));
        return encode_fields(spec, fields, buffer);
    }
    struct gnu_line line = gnu_line_of(gnu_content(&columns->format, record), spec->separator);
    for (const struct key_part *part = spec->parts; part < spec->parts + spec->part_count; part++)
        TRY(encode_part(spec, part, plain_field(gnu_key_find(&part->place, line)), buffer));
    return FARO_OK;
}

faro_status key_of_fields(const struct key_spec *spec, const struct field *fields,
                          struct key_buffer *buffer, struct bytes *key)
{
    buffer->used = 0;
    TRY(encode_fields(spec, fields, buffer));
    *key = (struct bytes){buffer->keys.data, buffer->used};
    return FARO_OK;
}

faro_status key_append_fields(const struct key_spec *spec, const struct field *fields,
                              struct key_buffer *buffer)
{
    return encode_fields(spec, fields, buffer);
}

/* Takes only as many records as are sure to fit the buffer, and to leave some of `room_bytes`. */
static uint32_t encode_by_shortcut(const struct key_spec *spec, struct records records,
                                   size_t overhead_bytes, size_t room_bytes,
                                   struct key_buffer *buffer, uint32_t *key_ends)
{
    size_t most_bytes = spec->plain.part_count * PLAIN_PART_BYTES;
    records.count = MIN(records.count, (buffer->keys.size - buffer->used) / most_bytes);
    records.count =
        MIN(records.count, (room_bytes - (room_bytes != 0)) / (most_bytes + overhead_bytes));
    if (!records.count)
        return 0;
    uint32_t taken =
        plain_kernel()->encode(&spec->plain, &records, buffer->keys.data, buffer->used, key_ends);
    if (taken)
        buffer->used = key_ends[taken - 1];
    return taken;
}

static ALWAYS_INLINE faro_status encode_as(enum shape shape, const struct key_spec *spec,
                                           struct records records, size_t overhead_bytes,
                                           size_t room_bytes, struct key_buffer *buffer,
                                           uint32_t *key_ends, uint32_t *done)
{
    faro_status status = FARO_OK;
    size_t start = buffer->used, end = start;
    uint32_t count = 0, try_at = spec->plain.part_count ? 0 : UINT32_MAX;
    while (count < records.count) {
        if (UNLIKELY(count == try_at)) {
            uint32_t taken = encode_by_shortcut(
                spec, records_range(&records, count, records.count), overhead_bytes,
                room_bytes - (end - start + count * overhead_bytes), buffer, key_ends + count);
            count += taken;
            end = buffer->used;
            try_at = next_try(count, taken);
            continue;
        }
        status = encode_record(shape, spec, records_value(&records, count), buffer);
        if (UNLIKELY(status != FARO_OK))
            break;
        key_ends[count++] = end = buffer->used;
        if (end - start + count * overhead_bytes >= room_bytes)
            break;
    }
    buffer->used = end;
    *done = count;
    return status;
}

faro_status key_encode(const struct key_spec *spec, const struct records *records,
                       size_t overhead_bytes, size_t room_bytes, struct key_buffer *buffer,
                       uint32_t *key_ends, uint32_t *done)
{
#define ENCODE_AS(shape)                                                                           \
    encode_as(shape, spec, *records, overhead_bytes, room_bytes, buffer, key_ends, done)
    switch (shape_of(spec)) {
    case SHAPE_ONE_FIELD:
        return ENCODE_AS(SHAPE_ONE_FIELD);
    case SHAPE_RECORD:
        return ENCODE_AS(SHAPE_RECORD);
    case SHAPE_GNU:
        return ENCODE_AS(SHAPE_GNU);
    default:
        return ENCODE_AS(SHAPE_COLUMNS);
    }
#undef ENCODE_AS
}

/* The bytes that are hashed for a field. Fields with equal keys have equal ones. */
static faro_status hashed_form(const struct key_spec *spec, const struct key_part *part,
                               const struct field *field, struct key_buffer *buffer,
                               struct bytes *form)
{
    if (UNLIKELY(field->type == FIELD_MISSING))
        buffer->notes[part - spec->parts].missing++;
    if (is_own_key(part, field) && field->scalar.kind >= SCALAR_INT)
        return typed_key_spell(field->scalar, field->raw, buffer, form);
    if (part->kind == PART_CELLS) {
        size_t start = buffer->used;
        TRY(encode_ascending(spec, part, field, buffer));
        *form = (struct bytes){buffer->keys.data + start, buffer->used - start};
        buffer->used = start;
        return FARO_OK;
    }
    if (is_typed(part) && field->type <= FIELD_NUMBER)
        TRY(field_value(field, &buffer->spare, buffer->budget, form));
    else
        TRY(filtered_value(spec, part, field, buffer, form));
    size_t start = buffer->used;
    if (is_numeric(part, field) && !field_nonfinite(field)) {
        struct decimal number;
        bool empty;
        uint8_t *out;
        TRY(collate_read_number(*form, part->name, &number, &empty));
        TRY(key_buffer_room(buffer, form->size + DECIMAL_EXTRA_BYTES, &out));
        *form = (struct bytes){out, empty ? 0 : decimal_spell(&number, out) - out};
    } else if ((part->flags & KEY_COLLATIONS) && !(part->flags & KEY_RANDOM)) {
        TRY(part->flags & KEY_HUMAN ? collate_human_for_hash(*form, buffer)
                                    : encode_value(spec, part, *form, buffer));
        *form = (struct bytes){buffer->keys.data + start, buffer->used - start};
        buffer->used = start;
    }
    return FARO_OK;
}

static ALWAYS_INLINE faro_status hash_part(const struct key_spec *spec, const struct key_part *part,
                                           struct field field, struct key_buffer *buffer,
                                           uint64_t *hash)
{
    struct bytes form = field.raw;
    if (field.type != FIELD_PLAIN || (part->flags & ~KEY_REVERSE) || part->kind == PART_CELLS) {
        struct bytes made;
        TRY(hashed_form(spec, part, (struct field[]){field}, buffer, &made));
        form = made;
    }
    *hash = partition_hash(form, *hash);
    return FARO_OK;
}

static ALWAYS_INLINE faro_status hash_record(enum shape shape, const struct key_spec *spec,
                                             struct bytes record, struct key_buffer *buffer,
                                             uint64_t *hash)
{
    const struct columns *columns = &spec->columns;
    *hash = 0;
    if (shape == SHAPE_RECORD)
        return hash_part(spec, spec->parts, plain_field(format_content(&columns->format, record)),
                         buffer, hash);
    if (shape == SHAPE_ONE_FIELD) {
        struct field field;
        TRY(split_column(columns, record, &field));
        return hash_part(spec, spec->parts, field, buffer, hash);
    }
    struct field fields[COLUMNS_MAX];
    TRY(columns_pick(columns, record, fields));
    for (size_t i = 0; i < spec->part_count; i++)
        TRY(hash_part(spec, &spec->parts[i], fields[i], buffer, hash));
    return FARO_OK;
}

static ALWAYS_INLINE faro_status partition_as(enum shape shape, const struct key_spec *spec,
                                              struct records records, uint32_t partition_count,
                                              struct key_buffer *buffer,
                                              uint32_t *restrict partitions, uint32_t *done)
{
    uint64_t reciprocal = UINT64_MAX / partition_count, hash;
    faro_status status = FARO_OK;
    bool has_shortcut = spec->plain.part_count == 1 && !spec->plain.parts[0].numeric;
    uint32_t count = 0, try_at = has_shortcut ? 0 : UINT32_MAX;
    while (count < records.count) {
        if (UNLIKELY(count == try_at)) {
            struct records rest = records_range(&records, count, records.count);
            uint32_t taken =
                plain_kernel()->partition(&spec->plain, &rest, partition_count, partitions + count);
            count += taken;
            try_at = next_try(count, taken);
            continue;
        }
        status = hash_record(shape, spec, records_value(&records, count), buffer, &hash);
        if (UNLIKELY(status != FARO_OK))
            break;
        partitions[count++] = partition_of_hash(hash, partition_count, reciprocal);
    }
    *done = count;
    return status;
}

/* Spark reads an empty cell as null, unless other cells are said to be null. */
static faro_status spark_hash_field(const struct key_spec *spec, const struct key_part *part,
                                    const struct field *field, struct bytes form,
                                    struct key_buffer *buffer, uint32_t *hash)
{
    enum spark_kind kind = part->spark_type.kind;
    bool is_seconds = part->flags & KEY_TIME || (part->is_binary && field->type == FIELD_SCALAR);
    if (field_is_null(field) || (!form.size && (part->kind != PART_JSON || kind != SPARK_STRING)) ||
        (kind != SPARK_STRING && cell_is_na(form)))
        return FARO_OK;
    if ((kind == SPARK_DATE || kind == SPARK_TIMESTAMP) && !is_seconds)
        TRY(collate_seconds(&form, spec_date_format(spec), part->name, buffer));
    bool is_guess = !spec->rules->hash_types && field->type < FIELD_PLAIN;
    if ((is_guess && field->type != FIELD_STRING) || !spark_hash(part->spark_type, form, hash))
        return fail(FARO_E_INPUT, "%s in column %s does not fit %s; name its type in {hash-types}",
                    quoted_text(form).text, quoted_text(bytes_of_string(part->name)).text,
                    spec->hash_name);
    return FARO_OK;
}

static faro_status foreign_partition(const struct key_spec *spec, struct bytes record,
                                     uint32_t partition_count, struct key_buffer *buffer,
                                     uint32_t *partition)
{
    struct field fields[COLUMNS_MAX];
    struct bytes form = {0};
    uint32_t hash = SPARK_SEED;
    if (spec->source == KEY_FROM_RECORD)
        fields[0] = plain_field(format_content(&spec->columns.format, record));
    else
        TRY(columns_pick(&spec->columns, record, fields));
    for (size_t i = 0; i < spec->part_count; i++) {
        TRY(hashed_form(spec, &spec->parts[i], &fields[i], buffer, &form));
        if (spec->hash == HASH_SPARK)
            TRY(spark_hash_field(spec, &spec->parts[i], &fields[i], form, buffer, &hash));
    }
    *partition = spec->hash == HASH_SPARK   ? spark_partition(hash, partition_count)
                 : spec->hash == HASH_KAFKA ? kafka_hash(form) % partition_count
                                            : hadoop_hash(form) % partition_count;
    return FARO_OK;
}

faro_status key_partition(const struct key_spec *spec, const struct records *records,
                          uint32_t partition_count, struct key_buffer *buffer, uint32_t *partitions,
                          uint32_t *done)
{
#define PARTITION_AS(shape)                                                                        \
    partition_as(shape, spec, *records, partition_count, buffer, partitions, done)
    assert(spec->source != KEY_FROM_GNU);
    if (spec->hash != HASH_XXH3) {
        for (*done = 0; *done < records->count; ++*done)
            TRY(foreign_partition(spec, records_value(records, *done), partition_count, buffer,
                                  &partitions[*done]));
        return FARO_OK;
    }
    switch (shape_of(spec)) {
    case SHAPE_ONE_FIELD:
        return PARTITION_AS(SHAPE_ONE_FIELD);
    case SHAPE_RECORD:
        return PARTITION_AS(SHAPE_RECORD);
    default:
        return PARTITION_AS(SHAPE_COLUMNS);
    }
#undef PARTITION_AS
}

faro_status key_of_record(const struct key_spec *spec, struct bytes record,
                          struct key_buffer *buffer, struct bytes *key)
{
    buffer->used = 0;
    if (UNLIKELY(spec->hash ==
                 HASH_SPARK)) /* so that --rejects finds a value that cannot be hashed */
        TRY(foreign_partition(spec, record, 1, buffer, &(uint32_t){0}));
    TRY(encode_record(shape_of(spec), spec, record, buffer));
    *key = (struct bytes){buffer->keys.data, buffer->used};
    return FARO_OK;
}
