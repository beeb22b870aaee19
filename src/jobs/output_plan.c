#include "jobs/output_plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "source/dialect.h"

/* For typed rows, TSV is CSV with tabs, since their values may hold tabs and newlines. */
static struct format tab_separated(void)
{
    struct format format = format_of_kind(FORMAT_CSV);
    format.separator = '\t';
    return format;
}

static faro_status parse_format(const char *name, struct format *format)
{
    if (strcasecmp(name, "tsv") == 0)
        *format = tab_separated();
    else if (format_parse(name, format))
        return fail(FARO_E_ARGUMENT,
                    "{output-format}: '%s' is unknown; use csv, tsv, jsonl or parquet", name);
    return FARO_OK;
}

faro_status output_plan_check(const struct output_plan *plan)
{
    return plan->format ? parse_format(plan->format, &(struct format){0}) : FARO_OK;
}

static bool holds_typed_rows(const struct format *format)
{
    return format->kind == FORMAT_CSV || format->kind == FORMAT_JSONL ||
           format->kind == FORMAT_TYPED;
}

static faro_status check_own_format(const struct output_plan *plan)
{
    const struct format *own = &plan->from;
    struct format wanted;
    TRY(parse_format(plan->format, &wanted));
    bool wants_tabs = wanted.kind == FORMAT_CSV && wanted.separator == '\t';
    if (wants_tabs ? format_is_table(own) && own->separator == '\t'
                   : strcmp(format_name(own).text, format_name(&wanted).text) == 0)
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "the input is %s, and only Parquet's rows can be written in another format; drop "
                "{output-format}",
                format_name(own).text);
}

static faro_status choose_format(const struct output_plan *plan, const struct sink_options *output,
                                 const char *name, struct format *format)
{
    struct format named = format_of_kind(FORMAT_LINES);
    if (name && path_has_extension(name, ".tsv"))
        named = tab_separated();
    else if (name)
        format_from_path(name, &named);
    if (!plan->format) {
        *format = holds_typed_rows(&named)
                      ? named
                      : format_of_kind(output->paths.count ? FORMAT_TYPED : FORMAT_CSV);
        return FARO_OK;
    }
    TRY(parse_format(plan->format, format));
    if (!holds_typed_rows(format))
        return fail(FARO_E_ARGUMENT,
                    "rows of Parquet or Arrow cannot be written as %s; use {output-format} "
                    "csv, tsv, jsonl or parquet",
                    plan->format);
    if (holds_typed_rows(&named) && named.kind != format->kind)
        return fail(FARO_E_ARGUMENT,
                    "{output-format %s} does not fit the name %s; change the name, or drop the "
                    "option",
                    plan->format, name);
    return FARO_OK;
}

/* The record of names in a result's header. An operator that makes rows may have made its own. */
static struct bytes names_in(const struct schema *schema, const struct input *input)
{
    struct bytes mark = bytes_of_string(BYTE_ORDER_MARK), names = schema->header;
    struct bytes comments = {input->preamble.data, input->preamble.size - input->header.size};
    if (!format_is_table(&schema->format) || !names.size)
        return (struct bytes){0};
    if (bytes_start_with(names, mark))
        take_front(&names, mark.size);
    if (bytes_start_with(comments, mark))
        take_front(&comments, mark.size);
    if (bytes_start_with(names, comments))
        take_front(&names, comments.size);
    return names;
}

/* Makes a header of the plan's partial value, whose record of names starts at `names_at`. */
static void adopt_header(const struct output_plan *plan, size_t names_at, struct schema *schema)
{
    schema->header = (struct bytes){plan->header.values.data, plan->header.partial_bytes};
    schema->names = schema->header;
    if (names_at)
        take_front(&schema->names, names_at);
}

static faro_status project_header(struct output_plan *plan, struct bytes names,
                                  struct schema *schema)
{
    size_t above = schema->header.size - names.size;
    struct region with_slack = {0};
    struct record_buffer projected = {.budget = plan->header.budget};
    faro_status status = region_copy(&with_slack, projected.budget, names, &names)
                             ?: projection_put(&plan->projection, names, &projected, NULL);
    status = status ?: value_put(&plan->header, schema->header.data, above);
    status = status ?: value_put(&plan->header, projected.values.data, projected.partial_bytes);
    record_buffer_free(&projected);
    region_free(&with_slack);
    adopt_header(plan, above, schema);
    return status;
}

static faro_status plan_projection(struct output_plan *plan, struct operation *operation)
{
    struct schema *schema = &operation->output.schema;
    const struct input *input = operation->inputs[0];
    struct bytes names = names_in(schema, input);
    TRY(projection_open(&plan->projection, &plan->from, plan->select, names,
                        input->is_empty && !names.size, plan->header.budget));
    schema->format = plan->projection.format;
    return names.size ? project_header(plan, names, schema) : FARO_OK;
}

static faro_status plan_text(struct output_plan *plan, const struct format *format,
                             struct schema *schema)
{
    plan->text = (struct row_text){.schema = schema->format.schema, .format = *format};
    TRY(row_text_open(&plan->text, plan->header.budget));
    TRY(row_text_put_header(&plan->text, &plan->header));
    adopt_header(plan, 0, schema);
    schema->format = *format;
    return FARO_OK;
}

/* Lists a key's columns as they are named once they have been projected. False if one is gone. */
static bool print_kept_key(const struct projection *projection, const struct columns *key,
                           FILE *list)
{
    for (size_t i = 0; i < key->count; i++) {
        size_t kept = projection_find(projection, key, i);
        if (kept == SIZE_MAX)
            return false;
        fputs(i ? "," : "", list);
        /* Among Arrow's columns, a number that is also a name is refused. */
        const struct row_schema *rows = key->format.schema;
        if (key->format.kind == FORMAT_JSONL ||
            (rows && rows->nodes[key->at[i].index].arrow.size)) {
            fputc('"', list);
            for (const char *at = projection->columns.at[kept].name; *at; at++)
                fprintf(list, *at == '"' ? "%c\"" : "%c", *at);
            fputc('"', list);
        } else {
            fprintf(list, "%zu", kept + 1);
        }
        fprintf(list, "%s%s", *key->at[i].flags ? ":" : "", key->at[i].flags);
    }
    return true;
}

/* Binds the key `by` to the projected records. *spec stays NULL if they no longer hold it. */
static faro_status follow_key(const struct output_plan *plan, struct bytes by,
                              struct key_spec **spec)
{
    if (!by.size || plan->text.schema)
        return FARO_OK;
    char *text = NULL;
    size_t size;
    FILE *list = open_memstream(&text, &size);
    if (!list)
        return fail_memory();
    struct columns key = {.format = plan->from};
    faro_status status = columns_add(&key, (const char *)by.data, (struct bytes){0});
    bool is_kept = !status && print_kept_key(&plan->projection, &key, list);
    if (fclose(list))
        status = fail_memory();
    if (!status && is_kept)
        status = key_spec_open(&plan->projection.format, &(struct key_options){.by = text}, spec);
    columns_free(&key);
    free(text);
    return status;
}

/* A dataset names its keys by where their columns are, and must not name one that has gone. */
static faro_status follow_keys(struct output_plan *plan, struct schema *schema)
{
    TRY(follow_key(plan, schema->partitioning.by, &plan->partition_key));
    if (plan->partition_key)
        schema->partitioning.by = bytes_of_string(key_spec_by(plan->partition_key));
    else
        schema->partitioning.key = schema->partitioning.by = (struct bytes){0};
    if (schema->sorting != SORTING_BY_KEY)
        return FARO_OK;
    TRY(follow_key(plan, schema->sort_by, &plan->sort_key));
    if (plan->sort_key) {
        schema->sort_by = bytes_of_string(key_spec_by(plan->sort_key));
        return FARO_OK;
    }
    if (schema->layout == LAYOUT_MAPS)
        return fail(FARO_E_ARGUMENT,
                    "a dataset is read in order by its columns of {sort-by}; list them in "
                    "{select} too, or add {files}");
    schema->sorting = SORTING_NONE;
    schema->sort_key = schema->sort_by = (struct bytes){0};
    return FARO_OK;
}

static void divide_work(struct output_plan *plan, struct operation *operation)
{
    enum early_conversion allowed = operation->plan.early_conversion;
    const struct projection *projection = plan->select ? &plan->projection : NULL;
    const struct row_text *text = plan->text.schema ? &plan->text : NULL;
    struct conversion *early = &plan->early, *late = &plan->late;

    early->from = late->from = &plan->from;
    (allowed >= EARLY_SELECT ? early : late)->projection = projection;
    (allowed == EARLY_ALL ? early : late)->text = text;
    if (early->projection)
        late->from = &projection->format;
    if (allowed == EARLY_CHECK && plan->from.kind != FORMAT_TYPED) {
        early->projection = projection;
        early->only_checks = true;
    }
    operation->conversion = early->projection || early->text ? early : NULL;
    operation->output.conversion = late->projection || late->text ? late : NULL;
    if (projection)
        notes_set(&operation->plan.notes, "select", "%s",
                  allowed >= EARLY_SELECT ? "as records are read" : "as records are written");
}

faro_status output_plan_open(struct output_plan *plan, struct operation *operation,
                             const char *name)
{
    struct schema *schema = &operation->output.schema;
    struct format format = plan->from = schema->format;
    plan->header.budget = operation->job->budget;
    if (operation->plan.writes_nothing && (plan->select || plan->format))
        return fail(FARO_E_ARGUMENT,
                    "this job writes no records; drop {select} and {output-format}");
    if (format.kind == FORMAT_TYPED)
        TRY(choose_format(plan, &operation->output, name, &format));
    else if (plan->format)
        TRY(check_own_format(plan));
    if (!plan->select && format.kind == plan->from.kind)
        return FARO_OK;

    if (plan->select)
        TRY_AT(plan_projection(plan, operation), "{select}");
    if (format.kind != plan->from.kind)
        TRY(plan_text(plan, &format, schema));
    TRY(follow_keys(plan, schema));
    divide_work(plan, operation);
    /* The input's size no longer tells how much space is needed. */
    operation->plan.writes_every_record = false;
    operation->plan.may_hold_far_less |= plan->early.projection && !plan->early.only_checks;
    return FARO_OK;
}

/* Unlike an input, a result may well lack a member that was spelled right. */
void output_plan_warn(const struct output_plan *plan, struct job *job)
{
    if (!plan->early.projection && conversion_check_found(&plan->late))
        job_warn(job, "%s", message_get());
}

void output_plan_close(struct output_plan *plan)
{
    projection_close(&plan->projection);
    row_text_close(&plan->text);
    record_buffer_free(&plan->header);
    key_spec_close(plan->partition_key);
    key_spec_close(plan->sort_key);
}
