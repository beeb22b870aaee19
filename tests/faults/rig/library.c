/*
 * Users of the library's handles. Records are the lines of standard input, keyed by their first
 * field. They check only the last call on a handle, since faro.h says that is enough.
 */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/status.h"

#define PARTITIONS 4
#define MAPS 2
#define LINE_BYTES 1024

static bool next_line(faro_record *record)
{
    static char line[LINE_BYTES];
    if (!fgets(line, sizeof line, stdin))
        return false;
    *record = (faro_record){.key = {line, strcspn(line, "\t")},
                            .value = {line, strcspn(line, "\n")},
                            .partition = strtoul(line, NULL, 10) % PARTITIONS};
    return true;
}

static void print_values(const faro_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%.*s\n", (int)records[i].value.size, (const char *)records[i].value.data);
}

static size_t keep_first(void *context, faro_bytes key, const faro_bytes *values, size_t count,
                         void *result, size_t capacity)
{
    (void)context, (void)key, (void)count;
    if (values->size <= capacity)
        memcpy(result, values->data, values->size);
    return values->size;
}

static faro_status sort_with(faro_engine *engine, faro_combine_fn *combine)
{
    faro_sorter *sorter;
    faro_sorter_options options = {.size = sizeof options, .combine = combine};
    TRY(faro_sorter_open(engine, &options, &sorter));
    faro_record records[64];
    while (next_line(records))
        faro_sorter_put(sorter, records, 1);
    faro_sorter_finish(sorter);
    faro_status status;
    size_t count;
    while (!(status = faro_sorter_next(sorter, records, COUNT_OF(records), &count)) && count)
        print_values(records, count);
    faro_sorter_close(sorter);
    return status;
}

static faro_status sort(faro_engine *engine)
{
    return sort_with(engine, NULL);
}

static faro_status combine(faro_engine *engine)
{
    return sort_with(engine, keep_first);
}

static const faro_writer_options line_maps = {
    .size = sizeof line_maps,
    .partitions = PARTITIONS,
    .numbered = 1,
    .framing = FARO_FRAMING_DELIMITED,
    .delimiter = '\n',
};

static faro_status write_fd(faro_engine *engine)
{
    faro_writer *writer;
    faro_writer_options options = line_maps;
    options.sorted = 1;
    TRY(faro_writer_open(engine, &options, &writer));
    faro_record record;
    for (unsigned line = 1; next_line(&record); line++) {
        faro_writer_put(writer, &record, 1);
        if (line % 500 == 0)
            faro_writer_spill(writer);
    }
    uint64_t lengths[PARTITIONS], sums[PARTITIONS];
    faro_status status =
        faro_writer_commit_fd(writer, STDOUT_FILENO, FARO_CHECKSUM_CRC32, lengths, sums);
    faro_writer_close(writer);
    return status;
}

/* The writers are open together, and take the lines in turn. */
static faro_status build(faro_engine *engine)
{
    faro_builder *builder;
    faro_writer *writers[MAPS] = {0};
    faro_writer_options maps = line_maps;
    maps.codec = FARO_CODEC_LZ4;
    faro_builder_options options = {
        .size = sizeof options, .dirs = (const char *[]){"o/out"}, .dir_count = 1, .replace = 1};
    TRY(faro_builder_open(engine, &options, &maps, &builder));
    faro_status status = FARO_OK;
    for (unsigned map = 0; map < MAPS && !status; map++)
        status = faro_writer_open(engine, &maps, &writers[map]);
    faro_record record;
    for (unsigned line = 0; !status && next_line(&record); line++)
        faro_writer_put(writers[line % MAPS], &record, 1);
    for (unsigned map = 0; map < MAPS; map++) {
        status = status ?: faro_writer_commit(writers[map], builder, map);
        faro_writer_close(writers[map]);
    }
    status = status ?: faro_builder_publish(builder, MAPS);
    faro_builder_close(builder);
    return status;
}

static faro_status take_records(faro_reader *reader)
{
    faro_record records[64];
    for (size_t count = 1; count; print_values(records, count))
        TRY(faro_reader_next(reader, records, COUNT_OF(records), &count));
    return FARO_OK;
}

static faro_status take_bytes(faro_reader *reader)
{
    char bytes[5000];
    for (size_t size = 1; size; fwrite(bytes, 1, size, stdout))
        TRY(faro_reader_read(reader, bytes, sizeof bytes, &size));
    return FARO_OK;
}

static faro_status take_sent(faro_reader *reader)
{
    return faro_reader_send(reader, STDOUT_FILENO, NULL);
}

static faro_status take_segments(faro_reader *reader)
{
    uint64_t total = 0;
    for (faro_segment segment = {.size = 1}; segment.size; total += segment.size)
        TRY(faro_reader_next_segment(reader, &segment));
    printf("%llu\n", (unsigned long long)total);
    return FARO_OK;
}

struct tasks {
    faro_dataset *dataset;
    faro_status (*take)(faro_reader *reader);
};

static faro_status run_task(void *context, faro_range range, uint64_t bytes)
{
    (void)bytes;
    const struct tasks *tasks = context;
    faro_reader *reader;
    faro_reader_options options = {.size = sizeof options, .range = &range};
    TRY(faro_reader_open(tasks->dataset, &options, &reader));
    faro_status status = tasks->take(reader);
    faro_reader_close(reader);
    return status;
}

static faro_status read_with(faro_engine *engine, faro_status (*take)(faro_reader *reader))
{
    struct tasks tasks = {.take = take};
    TRY(faro_dataset_open(engine, "set", &tasks.dataset));
    faro_status status = faro_dataset_plan(tasks.dataset, GIB, 0, run_task, &tasks);
    faro_dataset_close(tasks.dataset);
    return status;
}

static size_t read_input(void *unused, void *buffer, size_t capacity)
{
    (void)unused;
    return fread(buffer, 1, MIN(capacity, 5000), stdin);
}

static faro_status print_records(faro_job *job)
{
    faro_bytes records[64];
    for (size_t count = 1; count;) {
        TRY(faro_job_next(job, records, COUNT_OF(records), &count));
        for (size_t i = 0; i < count; i++)
            fwrite(records[i].data, 1, records[i].size, stdout);
    }
    return FARO_OK;
}

/* An option is --NAME or --NAME=VALUE. An input is a path; "fd" and "callback" read stdin. */
static void add_word(faro_job *job, char *word)
{
    const char *name = strsep(&word, "=");
    if (*name == '-')
        faro_job_set(job, name + 2, word);
    else if (strcmp(name, "fd") == 0)
        faro_job_add_input_fd(job, STDIN_FILENO, name);
    else if (strcmp(name, "callback") == 0)
        faro_job_add_input_fn(job, read_input, NULL, name);
    else
        faro_job_add_input(job, name);
}

/* The words are "run", "iterate" or "report", a type of job, and its options and inputs. */
static faro_status run_job(faro_engine *engine, char **words)
{
    faro_job *job;
    const char *json;
    bool iterates = strcmp(words[0], "iterate") == 0, reports = strcmp(words[0], "report") == 0;
    TRY(faro_job_create(reports ? NULL : engine, words[1], &job));
    for (char **word = words + 2; *word; word++)
        add_word(job, *word);
    if (!iterates)
        faro_job_set_output_fd(job, STDOUT_FILENO);
    faro_status status = reports ? faro_job_report(job, FARO_REPORT_PLAN, &json) : FARO_OK;
    status = status ?: iterates ? print_records(job) : faro_job_run(job);
    if (reports && !status)
        status = faro_job_report(job, FARO_REPORT_STATISTICS, &json);
    faro_job_destroy(job);
    return status;
}

/* For the rig's own test. */
static faro_status leak(faro_engine *engine)
{
    static void *volatile block;
    (void)engine;
    block = malloc(1);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block && page != MAP_FAILED && dup(STDIN_FILENO) >= 0 ? FARO_OK : FARO_E_MEMORY;
}

static faro_status play(faro_engine *engine, const char *name)
{
    static const struct {
        const char *name;
        faro_status (*run)(faro_engine *engine);
        faro_status (*take)(faro_reader *reader);
    } scenes[] = {
        {"careless", .run = leak},
        {"sort", .run = sort},
        {"combine", .run = combine},
        {"write-fd", .run = write_fd},
        {"build", .run = build},
        {"next", .take = take_records},
        {"read", .take = take_bytes},
        {"send", .take = take_sent},
        {"segments", .take = take_segments},
    };
    for (size_t i = 0; i < COUNT_OF(scenes); i++)
        if (strcmp(name, scenes[i].name) == 0)
            return scenes[i].run ? scenes[i].run(engine) : read_with(engine, scenes[i].take);
    abort();
}

int library_main(char **words)
{
    faro_engine *engine;
    faro_engine_options options = {.size = sizeof options, .memory_bytes = 1, .threads = 2};
    faro_status status = faro_engine_open(&options, &engine)
                             ?: words[1] ? run_job(engine, words)
                                         : play(engine, *words);
    if (status)
        fprintf(stderr, "faro: %s\n", faro_message());
    /* A host's engine outlives its failed tasks, so they must give back all of the budget. */
    faro_usage usage = {.size = sizeof usage};
    if (engine && (faro_engine_usage(engine, &usage) || usage.memory_bytes)) {
        fprintf(stderr, "%llu bytes are still charged\n", (unsigned long long)usage.memory_bytes);
        abort();
    }
    faro_engine_close(engine);
    return status ? 2 : 0;
}
