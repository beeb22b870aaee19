/* Builds and describes key specs. */
#include <stdio.h>
#include <stdlib.h>

#include "format/row_schema.h"
#include "key/collate.h"
#include "key/key.h"
#include "key/part_rules.h"

static faro_status allocate(const struct format *format, size_t most_parts, struct key_spec **spec)
{
    *spec = calloc(1, sizeof **spec + most_parts * sizeof(struct key_part));
    if (!*spec)
        return fail_memory();
    (*spec)->columns.format = *format;
    (*spec)->na = KEY_EMPTY_CELL;
    return FARO_OK;
}

void key_spec_close(struct key_spec *spec)
{
    if (!spec)
        return;
    columns_free(&spec->columns);
    free(spec->description);
    free(spec->by);
    free(spec->hash_name);
    free(spec);
}

static void print_flags(FILE *out, unsigned flags)
{
    char letters[12];
    key_flags_spell(flags, letters);
    if (*letters)
        fprintf(out, ":%s", letters);
}

static void print_encoding(FILE *out, const struct key_spec *spec, size_t index)
{
    const struct key_part *part = &spec->parts[index];
    if (spec->source != KEY_FROM_COLUMNS)
        fputs(spec->source == KEY_FROM_GNU ? "gnu" : "record", out);
    else if (part->kind == PART_BYTES)
        fprintf(out, "bytes%zu", spec->columns.at[index].length);
    else
        fputs(part->kind == PART_JSON ? "json" : part->kind == PART_CELLS ? "cells" : "text", out);
    print_flags(out, part->flags);
    part_print_rules(out, spec, part);
}

static void print_hash(FILE *out, const struct key_spec *spec, size_t index)
{
    static const char *const names[] = {KEY_HASH_NAME, "spark:", "kafka", "hadoop"};
    fputs(index ? "" : names[spec->hash], out);
    if (spec->hash == HASH_SPARK)
        spark_type_print(out, spec->parts[index].spark_type);
}

static void print_step(FILE *out, const struct json_step *step, bool first)
{
    if (step->index != SIZE_MAX) {
        fprintf(out, "[%.*s]", (int)step->name.size, step->name.data);
        return;
    }
    bool plain = step->name.size && !is_digit(*step->name.data);
    for (size_t i = 0; i < step->name.size; i++)
        plain &= !strchr("\".,:[ \t\n", step->name.data[i]);
    fprintf(out, "%s%s", first ? "" : ".", plain ? "" : "\"");
    for (size_t i = 0; i < step->name.size; i++) {
        if (step->name.data[i] == '"')
            fputc('"', out);
        fputc(step->name.data[i], out);
    }
    fputs(plain ? "" : "\"", out);
}

static void print_node(FILE *out, const struct row_schema *schema, uint32_t index)
{
    uint32_t chain[ROW_DEPTH_MAX];
    size_t depth = 0;
    for (; index != ROW_ROOT; index = schema->nodes[index].parent)
        chain[depth++] = index;
    for (size_t i = 0; i < depth; i++) {
        struct bytes name = bytes_of_string(schema->nodes[chain[depth - 1 - i]].name);
        print_step(out, &(struct json_step){.name = name, .index = SIZE_MAX}, i == 0);
    }
    fputs(depth ? "" : ".", out);
}

static void print_column(FILE *out, const struct key_spec *spec, size_t index)
{
    const struct column *column = &spec->columns.at[index];
    const struct json_path *path = &spec->columns.paths[index];
    if (spec->columns.format.kind <= FORMAT_CSV)
        fprintf(out, "%zu", column->index + 1);
    else if (spec->columns.format.kind == FORMAT_TYPED)
        print_node(out, spec->columns.format.schema, column->index);
    else if (spec->columns.format.kind != FORMAT_JSONL)
        fprintf(out, "%zu+%zu", column->index, column->length);
    else if (!path->count)
        fputc('.', out);
    for (size_t i = 0; spec->columns.format.kind == FORMAT_JSONL && i < path->count; i++)
        print_step(out, &path->steps[i], i == 0);
    print_flags(out, spec->parts[index].flags);
}

static faro_status print_list(const struct key_spec *spec, size_t count,
                              void (*print)(FILE *, const struct key_spec *, size_t), char **list)
{
    size_t size;
    FILE *out = open_memstream(list, &size);
    if (!out)
        return fail_memory();
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", out);
        print(out, spec, i);
    }
    bool failed = ferror(out);
    return fclose(out) != 0 || failed ? fail_memory() : FARO_OK;
}

static bool is_whole_record(const struct key_spec *spec)
{
    const struct gnu_key *place = &spec->parts[0].place;
    return spec->source == KEY_FROM_RECORD ||
           (spec->part_count == 1 && !place->start_field && place->end_field == SIZE_MAX);
}

/* Leaves spec->plain without parts unless each is one whole field, as text or as a number. */
static void find_shortcut(struct key_spec *spec)
{
    const struct format *format = &spec->columns.format;
    bool is_gnu = spec->source == KEY_FROM_GNU;
    struct plain_key plain = {.part_count = spec->part_count,
                              .separator = is_gnu ? spec->separator : format->separator,
                              .drops_cr = !is_gnu && format->terminator == '\n'};
    if (!format_is_text(format) || !spec->part_count || spec->part_count > PLAIN_PARTS_MAX)
        return;
    if (is_whole_record(spec))
        plain.split = PLAIN_WHOLE;
    else if (is_gnu)
        plain.split = spec->separator == GNU_BLANKS ? PLAIN_AT_BLANKS : PLAIN_AT_SEPARATORS;
    else if (format_is_table(format) && !format->null_bytes)
        plain.split = format->kind == FORMAT_CSV ? PLAIN_AT_COMMAS : PLAIN_AT_SEPARATORS;
    else
        return;

    for (size_t i = 0; i < spec->part_count; i++) {
        const struct key_part *part = &spec->parts[i];
        const struct gnu_key *place = &part->place;
        size_t field =
            spec->source == KEY_FROM_COLUMNS ? spec->columns.at[i].index : place->start_field;
        bool reversed = part->flags == (KEY_NUMERIC | KEY_REVERSE);
        if (part->kind != PART_TEXT || (part->flags & ~KEY_NUMERIC && !reversed) || field >= 64 ||
            place->start_char || place->end_char ||
            place->flags & (KEY_BLANKS_START | KEY_BLANKS_END) ||
            (plain.split != PLAIN_WHOLE && place->end_field != place->start_field))
            return;
        plain.parts[i] = (struct plain_part){field, part->flags & KEY_NUMERIC, reversed};
    }
    spec->plain = plain;
}

/* Describes a spec whose parts were added with `status`, or else closes it. */
static faro_status finish(faro_status status, struct key_spec **spec)
{
    if (status == FARO_OK)
        status = print_list(*spec, (*spec)->part_count, print_encoding, &(*spec)->description);
    if (status == FARO_OK)
        status = print_list(*spec, (*spec)->columns.count, print_column, &(*spec)->by);
    if (status != FARO_OK) {
        key_spec_close(*spec);
        *spec = NULL;
        return status;
    }
    find_shortcut(*spec);
    return FARO_OK;
}

/* For a typed row: suits a part to the type of its node. */
static faro_status apply_type(const struct row_schema *schema, struct key_part *part)
{
    const struct row_node *node = &schema->nodes[part->node];
    unsigned flags = part->flags & ~KEY_REVERSE;
    if (node->kind == NODE_LEAF && !node->max_repetition) {
        part->is_binary = (!flags && part->kind == PART_JSON) ||
                          (flags == KEY_NUMERIC && scalar_is_number(node->type)) ||
                          (flags == KEY_TIME && scalar_is_temporal(node->type));
        return FARO_OK;
    }
    part->kind = PART_CELLS;
    if (flags)
        return fail(FARO_E_ARGUMENT,
                    "%s has several values, so it takes no flag but r; name a "
                    "column of single values with {by}",
                    part->node ? row_schema_path(schema, part->node).text : "a whole row");
    return FARO_OK;
}

static faro_status add_part(struct key_spec *spec, struct key_part part)
{
    TRY(part_apply_rules(spec, &part));
    if (part.kind == PART_BYTES && part.flags & ~KEY_REVERSE)
        part.kind = PART_TEXT;
    if (spec->columns.format.kind == FORMAT_TYPED)
        TRY(apply_type(spec->columns.format.schema, &part));
    if (part.kind == PART_TEXT && spec->columns.format.numbers && part.flags & KEY_NUMBERS)
        part.kind = PART_FORMATTED;
    spec->parts[spec->part_count++] = part;
    return key_flags_check(part.flags);
}

static faro_status parse_flags(const struct column *column, unsigned *flags)
{
    *flags = 0;
    for (const char *letter = column->flags; *letter; letter++) {
        unsigned flag = *letter == 't' ? KEY_TIME : key_flags_of_letter(*letter);
        if (!flag)
            return fail(FARO_E_ARGUMENT,
                        "unknown flag %s after column %s; the flags are b d f g h i M n R r t V, "
                        "and a name with a colon goes in double quotes",
                        quoted_text(utf8_first(letter)).text,
                        quoted_text(bytes_of_string(column->name)).text);
        *flags |= flag;
    }
    return FARO_OK;
}

static faro_status add_columns(struct key_spec *spec, const struct key_options *options)
{
    struct columns *columns = &spec->columns;
    spec->source = KEY_FROM_COLUMNS;
    columns->input_is_empty = options->input_is_empty;
    TRY(columns_add(columns, options->by, options->header));
    for (size_t i = 0; i < columns->count; i++) {
        struct key_part part = {
            .flags = options->flags, .name = columns->at[i].name, .node = columns->at[i].index};
        if (*columns->at[i].flags)
            TRY(parse_flags(&columns->at[i], &part.flags));
        if (options->sides[0])
            part.list = options->sides[0]->parts[i].list ?: options->sides[1]->parts[i].list;
        else
            TRY(part_find_order(spec, options->header, &part));
        if (options->json_as_text)
            part.kind = PART_TEXT;
        else if (columns->format.kind == FORMAT_JSONL || columns->format.kind == FORMAT_TYPED ||
                 columns->format.null_bytes)
            part.kind = PART_JSON;
        else if (!format_is_text(&columns->format))
            part.kind = PART_BYTES;
        TRY(add_part(spec, part));
    }
    return FARO_OK;
}

faro_status key_spec_open(const struct format *format, const struct key_options *options,
                          struct key_spec **spec)
{
    TRY(allocate(format, COLUMNS_MAX, spec));
    (*spec)->salt = options->salt;
    (*spec)->na -= options->side;
    (*spec)->null_is_empty = options->null_is_empty;
    (*spec)->rules = options->rules;
    if (options->by)
        return finish(add_columns(*spec, options), spec);
    return finish(add_part(*spec, (struct key_part){.flags = options->flags, .name = "1"}), spec);
}

faro_status key_spec_use_hash(struct key_spec *spec)
{
    if (!spec->rules || spec->rules->hash == HASH_XXH3)
        return FARO_OK;
    TRY(spec_apply_hash(spec));
    return print_list(spec, spec->part_count, print_hash, &spec->hash_name);
}

/* A key with any letter of its own takes none of the global ones. */
static faro_status add_gnu_key(struct key_spec *spec, struct gnu_key key,
                               const struct gnu_options *options)
{
    if (!key.flags)
        key.flags = options->flags;
    unsigned flags = key.flags & ~(KEY_BLANKS_START | KEY_BLANKS_END);
    /* `descending` reverses the whole-line tie-break, but the keys too: this undoes the latter. */
    if (spec->order.descending)
        flags ^= KEY_REVERSE;
    struct key_part part = {.flags = flags, .place = key};
    TRY(part_find_order(spec, options->header, &part));
    return add_part(spec, part);
}

static faro_status add_gnu_keys(struct key_spec *spec, const struct gnu_options *options)
{
    const struct format *format = &spec->columns.format;
    bool plain_lines =
        !options->key_count && !(options->flags & ~KEY_REVERSE) && !format_is_prefixed(format);
    bool compares_lines = plain_lines || !options->stable;
    const struct key_locale *locale = options->rules ? options->rules->locale : NULL;
    bool collates_lines = compares_lines && locale && key_locale_collation(locale);
    const struct gnu_key line = {.end_field = SIZE_MAX};
    if (compares_lines && !collates_lines)
        spec->order = (struct order){.by_value = true,
                                     .value_trim = format_is_text(format),
                                     .descending = options->flags & KEY_REVERSE};
    if (!options->key_count && !plain_lines)
        TRY(add_gnu_key(spec, line, options));
    for (size_t i = 0; i < options->key_count; i++)
        TRY(add_gnu_key(spec, options->keys[i], options));
    if (collates_lines)
        TRY(add_part(spec,
                     (struct key_part){.flags = options->flags & KEY_REVERSE, .place = line}));
    return FARO_OK;
}

faro_status key_spec_open_gnu(const struct format *format, const struct gnu_options *options,
                              struct key_spec **spec)
{
    TRY(allocate(format, options->key_count + 2, spec));
    (*spec)->source = KEY_FROM_GNU;
    (*spec)->separator = options->separator;
    (*spec)->rules = options->rules;
    (*spec)->salt = options->salt;
    return finish(add_gnu_keys(*spec, options), spec);
}

struct order key_spec_order(const struct key_spec *spec)
{
    return spec->order;
}

bool key_spec_has_keys(const struct key_spec *spec)
{
    return spec->part_count > 0;
}

bool key_spec_null_is_empty(const struct key_spec *spec)
{
    return spec->null_is_empty;
}

const struct columns *key_spec_columns(const struct key_spec *spec)
{
    return &spec->columns;
}

unsigned key_spec_flags(const struct key_spec *spec, size_t column)
{
    return spec->parts[column].flags & ~(KEY_LISTED | KEY_LOCALE);
}

const char *key_spec_description(const struct key_spec *spec)
{
    return spec->description;
}

const char *key_spec_by(const struct key_spec *spec)
{
    return spec->by;
}

const char *key_spec_hash(const struct key_spec *spec)
{
    return spec->hash_name ?: KEY_HASH_NAME;
}

bool key_spec_has_rules(const struct key_spec *spec)
{
    return strchr(spec->description, '@');
}
