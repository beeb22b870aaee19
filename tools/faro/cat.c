/* faro cat: sends partitions of a dataset, or the rows of Parquet, to standard output. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "command.h"
#include "dataset/reader.h"
#include "io/file.h"
#include "serve/client/client.h"

#define TIMEOUT_SECONDS 120 /* as in Spark */

struct cat_settings {
    struct number_range partitions, maps;
    bool no_header, no_verify;
    const char *address;
    uint64_t timeout_seconds;
    struct security_options security;
    const char *select, *output_format;
};

static const struct option_spec options[] = {
    {"partitions", 'p', "N[-M]",
     "one partition or an inclusive range, numbered from 0 (default: all)", option_range,
     offsetof(struct cat_settings, partitions)},
    {"maps", 0, "N[-M]",
     "only the records of these maps; a map is one stretch of the original input (default: all)",
     option_range, offsetof(struct cat_settings, maps)},
    {"no-header", 0, NULL, "leave out the header and comment lines", option_flag,
     offsetof(struct cat_settings, no_header)},
    {"select", 0, "COL,...", "print only these columns, in this order", option_sole_text,
     offsetof(struct cat_settings, select)},
    {"output-format", 0, "csv|tsv|jsonl",
     "the format in which to print Parquet rows (default: csv)", option_text,
     offsetof(struct cat_settings, output_format)},
    {"no-verify", 0, NULL, "do not check the bytes against their checksums", option_flag,
     offsetof(struct cat_settings, no_verify)},
    {"connect", 0, "HOST:PORT",
     "read DIR from this 'faro serve'; DIR must be under one of its roots", option_sole_text,
     offsetof(struct cat_settings, address)},
    {"timeout", 0, "SECONDS", "give up on a server after this long without a reply (default: 120)",
     option_count, offsetof(struct cat_settings, timeout_seconds), 1, 1000000},
    {"secret-file", 0, "FILE", "authenticate with the server's secret, which is in FILE",
     option_sole_text, offsetof(struct cat_settings, security.secret_path)},
    {"encrypt", 0, "aes-v1|aes-v2", "encrypt, as the server's --encrypt does", option_sole_text,
     offsetof(struct cat_settings, security.encrypt)},
    {"tls-cert", 0, "FILE", "use TLS; FILE has the server's PEM certificate, or its issuer's",
     option_sole_text, offsetof(struct cat_settings, security.certificates_path)},
    {0},
};

static faro_status send_all(struct job *job, const struct dataset *dataset, struct reader *reader,
                            bool with_header)
{
    struct stats *stats = &job->stats;
    struct bytes header = dataset->manifest.schema.header;
    uint64_t sent_bytes;
    if (with_header) {
        TRY(file_write(STDOUT_FILENO, "standard output", header.data, header.size, FILE_CURSOR));
        stats->bytes_out += header.size;
    }
    TRY(reader_send(reader, STDOUT_FILENO, "standard output", &sent_bytes));
    stats->bytes_out += sent_bytes;
    return FARO_OK;
}

/* `client` is NULL for a local dataset. */
static faro_status cat(struct job *job, const struct dataset *dataset,
                       const struct cat_settings *settings, struct client *client)
{
    struct reader_options reading = {
        .range = dataset_whole(dataset),
        .skip_checks = settings->no_verify,
        .memory_bytes = job->work_bytes,
    };
    TRY(number_range_narrow(settings->partitions, &reading.range.partition_begin,
                            &reading.range.partition_end));
    TRY(number_range_narrow(settings->maps, &reading.range.map_begin, &reading.range.map_end));
    TRY(dataset_warn_of_missing(dataset, job));
    if (settings->partitions.given)
        TRY(dataset_check_present(dataset, reading.range));
    if (client)
        TRY(client_prepare(client, &reading));
    bool whole = !settings->partitions.given && !settings->maps.given;
    stats_phase(&job->stats, "send", whole ? dataset->manifest.bytes : 0);

    struct reader *reader;
    TRY(reader_open(job, dataset, &reading, &reader));
    faro_status status = send_all(job, dataset, reader, !settings->no_header);
    reader_close(reader);
    if (status == FARO_OK && whole)
        job->stats.records_in = job->stats.records_out = dataset->manifest.records;
    return status;
}

/* Runs the library's cat job. With `raw`, what is not Parquet is left uninterpreted. */
static faro_status cat_rows(struct invocation *invocation, bool raw)
{
    const struct cat_settings *settings = invocation->settings;
    struct job_request *request = invocation->handle->request;
    struct schema *result = &request->operation.output.schema;
    request->output_plan.select = settings->select;
    request->output_plan.format = settings->output_format;
    request->reading->raw = raw;
    if (settings->partitions.given) {
        char range[48];
        snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, settings->partitions.first,
                 settings->partitions.last);
        TRY(faro_job_set(invocation->handle, "partitions", range));
    }
    TRY(plan_job(invocation));
    if (settings->maps.given)
        return fail(FARO_E_ARGUMENT, "--maps is for records as they are stored; use -p instead");
    if (result->format.kind == FORMAT_TYPED)
        return fail(FARO_E_ARGUMENT,
                    "rows are printed as text; use --output-format csv, tsv or jsonl");
    if (settings->no_header)
        result->header.size = 0;
    return finish_job(invocation);
}

static bool converts(const struct cat_settings *settings, const struct dataset *dataset)
{
    return settings->select || settings->output_format ||
           dataset->manifest.schema.format.kind == FORMAT_TYPED;
}

static faro_status cat_local(struct invocation *invocation)
{
    const struct text_list *operands = &invocation->operands;
    struct dataset *dataset;
    if (!operands->count)
        return fail(FARO_E_ARGUMENT, "name one dataset, or some Parquet files or folders");
    /* If it is a dataset that cannot be opened, reading it says why. */
    if (operands->count > 1 ||
        dataset_open_remaining(invocation->job->engine, *operands->items, &dataset))
        return cat_rows(invocation, true);
    bool as_stored = !converts(invocation->settings, dataset);
    faro_status status =
        as_stored ? cat(invocation->job, dataset, invocation->settings, NULL) : FARO_OK;
    dataset_close(dataset);
    return as_stored ? status : cat_rows(invocation, false);
}

static faro_status cat_remote(const struct invocation *invocation,
                              const struct cat_settings *settings)
{
    if (invocation->operands.count != 1)
        return fail(FARO_E_ARGUMENT, "name one dataset: a path under one of the server's roots");
    struct client_target target = {settings->address, invocation->operands.items[0],
                                   settings->timeout_seconds ?: TIMEOUT_SECONDS,
                                   settings->security};
    struct client *client;
    TRY(client_open(invocation->job, &target, &client));
    const struct dataset *dataset = client_dataset(client);
    faro_status status =
        converts(settings, dataset)
            ? fail(FARO_E_ARGUMENT, "Parquet, --select and --output-format need the dataset's "
                                    "files; run faro cat on the host that has them")
            : cat(invocation->job, dataset, settings, client);
    client_close(client);
    return status;
}

static faro_status run(struct invocation *invocation)
{
    const struct cat_settings *settings = invocation->settings;
    if (settings->address)
        return cat_remote(invocation, settings);
    if (settings->timeout_seconds)
        return fail(FARO_E_ARGUMENT, "--timeout needs --connect");
    const struct security_options *security = &settings->security;
    if (security->secret_path || security->encrypt || security->certificates_path)
        return fail(FARO_E_ARGUMENT, "--secret-file, --encrypt and --tls-cert need --connect");
    return cat_local(invocation);
}

const struct command cat_command = {
    .name = "cat",
    .summary = "print partitions of a dataset, or Parquet's rows",
    .usage = "[OPTION]... DIR|FILE...",
    .description = "Prints the records of a dataset, partition by partition, under its header.\n"
                   "Within a partition they come in input order, or in key order if the dataset\n"
                   "was written with --sort-by. Bytes are checked before they are sent.\n"
                   "The rows of Parquet files and folders are printed as CSV or JSON Lines.\n",
    .examples = "  faro cat out -p 17 | ./reducer\n"
                "  faro cat out -p 0-99 --no-header > first-half.csv\n"
                "  faro cat out -p 3 --maps 0-7\n"
                "  faro cat --select id,user.name --output-format jsonl events.parquet\n"
                "  faro cat --connect node3:7337 /data/out -p 17\n",
    .type = &cat_job,
    .options = options,
    .settings_bytes = sizeof(struct cat_settings),
    .run = run,
};
