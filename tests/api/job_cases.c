#include "api/job_cases.h"

#include <stdlib.h>
#include <unistd.h>

#define BY_KEY "sort -s -k1,1"
#define JOINED "join -t $'\\t' <(" BY_KEY " a) <(" BY_KEY " b)"

const struct job_case job_cases[] = {
    {"partition", "partitions=5 partitioner=range by=1 sort-by=1 files", BY_KEY " a", false},
    {"partition", "partitions=4 partitioner=round-robin",
     "for n in 1 2 3 4; do sed -n $n~4p a; done", false},
    {"sort", "key=1,1 stable", BY_KEY " a", false},
    /* Only faro knows a seed's order, so GNU sort vouches for the lines. */
    {"shuf", "seed=7",
     "faro shuf --seed 7 a > mixed && ! cmp -s mixed a && cmp <(sort mixed) <(sort a) && cat mixed",
     false},
    {"uniq", "by=1", "awk '!seen[$1]++' a", false},
    {"uniq", "by=1 sort-by=2:nr", "tac a | awk '!seen[$1]++' | tac", false},
    {"reduce", "by=3 count sum=2", "awk -v OFS='\\t' '{print $3, 1, $2}' a", true},
    {"reduce", "by=1 count min=3:s sorted",
     "awk -v OFS='\\t' '{n[$1]++; if (!($1 in m) || $3 \"\" < m[$1]) m[$1] = $3 \"\"} "
     "END {for (k in n) print k, n[k], m[k]}' a | sort",
     false},
    {"join", "by=1", JOINED, true},
    {"join", "by=1 strategy=hash", JOINED, true},
    {"join", "by=1 strategy=merge sorted", JOINED, false},
};
const size_t job_case_count = COUNT_OF(job_cases);

static void write_table(const char *path, unsigned rows, uint64_t seed)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (unsigned row = 0; row < rows; row++) {
        fprintf(file, "%07u\t%u\t", (unsigned)random_below(&seed, 2ULL * rows), row);
        for (unsigned word = 0; word < 5; word++)
            fprintf(file, "%016llx", (unsigned long long)random_next(&seed));
        fputc('\n', file);
    }
    cr_assert_eq(fclose(file), 0);
}

void write_job_inputs(unsigned rows)
{
    write_table("a", rows, 1);
    write_table("b", rows, 2);
}

void write_job_models(void)
{
    for (size_t i = 0; i < job_case_count; i++)
        assert_shell("(%s) | %s > expected-%zu && test -s expected-%zu", job_cases[i].model,
                     job_cases[i].any_order ? "sort" : "cat", i, i);
}

faro_job *job_with(faro_engine *engine, const char *type, const char *options)
{
    faro_job *job;
    assert_ok(faro_job_create(engine, type, &job));
    char *copy = strdup(options), *rest = *copy ? copy : NULL;
    for (char *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");
        faro_job_set(job, name, value);
    }
    free(copy);
    return job;
}

bool makes_dataset(const struct job_case *job_case)
{
    return strcmp(job_case->type, "partition") == 0;
}

unsigned input_count(const struct job_case *job_case)
{
    return strcmp(job_case->type, "join") == 0 ? 2 : 1;
}

faro_job *job_of_case(faro_engine *engine, const struct job_case *job_case, const char *output)
{
    faro_job *job = job_with(engine, job_case->type, job_case->options);
    for (unsigned i = 0; i < input_count(job_case); i++)
        assert_ok(faro_job_add_input(job, i ? "b" : "a"));
    if (output)
        assert_ok(faro_job_set(job, "output", output));
    return job;
}

faro_status take_records(faro_job *job, const char *path)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    faro_bytes records[100];
    faro_status status = FARO_OK;
    for (size_t call = 0, count = 1; count && !status; call++) {
        status = faro_job_next(job, records, 1 + call % COUNT_OF(records), &count);
        faro_bytes header = faro_job_header(job);
        if (!call && header.size)
            fwrite(header.data, 1, header.size, file);
        for (size_t i = 0; i < count; i++)
            fwrite(records[i].data, 1, records[i].size, file);
    }
    cr_assert_eq(fclose(file), 0);
    return status;
}

void assert_result(const struct job_case *job_case, const char *path)
{
    assert_shell("%s %s | %s | cmp - expected-%td && rm -r %s # %s %s",
                 makes_dataset(job_case) ? "faro cat" : "cat", path,
                 job_case->any_order ? "sort" : "cat", job_case - job_cases, path, job_case->type,
                 job_case->options);
}

size_t read_stream(void *file, void *buffer, size_t capacity)
{
    size_t size = 1 + (size_t)ftell(file) * 7919 % 50000;
    return fread(buffer, 1, MIN(size, capacity), file);
}

faro_progress progress_of(const faro_job *job)
{
    faro_progress progress = {.size = sizeof progress};
    if (faro_job_progress(job, &progress) != FARO_OK)
        abort();
    return progress;
}

json_t *report_of(faro_job *job, faro_report which)
{
    const char *text;
    assert_ok(faro_job_report(job, which, &text));
    json_t *report = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    cr_assert(json_is_object(report), "%s", text);
    return report;
}

uint64_t statistic_of(faro_job *job, const char *name)
{
    json_t *report = report_of(job, FARO_REPORT_STATISTICS), *value = json_object_get(report, name);
    cr_assert(json_is_integer(value), "the statistics have no number '%s'", name);
    uint64_t number = json_integer_value(value);
    json_decref(report);
    return number;
}
