/* The commands that are jobs of the library: how they run, and what their help says. */
#include <jansson.h>
#include <unistd.h>

#include "command.h"
#include "interrupt.h"
#include "jobs/report.h"

static faro_status add_operand(faro_job *job, const char *operand)
{
    return strcmp(operand, "-") == 0 ? faro_job_add_input_fd(job, STDIN_FILENO, "standard input")
                                     : faro_job_add_input(job, operand);
}

faro_status plan_job(struct invocation *invocation)
{
    faro_job *job = invocation->handle;
    const struct text_list *operands = &invocation->operands;
    if (job->type->has_two_inputs && operands->count == 2 && !strcmp(operands->items[0], "-") &&
        !strcmp(operands->items[1], "-"))
        return fail(FARO_E_ARGUMENT, "only one side can be standard input");
    if (!operands->count && !job->request->files0_from)
        TRY(add_operand(job, "-"));
    for (size_t i = 0; i < operands->count; i++)
        TRY(add_operand(job, operands->items[i]));
    if (!job->request->operation.output.paths.count)
        TRY(faro_job_set_output_fd(job, STDOUT_FILENO));
    return faro_job_report(job, FARO_REPORT_PLAN, &invocation->plan);
}

static struct short_text size_in(const json_t *plan, const char *name)
{
    return size_text((uint64_t)json_integer_value(json_object_get(plan, name)));
}

static void explain_spills(const json_t *plan, const faro_job *job)
{
    const char *resume_dir = job->request->resume_dir;
    const json_t *spill_bytes = json_object_get(plan, "spill_bytes"), *dir;
    size_t i;
    if (resume_dir) {
        print_field("spills", "every run, kept until the job succeeds");
        print_field("local dir", "%s", resume_dir);
        return;
    }
    if (json_is_null(spill_bytes)) {
        print_field("spills", "whatever exceeds about %s",
                    size_text(report_unspilled_bytes(job)).text);
    } else if (json_integer_value(spill_bytes)) {
        print_field("spills", "about %s of scratch space", size_in(plan, "spill_bytes").text);
    } else {
        print_field("spills", "none expected");
        return;
    }
    json_array_foreach(json_object_get(plan, "local_dirs"), i, dir)
        print_field("local dir", "%s", json_string_value(json_object_get(dir, "path")));
}

static faro_status explain_plan(const struct invocation *invocation)
{
    json_t *plan = json_loads(invocation->plan, 0, NULL), *text;
    const char *label;
    if (!plan)
        return fail_memory();
    json_object_foreach(json_object_get(plan, "notes"), label, text)
        print_field(label, "%s", json_string_value(text));
    print_field("input", "%s",
                json_is_null(json_object_get(plan, "input_bytes"))
                    ? "size unknown"
                    : size_in(plan, "input_bytes").text);
    print_field("workers", "%lld", json_integer_value(json_object_get(plan, "workers")));
    print_field("memory", "%s", size_in(plan, "memory_bytes").text);
    print_field("io", "%s", json_string_value(json_object_get(plan, "io_backend")));
    explain_spills(plan, invocation->handle);
    json_decref(plan);
    return FARO_OK;
}

faro_status finish_job(struct invocation *invocation)
{
    if (invocation->explain)
        return explain_plan(invocation);
    if (invocation->handle->request->operation.output.is_dataset)
        interrupts_catch_for_dataset();
    return faro_job_run(invocation->handle);
}

static faro_status run_job(struct invocation *invocation)
{
    return plan_job(invocation) ?: finish_job(invocation);
}

const struct command partition_command = {
    .name = "partition",
    .type = &partition_job,
    .summary = "split records into partitions by key",
    .usage = "-n N -o DIR [OPTION]... [FILE]...",
    .description = "Divides the records into partitions. Records with the same key go to the same\n"
                   "partition, in input order. The result is a dataset: a directory that appears\n"
                   "whole or not at all. Read it with faro cat.\n",
    .examples = "  faro partition -n 200 --by user_id -o out events.csv\n"
                "  faro partition -n 16 --by 1 --sort-by 1,2:n --files -o /a/out -o /b/out in.bed\n"
                "  faro partition --partitioner value --by year,month -o out sales.csv\n",
    .run = run_job,
};

const struct command shuf_command = {
    .name = "shuf",
    .type = &shuf_job,
    .summary = "put records in a random order, or sample them",
    .usage = "[OPTION]... [FILE]...",
    .description =
        "Writes the records of all FILEs in a uniformly random order. The order depends\n"
        "only on the seed and each record's position, so files with the same number of\n"
        "records stay aligned when each is shuffled with the same seed.\n",
    .examples = "  faro shuf --seed 7 --shards 64 -o train crawl-*.jsonl.zst\n"
                "  faro shuf --seed 7 --split train=98,valid=2 --shard-size 256M -o corpus crawl/\n"
                "  faro shuf --seed 7 -o mixed.en corpus.en\n"
                "  faro shuf --seed 7 -o mixed.de corpus.de\n"
                "  faro shuf -n 1000 orders.csv\n",
    .run = run_job,
};

const struct command uniq_command = {
    .name = "uniq",
    .type = &uniq_job,
    .summary = "drop repeated records, or keep the best of each key",
    .usage = "[OPTION]... [FILE]...",
    .description = "Prints the first record of each key, whole and in input order. The FILEs need\n"
                   "not be sorted. A record whose key is missing or null is always kept.\n",
    .examples = "  faro uniq urls.txt\n"
                "  faro uniq --by text -o clean.jsonl.zst crawl-*.jsonl.zst\n"
                "  faro uniq --by customer_id --last orders.csv\n"
                "  faro uniq --by customer_id --sort-by amount:nr --keep 3 orders.csv\n",
    .run = run_job,
};

const struct command reduce_command = {
    .name = "reduce",
    .type = &reduce_job,
    .summary = "count, sum and deduplicate by key",
    .usage = "[OPTION]... [FILE]...",
    .description =
        "Groups the records by key, and prints one row for each: the key's columns, then\n"
        "the aggregates in the order given. With no aggregate, prints the distinct keys.\n"
        "With aggregates and no --by, prints one row of totals. Empty cells are skipped.\n"
        "Rows have the input's format, and are in no particular order without --sorted.\n"
        "A dataset that is already partitioned by the key is not shuffled again.\n",
    .examples = "  faro reduce --by 1 --count words.txt\n"
                "  faro reduce --by status --count --sum amount --sorted orders.csv\n"
                "  faro reduce --by user.id --min time:s --mean ms events.jsonl.zst\n"
                "  faro reduce --by path --median ms --quantile ms=0.99 requests.parquet\n"
                "  faro reduce -o distinct.txt urls.txt\n",
    .run = run_job,
};

const struct command join_command = {
    .name = "join",
    .type = &join_job,
    .summary = "match the rows of two inputs on a key",
    .usage = "[OPTION]... LEFT RIGHT",
    .description =
        "Joins two inputs of any size; neither needs to be sorted. A result row has the\n"
        "format of LEFT: its columns, then those of RIGHT without the key. A side with\n"
        "no match gives empty fields. JSON Lines give {\"left\":...,\"right\":...}. Keys\n"
        "are compared as text, or as numbers with the flag :n. Rows are in no particular\n"
        "order without --sorted.\n",
    .examples = "  faro join --by customer_id --how left orders.csv customers.csv\n"
                "  faro join --by user.id --right-by id -o out.jsonl events.jsonl.zst users.csv\n"
                "  faro join --how anti urls.txt seen.txt\n",
    .run = run_job,
};

const struct command mapreduce_command = {
    .name = "mapreduce",
    .type = &mapreduce_job,
    .summary = "run mapper and reducer scripts, as Hadoop Streaming does",
    .usage = "-n N -o DIR [OPTION]... [FILE]...",
    .description =
        "Runs the mapper on parts of the input, partitions the lines that it prints by\n"
        "key, and runs the reducer on each partition, sorted by key. A line's key ends\n"
        "at its first tab. Each COMMAND is optional, is run by the shell, and has\n"
        "FARO_INPUT or FARO_PARTITION in its environment. The results are DIR/part-00000\n"
        "and so on. Without a mapper, an input dataset keeps its partitions and its key.\n",
    .examples = "  faro mapreduce -n 16 --mapper ./map.py --reducer ./reduce.py -o out logs/*.gz\n"
                "  faro mapreduce -n 4 --by 1 --sort-by 2:n --reducer ./visits.py -o out hits.tsv\n"
                "  faro mapreduce --reducer 'wc -l' -o sizes partitioned\n",
    .run = run_job,
};
