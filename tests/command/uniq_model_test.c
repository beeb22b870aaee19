/* Compares faro uniq with a plain model, on random tables. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "jobs/job.h"
#include "ops/uniq/settings.h"
#include "support/support.h"

SANDBOX_SUITE(uniq_model);

#define NULL_KEY 0
#define FILES 4
#define INPUTS "in0 in1.gz in2.gz in3"

struct row {
    unsigned key, rank, number;
    bool kept;
};

struct table {
    struct row *rows;
    unsigned count;
};

struct query {
    uint64_t keep;
    bool ranked, last, repeated;
};

/* Keys are short, long, or either side of the size from which they are hashed. */
static void print_row(FILE *file, const struct row *row)
{
    static const int widths[] = {1, 30, 31, 150};
    if (row->key == NULL_KEY)
        fprintf(file, "%u\t-\t%u\n", row->number, row->rank);
    else
        fprintf(file, "%u\t%0*u\t%u\n", row->number, widths[row->key % 4], row->key, row->rank);
}

/* A few keys have many of the rows, so that their groups span slices. */
static struct table write_table(unsigned count, uint64_t seed)
{
    struct table table = {calloc(count, sizeof *table.rows), count};
    cr_assert(table.rows);
    for (unsigned part = 0, number = 0; part < FILES; part++) {
        FILE *file = fopen((char[]){'i', 'n', '0' + part, 0}, "w");
        cr_assert(file);
        for (; number < count / FILES * (part + 1); number++) {
            unsigned key = random_below(&seed, random_below(&seed, 3) ? count / 3 : 5);
            table.rows[number] = (struct row){key, random_below(&seed, 300), number, false};
            print_row(file, &table.rows[number]);
        }
        cr_assert_eq(fclose(file), 0);
    }
    assert_shell("gzip -1 in1 in2");
    return table;
}

static int compare_numbers(unsigned a, unsigned b)
{
    return (a > b) - (a < b);
}

static int by_claim(const void *left, const void *right, void *context)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    const struct query *query = context;
    int sign = query->ranked ? compare_numbers(b->rank, a->rank) : 0;
    sign = sign ?: compare_numbers(a->number, b->number);
    return compare_numbers(a->key, b->key) ?: query->last ? -sign : sign;
}

static void write_expected(const struct table *table, struct query query)
{
    struct row **order = calloc(table->count, sizeof(struct row *));
    FILE *file = fopen("expected", "w");
    cr_assert(order && file);
    for (unsigned i = 0; i < table->count; i++)
        order[i] = &table->rows[i];
    qsort_r(order, table->count, sizeof(struct row *), by_claim, &query);
    for (unsigned i = 0, earlier = 0; i < table->count; i++) {
        earlier = i && order[i]->key == order[i - 1]->key ? earlier + 1 : 0;
        order[i]->kept = order[i]->key == NULL_KEY || earlier < query.keep;
    }
    for (unsigned i = 0; i < table->count; i++)
        if (table->rows[i].kept != query.repeated)
            print_row(file, &table->rows[i]);
    cr_assert_eq(fclose(file), 0);
    free(order);
}

/* The first eight have each choice of the flags. */
static struct query query_at(unsigned index)
{
    static const uint64_t keeps[] = {1, 2, 700};
    return (struct query){keeps[index % 3], index & 1, index & 2, index & 4 && index < 8};
}

Test(uniq_model, agrees_under_every_setting)
{
    struct table table = write_table(24000, 1);
    size_t count, turn = 0;
    const struct setting *all = settings(&count);
    for (unsigned index = 0; index < 20; index += case_stride()) {
        struct query query = query_at(index);
        write_expected(&table, query);
        for (size_t runs = index ? 2 : count; runs; runs--) {
            const struct setting *setting = &all[turn];
            turn = turn + 1 < count ? turn + 1 : 0;
            assert_shell("cat in0 | faro uniq %s --by 2 --null - --keep %" PRIu64 " %s %s %s "
                         "--stats s.json - in1.gz in2.gz in3 | cmp - expected",
                         setting->flags, query.keep, query.ranked ? "--sort-by 3:nr" : "",
                         query.last ? "--last" : "", query.repeated ? "--repeated" : "");
            if (query.repeated)
                cr_assert_eq(stats_number("s.json", "spills") > 0, setting->spills);
        }
    }
    free(table.rows);
}

static void run_with_collisions(struct query query, const char *memory, unsigned hash_bits)
{
    faro_job *job;
    char keep[24];
    snprintf(keep, sizeof keep, "%" PRIu64, query.keep);
    assert_ok(faro_job_create(NULL, "uniq", &job));
    ((struct uniq *)job->request->operation.state)->dropped_hash_bits = 64 - hash_bits;
    const char *options[][2] = {{"by", "2"},
                                {"null", "-"},
                                {"keep", keep},
                                {"memory", memory},
                                {"parallel", "3"},
                                {"output", "out"},
                                {query.ranked ? "sort-by" : NULL, "3:nr"},
                                {query.last ? "last" : NULL, NULL},
                                {query.repeated ? "repeated" : NULL, NULL}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i][0])
            assert_ok(faro_job_set(job, options[i][0], options[i][1]));
    char inputs[] = INPUTS, *rest = inputs;
    for (const char *name; (name = strsep(&rest, " "));)
        assert_ok(faro_job_add_input(job, name));
    assert_ok(faro_job_run(job));
    faro_job_destroy(job);
}

Test(uniq_model, equal_hashes_alone_drop_no_record)
{
    struct table table = write_table(6000, 2);
    for (unsigned index = 0; index < 8; index++) {
        write_expected(&table, query_at(index));
        run_with_collisions(query_at(index), "64M", 9);
        assert_shell("cmp out expected");
        run_with_collisions(query_at(index), "256K", index % 2 ? 1 : 6);
        assert_shell("cmp out expected");
    }
    free(table.rows);
}

Test(uniq_model, an_input_too_large_to_mark_is_sorted_again)
{
    struct table table = write_table(100000, 3);
    for (unsigned index = 0; index < 8; index += sanitized() ? 7 : 3) {
        struct query query = query_at(index);
        write_expected(&table, query);
        assert_shell("faro uniq -S 256K --parallel 2 --by 2 --null - --keep %" PRIu64 " %s %s %s "
                     "--stats s.json " INPUTS " | cmp - expected && grep 'second sort' s.json",
                     query.keep, query.ranked ? "--sort-by 3:nr" : "", query.last ? "--last" : "",
                     query.repeated ? "--repeated" : "");
    }
    free(table.rows);
}
