#include "source/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/checksum.h"
#include "format/cell.h"
#include "format/header.h"
#include "format/json_hint.h"

/* This many operands get a warning each. The others share one. */
#define OPERANDS_NAMED 8

/* These follow the values of enum row_fault. */
enum {
    FINDING_MISSING = ROW_FAULTS,
    FINDING_GROUPED,
    FINDING_UNKEYED, /* missing, where that leaves the record without a key */
    FINDING_KINDS,
};

struct place {
    uint64_t operand, count, line;
};

struct finding {
    uint64_t kind;
    uint64_t column; /* tells the columns of all keys apart; 0 for a row's fault */
    struct short_text name;
    uint64_t wrong_formats;
    uint64_t total;
    size_t place_count;
    struct place places[OPERANDS_NAMED + 1]; /* of the earliest operands, in order */
};

static void add_place(struct finding *finding, struct place place)
{
    struct place *at = finding->places, *end = at + finding->place_count;
    while (at < end && at->operand < place.operand)
        at++;
    if (at < end && at->operand == place.operand) {
        at->count += place.count;
        at->line = MIN(at->line, place.line);
        return;
    }
    memmove(at + 1, at, (end - at) * sizeof *at);
    *at = place;
    finding->place_count = MIN(finding->place_count + 1, OPERANDS_NAMED);
}

static bool comes_before(const struct finding *a, const struct finding *b)
{
    return a->kind != b->kind ? a->kind < b->kind : a->column < b->column;
}

/* The caller holds the mutex. */
static faro_status merge(struct findings *findings, const struct finding *added)
{
    size_t at = 0;
    while (at < findings->count && comes_before(&findings->list[at], added))
        at++;
    if (at == findings->count || comes_before(added, &findings->list[at])) {
        struct finding *list = reallocarray(findings->list, findings->count + 1, sizeof *list);
        if (!list)
            return fail_memory();
        memmove(list + at + 1, list + at, (findings->count++ - at) * sizeof *list);
        list[at] = *added;
        findings->list = list;
        return FARO_OK;
    }
    struct finding *finding = &findings->list[at];
    finding->wrong_formats |= added->wrong_formats;
    finding->total += added->total;
    add_place(finding, added->places[0]);
    return FARO_OK;
}

static faro_status add(const struct input *input, struct finding *added, struct place place)
{
    struct findings *findings = input->state->findings;
    if (!place.count || findings->complete)
        return FARO_OK;
    added->total = place.count;
    add_place(added, place);
    pthread_mutex_lock(&findings->mutex);
    faro_status status = merge(findings, added);
    pthread_mutex_unlock(&findings->mutex);
    return status;
}

faro_status findings_add_rows(const struct input *input, size_t operand, enum row_fault fault,
                              struct row_tally *tally)
{
    struct place place = {operand, tally->count, tally->line};
    tally->count = 0;
    /* Only in a table of one column may a blank line be a row. */
    if (!place.count || (fault == ROW_BLANK && input->state->width != 1))
        return FARO_OK;
    return add(input, &(struct finding){.kind = fault}, place);
}

faro_status findings_add_keys(const struct input *input, size_t operand, const struct key_spec *key,
                              struct key_buffer *buffer)
{
    const struct columns *columns = key_spec_columns(key);
    for (size_t i = 0; i < columns->count; i++) {
        struct key_note note = buffer->notes[i];
        if (!note.missing && !note.grouped)
            continue;
        buffer->notes[i] = (struct key_note){0};
        const char *by = key_spec_by(key);
        struct finding missing = {
            .kind = key_spec_null_is_empty(key) ? FINDING_UNKEYED : FINDING_MISSING,
            .column = checksum_xxh3(by, strlen(by)) / 2 / COLUMNS_MAX * COLUMNS_MAX + i};
        snprintf(missing.name.text, sizeof missing.name.text, "%s", columns->at[i].name);
        struct finding grouped = missing;
        grouped.kind = FINDING_GROUPED;
        grouped.wrong_formats = note.wrong_formats;
        TRY(add(input, &missing, (struct place){operand, note.missing, 0}));
        TRY(add(input, &grouped, (struct place){operand, note.grouped, 0}));
    }
    return FARO_OK;
}

faro_status findings_add_batch(const struct input *input, size_t operand, uint32_t records,
                               struct record_cutter *cutter)
{
    struct findings *findings = input->state->findings;
    findings->records += findings->complete ? 0 : records;
    for (enum row_fault fault = ROW_BLANK; fault < ROW_FAULTS; fault++)
        TRY(findings_add_rows(input, operand, fault, &cutter->faults[fault]));
    return cutter->key ? findings_add_keys(input, operand, cutter->key, &cutter->keys) : FARO_OK;
}

faro_status input_refuse_member(const struct input *input, const char *path)
{
    struct short_text similar = json_similar_path(input->state->sample, path);
    struct short_text name = quoted_text(bytes_of_string(path));
    if (bytes_start_with(input->state->sample, bytes_of_string("[{")) && *path != '[')
        return fail(FARO_E_INPUT,
                    "%s: no record has a member %s, as it holds an array; put each element on a "
                    "line of its own with jq -c '.[]'",
                    input->name, name.text);
    if (*similar.text)
        return fail(FARO_E_INPUT, "%s: no record has a member %s; did you mean '%s'?", input->name,
                    name.text, similar.text);
    return fail(FARO_E_INPUT, "%s: no record has a member %s; check its spelling and letter case",
                input->name, name.text);
}

/* Sets the thread's error message to the cause and the remedy. */
static void describe(const struct input *input, const struct finding *finding, uint64_t count)
{
    const char *s = count == 1 ? "" : "s", *has = count == 1 ? "has" : "have";
    unsigned formats = NUMBER_FORMATS_ALL & ~finding->wrong_formats;
    switch (finding->kind) {
    case ROW_BLANK:
        message_set(0,
                    "dropped %" PRIu64 " blank line%s; with one column, they may be rows "
                    "without a value, which {null ''} keeps",
                    count, s);
        break;
    case ROW_COMMENT:
        message_set(0,
                    "took %" PRIu64 " comment line%s after the first record as data; "
                    "{all-comments} moves them to the top",
                    count, s);
        break;
    case ROW_WIDE:
        message_set(0,
                    "%" PRIu64 " row%s %s more fields than the header, so columns may be "
                    "shifted; quote fields that hold the separator, or set such rows aside "
                    "with {rejects} FILE",
                    count, s, has);
        break;
    case ROW_EMPTY:
        message_set(0,
                    "%" PRIu64 " row%s %s nothing but separators, as a spreadsheet saves an empty "
                    "row; set such rows aside with {rejects} FILE, or say {null ''} if they are "
                    "records without values",
                    count, s, has);
        break;
    case ROW_QUOTED:
        message_set(0,
                    "%" PRIu64 " line%s %s a separator or a line end in quotes, and would be torn "
                    "there; read quoted fields with {format csv} {field-separator %s}, or say "
                    "{format lines} "
                    "if quotes are data",
                    count, s, has, separator_argument(input->format.separator).text);
        break;
    case ROW_ESCAPED:
        message_set(0,
                    "%" PRIu64 " row%s %s a quote after a backslash, as Spark writes CSV; read "
                    "it with {escape '\\'}",
                    count, s, has);
        break;
    case FINDING_MISSING:
    case FINDING_UNKEYED:
        message_set(0,
                    "%" PRIu64 " record%s %s no member '%s', and all such %s; "
                    "check its name there, or filter them out first",
                    count, s, has, finding->name.text,
                    finding->kind == FINDING_MISSING ? "have the same key" : "are kept");
        break;
    default:
        message_set(0,
                    "the flag g or h read only the start of %" PRIu64
                    " number%s in column '%s'; say "
                    "%s",
                    count, s, finding->name.text,
                    number_formats_advice(formats ?: NUMBER_FORMATS_ALL).text);
    }
}

static faro_status warn_of(const struct input *input, const struct finding *finding)
{
    const struct input_state *state = input->state;
    uint64_t rest = finding->total;
    for (size_t i = 0; i < finding->place_count; i++) {
        const struct place *place = &finding->places[i];
        struct operand *operand;
        TRY(operand_table_load(state->operands, place->operand, &operand));
        describe(input, finding, place->count);
        /* A dataset's lines have no numbers, as its partitions may be read apart. */
        if (place->line && operand->kind != OPERAND_DATASET)
            job_warn(input->job, "%s:%" PRIu64 ": %s", operand->name, place->line, message_get());
        else
            job_warn(input->job, "%s: %s", operand->name, message_get());
        free(operand);
        rest -= place->count;
    }
    if (rest) {
        describe(input, finding, rest);
        job_warn(input->job, "in later inputs: %s", message_get());
    }
    return FARO_OK;
}

faro_status findings_report(const struct input *input)
{
    const struct findings *findings = input->state->findings;
    for (size_t i = 0; i < findings->count; i++)
        if ((findings->list[i].kind == FINDING_MISSING ||
             findings->list[i].kind == FINDING_UNKEYED) &&
            findings->list[i].total == findings->records)
            return input_refuse_member(input, findings->list[i].name.text);
    for (size_t i = 0; i < findings->count; i++)
        TRY(warn_of(input, &findings->list[i]));
    return FARO_OK;
}

void findings_save(const struct findings *findings, struct packer *packer)
{
    pack_number(packer, findings->records);
    pack_number(packer, findings->complete);
    pack_number(packer, findings->count);
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->list[i];
        pack_number(packer, finding->kind);
        pack_number(packer, finding->column);
        pack_string(packer, bytes_of_string(finding->name.text));
        pack_number(packer, finding->wrong_formats);
        pack_number(packer, finding->total);
        pack_number(packer, finding->place_count);
        for (size_t place = 0; place < finding->place_count; place++) {
            pack_number(packer, finding->places[place].operand);
            pack_number(packer, finding->places[place].count);
            pack_number(packer, finding->places[place].line);
        }
    }
}

faro_status findings_restore(const struct input *input, struct unpacker *unpacker)
{
    struct findings *findings = input->state->findings;
    findings->records = unpack_number(unpacker);
    findings->complete = unpack_number(unpacker);
    findings->count = 0;
    for (size_t count = unpack_count(unpacker, 1); count; count--) {
        struct finding finding = {.kind = unpack_at_most(unpacker, FINDING_KINDS - 1)};
        finding.column = unpack_number(unpacker);
        struct bytes name = unpack_string(unpacker);
        finding.wrong_formats = unpack_number(unpacker);
        finding.total = unpack_number(unpacker);
        finding.place_count = unpack_at_most(unpacker, OPERANDS_NAMED);
        for (size_t i = 0; i < finding.place_count; i++) {
            finding.places[i].operand = unpack_at_most(unpacker, input->operand_count - 1);
            finding.places[i].count = unpack_number(unpacker);
            finding.places[i].line = unpack_number(unpacker);
        }
        TRY(unpack_check(unpacker));
        snprintf(finding.name.text, sizeof finding.name.text, "%.*s", (int)name.size, name.data);
        TRY(merge(findings, &finding));
    }
    return unpack_check(unpacker);
}
