/*
 * Reads a manifest, a line at a time, and trusts nothing in it. Settings and lists that a later
 * release has added are passed over; a change that old readers must not miss raises the version.
 */
#include "dataset/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/cell.h"
#include "io/directory.h"

#define damaged(...) fail(FARO_E_CORRUPT, __VA_ARGS__)

struct manifest_parser {
    struct manifest *manifest;
    FILE *file;
    XXH3_state_t hash;
    uint64_t hash_before_line;
    char *line; /* without its newline and its last comma */
    size_t line_capacity;
    uint64_t version;
    json_t *settings;
    struct record_buffer bounds, texts;
};

/*
 * When jansson 2.14 cannot grow the buffer that holds a token, it drops a byte and goes on: to a
 * wrong value or, if the byte was a closing quote, past the end of the buffer. Its allocator is
 * the whole process's, and not a library's to replace.
 *
 * So it is given ["xx...x",TEXT]. The buffer doubles from 16 bytes and is kept from token to token.
 * It does all its growing within the padding, where errno is looked at after every byte.
 */
struct padded_text {
    struct bytes text;
    size_t padding; /* a power of two, so that the quote after it does not fall on a doubling */
    size_t given;
    bool out_of_memory;
};

static int byte_at(const struct padded_text *padded, size_t at)
{
    size_t text_at = padded->padding + 4;
    if (at < 2)
        return "[\""[at];
    if (at < text_at)
        return at + 2 < text_at ? 'x' : "\","[at + 2 - text_at];
    if (at - text_at < padded->text.size)
        return padded->text.data[at - text_at];
    return at - text_at == padded->text.size ? ']' : -1;
}

static size_t give_byte(void *buffer, size_t size, void *context)
{
    struct padded_text *padded = context;
    int byte = byte_at(padded, padded->given++);
    padded->out_of_memory |= errno == ENOMEM;
    if (padded->out_of_memory || byte < 0 || !size)
        return 0;
    *(uint8_t *)buffer = byte;
    return 1;
}

/* Parses one JSON value, safely even when memory is refused. The caller releases *value. */
static faro_status parse_value(const char *text, json_t **value)
{
    struct padded_text padded = {.text = {(const uint8_t *)text, strlen(text)}, .padding = 16};
    while (2 * padded.padding < padded.text.size + 2)
        padded.padding *= 2;
    errno = 0;
    json_t *pair = json_load_callback(give_byte, &padded, 0, NULL);
    bool out_of_memory = padded.out_of_memory || errno == ENOMEM;
    bool parsed = !out_of_memory && json_array_size(pair) == 2;
    *value = parsed ? json_incref(json_array_get(pair, 1)) : NULL;
    json_decref(pair);
    if (out_of_memory)
        return fail_memory();
    return parsed ? FARO_OK : fail(FARO_E_CORRUPT, "a line is not valid JSON");
}

static faro_status next_line(struct manifest_parser *parser)
{
    ssize_t size = getline(&parser->line, &parser->line_capacity, parser->file);
    if (size < 0 && !feof(parser->file))
        return fail_errno("cannot read it");
    if (size <= 0 || parser->line[size - 1] != '\n')
        return damaged("it is cut short");
    parser->hash_before_line = XXH3_64bits_digest(&parser->hash);
    XXH3_64bits_update(&parser->hash, parser->line, size);
    parser->line[size - 1 - (size > 1 && parser->line[size - 2] == ',')] = '\0';
    return FARO_OK;
}

/* *path lasts until the next. */
static faro_status get_path(struct manifest_parser *parser, const json_t *value, const char **path)
{
    record_buffer_clear(&parser->texts);
    TRY(bytes_of_json(&parser->texts, value, "a name"));
    *path = (const char *)parser->texts.values.data;
    if (strlen(*path) != parser->texts.value_bytes || strlen(*path) >= PATH_MAX)
        return damaged("a name is too long, or holds a NUL");
    return FARO_OK;
}

static faro_status get_number(const json_t *object, const char *name, uint64_t most,
                              uint64_t *number)
{
    const json_t *value = json_object_get(object, name);
    *number = json_integer_value(value);
    if (!json_is_integer(value) || *number > most)
        return damaged("\"%s\" is missing or out of range", name);
    return FARO_OK;
}

static faro_status get_choice(const json_t *object, const char *name, const char *const *choices,
                              unsigned *choice)
{
    const char *text = json_string_value(json_object_get(object, name));
    for (*choice = 0; text && choices[*choice]; ++*choice)
        if (strcmp(text, choices[*choice]) == 0)
            return FARO_OK;
    return damaged("\"%s\" is missing or unknown", name);
}

static faro_status get_partition(struct manifest *manifest, const json_t *item)
{
    uint64_t partition, next = manifest_count_partitions(manifest) - 1;
    TRY(get_number(item, "partition", next, &partition));
    if (partition + 1 < next)
        return damaged("its files are not in partition order");
    if (partition < next)
        manifest_continue_partition(manifest);
    return FARO_OK;
}

static faro_status add_member(struct manifest_parser *parser, const json_t *item)
{
    struct manifest *manifest = parser->manifest;
    const char *name;
    uint64_t dir, bytes, records;
    TRY(get_path(parser, json_object_get(item, "name"), &name));
    if (!member_name_is_safe(name))
        return damaged("it names a file that cannot be part of a dataset: %s",
                       quoted_text(bytes_of_string(name)).text);
    TRY(get_number(item, "directory", MANIFEST_DIRS_MAX, &dir));
    if (dir >= manifest->dirs.count)
        return damaged("a file is in a directory that it does not list");
    TRY(get_number(item, "bytes", INT64_MAX - manifest->bytes, &bytes));
    TRY(get_number(item, "records", INT64_MAX - manifest->records, &records));
    TRY(manifest_add_member(manifest, name, dir, bytes, records));
    return parser->version == MANIFEST_VERSION_SHARDED ? get_partition(manifest, item) : FARO_OK;
}

static faro_status add_dir(struct manifest_parser *parser, const json_t *item)
{
    const char *path;
    TRY(get_path(parser, item, &path));
    if (path[0] != '/' || parser->manifest->dirs.count == MANIFEST_DIRS_MAX)
        return damaged("its directories are too many, or not absolute");
    return manifest_add_dir(parser->manifest, path);
}

static faro_status add_item(struct manifest_parser *parser, const char *list, const json_t *item)
{
    if (strcmp(list, "members") == 0)
        return add_member(parser, item);
    if (strcmp(list, "bounds") == 0)
        return bytes_of_json(&parser->bounds, item, "a bound");
    return strcmp(list, "directories") == 0 ? add_dir(parser, item) : FARO_OK;
}

static faro_status parse_list(struct manifest_parser *parser, const char *list)
{
    for (;;) {
        TRY(next_line(parser));
        if (strcmp(parser->line, "  ]") == 0)
            return FARO_OK;
        json_t *item;
        TRY(parse_value(parser->line, &item));
        faro_status status = add_item(parser, list, item);
        json_decref(item);
        TRY(status);
    }
}

static faro_status parse_setting(struct manifest_parser *parser, char name[static 64])
{
    int value_at = 0;
    TRY(next_line(parser));
    if (sscanf(parser->line, " \"%63[a-z0-9_]\": %n", name, &value_at) != 1 || !value_at)
        return damaged("it is not laid out as faro writes it");
    if (strcmp(parser->line + value_at, "[") == 0)
        return parse_list(parser, name);
    json_t *value;
    TRY(parse_value(parser->line + value_at, &value));
    return json_object_set_new(parser->settings, name, value) == 0 ? FARO_OK : fail_memory();
}

static faro_status parse_lines(struct manifest_parser *parser)
{
    char name[64];
    TRY(next_line(parser));
    if (strcmp(parser->line, "{") != 0)
        return damaged("it is not laid out as faro writes it");
    TRY(parse_setting(parser, name));
    TRY(get_number(parser->settings, "faro_dataset", INT64_MAX, &parser->version));
    if (parser->version != MANIFEST_VERSION && parser->version != MANIFEST_VERSION_SHARDED)
        return fail(FARO_E_LIMIT,
                    "it has format version %" PRIu64
                    ", and this faro reads up to %d; use a newer faro",
                    parser->version, MANIFEST_VERSION_SHARDED);
    while (strcmp(name, "checksum") != 0)
        TRY(parse_setting(parser, name));

    char expected[17];
    snprintf(expected, sizeof expected, "%016" PRIx64, parser->hash_before_line);
    const char *stored = json_string_value(json_object_get(parser->settings, "checksum"));
    if (!stored || strcmp(stored, expected) != 0)
        return damaged("its checksum does not match");
    TRY(next_line(parser));
    if (strcmp(parser->line, "}") != 0 || getc(parser->file) != EOF)
        return damaged("something follows its checksum");
    return FARO_OK;
}

static faro_status get_dialect(struct manifest_parser *parser, const json_t *dialect,
                               struct format *format)
{
    uint64_t escape;
    TRY(get_number(dialect, "escape", format->kind == FORMAT_CSV ? UINT8_MAX : 0, &escape));
    format->escape = escape;
    const char *numbers = json_string_value(json_object_get(dialect, "number_format"));
    if (!numbers || format_set_numbers(format, numbers) != FARO_OK)
        return damaged("\"number_format\" is missing or unknown");
    record_buffer_clear(&parser->texts);
    TRY(bytes_of_json(&parser->texts, json_object_get(dialect, "nulls"), "nulls"));
    const char *nulls = (const char *)parser->texts.values.data;
    for (size_t at = 0; at < parser->texts.value_bytes; at += strlen(nulls + at) + 1)
        if (format_add_null(format, nulls + at) != FARO_OK)
            return damaged("\"nulls\" is too long");
    return FARO_OK;
}

static faro_status get_rows(struct manifest_parser *parser, struct schema *schema)
{
    struct manifest *manifest = parser->manifest;
    TRY(stored_schema_from_json(json_object_get(parser->settings, "arrow"), manifest->budget,
                                &manifest->stored_schema));
    schema->format = format_of_kind(FORMAT_TYPED);
    schema->format.schema = &manifest->stored_schema->rows;
    return FARO_OK;
}

static faro_status get_framing(struct manifest_parser *parser, struct schema *schema)
{
    const json_t *framing = json_object_get(parser->settings, "framing"), *dialect = NULL;
    const char *format = json_string_value(json_object_get(framing, "format"));
    if (format && strcmp(format, STORED_ROWS_FORMAT) == 0 && schema->layout == LAYOUT_MAPS)
        return get_rows(parser, schema);
    if (format && strcmp(format, "dialect") == 0) {
        dialect = json_object_get(parser->settings, "dialect");
        format = json_string_value(json_object_get(dialect, "format"));
    }
    schema->raw = format && strcmp(format, "raw") == 0;
    if (!format || (!schema->raw && format_parse(format, &schema->format) != FARO_OK) ||
        schema_stores_rows(schema))
        return damaged("\"format\" is missing or unknown");
    uint64_t separator, terminator;
    TRY(get_number(framing, "separator", UINT8_MAX, &separator));
    TRY(get_number(framing, "terminator", UINT8_MAX, &terminator));
    schema->format.separator = separator;
    schema->format.terminator = terminator;
    if (dialect)
        TRY(get_dialect(parser, dialect, &schema->format));
    if (schema->format.kind == FORMAT_CSV && format_check(&schema->format) != FARO_OK)
        return FARO_E_CORRUPT;
    schema->stores_keys = json_is_true(json_object_get(framing, "stores_keys"));
    return FARO_OK;
}

static faro_status get_texts(struct manifest_parser *parser, const json_t *partition_key,
                             const json_t *sort_key, struct schema *schema)
{
    const struct {
        const json_t *object;
        const char *name;
        struct bytes *text;
    } fields[] = {
        {parser->settings, "header", &schema->header},
        {parser->settings, "names", &schema->names},
        {partition_key, "encoding", &schema->partitioning.key},
        {partition_key, "by", &schema->partitioning.by},
        {json_object_get(parser->settings, "partitioning"), "hash", &schema->partitioning.hash},
        {sort_key, "encoding", &schema->sort_key},
        {sort_key, "by", &schema->sort_by},
    };
    record_buffer_clear(&parser->texts);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        TRY(bytes_of_json(&parser->texts, json_object_get(fields[i].object, fields[i].name),
                          fields[i].name));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i].text = record_buffer_value(&parser->texts, i);
    return FARO_OK;
}

static faro_status get_schema(struct manifest_parser *parser, struct schema *schema)
{
    const json_t *settings = parser->settings;
    const json_t *partitioning = json_object_get(settings, "partitioning");
    const json_t *sorting = json_object_get(settings, "sorting");
    const json_t *partition_key = json_object_get(partitioning, "key");
    const json_t *sort_key = json_object_get(sorting, "key");
    unsigned layout, codec = FARO_CODEC_NONE, partitioner, order;
    uint64_t count, key_version;
    TRY(get_choice(settings, "layout", layout_names, &layout));
    const char *codec_name = json_string_value(json_object_get(settings, "codec"));
    bool by_suffix = codec_name && strcmp(codec_name, CODEC_BY_SUFFIX) == 0;
    if (!by_suffix)
        TRY(get_choice(settings, "codec", segment_codec_names, &codec));
    TRY(get_choice(partitioning, "partitioner", partitioner_names, &partitioner));
    TRY(get_choice(sorting, "order", sorting_names, &order));
    TRY(get_number(settings, "partitions", PARTITIONS_MAX, &count));
    TRY(get_number(partition_key, "encoding_version", KEY_ENCODING_VERSION, &key_version));
    TRY(get_number(sort_key, "encoding_version", KEY_ENCODING_VERSION, &key_version));
    *schema = (struct schema){
        .layout = layout,
        .codec = codec,
        .codec_by_suffix = by_suffix,
        .partitioning = {partitioner, count, .bounds = record_buffer_records(&parser->bounds)},
        .sorting = order,
    };
    TRY(get_framing(parser, schema));
    return get_texts(parser, partition_key, sort_key, schema);
}

static faro_status check_schema(const struct schema *schema, uint32_t partitions_of_files)
{
    uint32_t partitions = schema->partitioning.count;
    if (schema->layout == LAYOUT_MAPS ? !partitions : partitions != partitions_of_files)
        return damaged("its partitions do not fit its files");
    if (schema->partitioning.bounds.count >= MAX(partitions, 1))
        return damaged("it has more bounds than its partitions can have");
    bool needs_keys = schema->sorting == SORTING_BY_STORED || schema->sorting == SORTING_BY_COMPARE;
    if ((schema->stores_keys ? schema->format.kind != FORMAT_PREFIXED : needs_keys) ||
        (schema->raw && schema->sorting != SORTING_NONE))
        return damaged("its framing cannot hold the keys that it is said to have");
    return FARO_OK;
}

static faro_status parse(struct manifest_parser *parser)
{
    struct manifest *manifest = parser->manifest;
    if (!parser->settings)
        return fail_memory();
    TRY(parse_lines(parser));

    const char *id = json_string_value(json_object_get(parser->settings, "id"));
    if (!id || strspn(id, HEX_DIGITS) != MANIFEST_ID_DIGITS || id[MANIFEST_ID_DIGITS])
        return damaged("\"id\" is missing or malformed");
    memcpy(manifest->id, id, sizeof manifest->id);
    uint64_t bytes, records;
    TRY(get_number(parser->settings, "generation", INT64_MAX - 1, &manifest->generation));
    TRY(get_number(parser->settings, "bytes", INT64_MAX, &bytes));
    TRY(get_number(parser->settings, "records", INT64_MAX, &records));
    if (bytes != manifest->bytes || records != manifest->records || !manifest->dirs.count)
        return damaged("its lists do not add up to its totals");

    struct schema schema;
    TRY(get_schema(parser, &schema));
    TRY(check_schema(&schema, manifest_count_partitions(manifest)));
    return manifest_set_schema(manifest, &schema);
}

faro_status manifest_read_stream(struct manifest *manifest, FILE *file, const char *name)
{
    struct manifest_parser parser = {
        .manifest = manifest,
        .file = file,
        .settings = json_object(),
        .bounds.budget = manifest->budget,
        .texts.budget = manifest->budget,
    };
    XXH3_64bits_reset(&parser.hash);
    faro_status status = parse(&parser);

    free(parser.line);
    json_decref(parser.settings);
    record_buffer_free(&parser.bounds);
    record_buffer_free(&parser.texts);
    if (status == FARO_OK)
        return FARO_OK;
    manifest_free(manifest);
    return fail_at(status, status == FARO_E_CORRUPT ? "%s is damaged" : "%s", name);
}

faro_status manifest_read(struct manifest *manifest, int dir_fd, const char *name)
{
    /* A FIFO in its place must not make us wait. */
    int fd = directory_open(dir_fd, name, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return fail_errno("cannot open %s", name);
    FILE *file = fdopen(fd, "r");
    if (!file) {
        close(fd);
        return fail_memory();
    }
    faro_status status = manifest_read_stream(manifest, file, name);
    fclose(file);
    return status;
}
