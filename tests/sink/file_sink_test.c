/* Sink writers put every record out, whole, and in order when asked, wherever the output leads. */
#include "sink/file_sink.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sink/sink_writer.h"
#include "support/support.h"

#define RECORD_COUNT 12000
#define PIECE_RECORDS 400

static uint32_t value_at[RECORD_COUNT + 1];
static uint64_t entries[RECORD_COUNT];
static uint8_t values[2 * MIB];
static const struct records records = {values, value_at, .count = RECORD_COUNT};

/* Numbered lines, some longer than a writer's buffer. "expected" has them under a header. */
static void start(void)
{
    sandbox_enter();
    uint64_t seed = 5;
    for (uint32_t i = 0; i < RECORD_COUNT; i++) {
        int padding = (int)random_below(&seed, i % 700 == 9 ? 90000 : 40);
        int size = sprintf((char *)values + value_at[i], "u%05u%*s.\n", i, padding, "");
        value_at[i + 1] = value_at[i] + (uint32_t)size;
        entries[i] = entry_make(0, 0, i);
    }
    write_file("records", values, value_at[RECORD_COUNT]);
    assert_shell("(echo top; cat records) > expected");
}

TestSuite(file_sink, .init = start, .fini = sandbox_leave, .timeout = 600);

struct trial {
    struct sink *sink;
    bool ordered;
    _Atomic uint32_t next_piece;
};

/* Uses each of the three ways to write. */
static faro_status write_piece(struct sink_writer *writer, uint32_t piece)
{
    uint32_t begin = piece * PIECE_RECORDS, end = begin + PIECE_RECORDS;
    if (piece % 3 == 0)
        return sink_write_selection(writer,
                                    &(struct selection){&records, entries + begin, PIECE_RECORDS});
    if (piece % 3 == 1)
        return sink_write(writer,
                          (struct bytes){values + value_at[begin], value_at[end] - value_at[begin]},
                          (struct bytes){0}, PIECE_RECORDS);
    for (uint32_t i = begin; i < end; i++) {
        struct bytes value = records_value(&records, i);
        uint8_t *room;
        TRY(sink_room(writer, value.size + 9, &room));
        copy_loosely(room, value.data, value.size);
        sink_advance(writer, value.size);
    }
    return FARO_OK;
}

static faro_status write_pieces(struct trial *trial, struct sink_writer *writer)
{
    /* Every other piece is empty. */
    for (uint32_t ticket; (ticket = trial->next_piece++) < 2 * RECORD_COUNT / PIECE_RECORDS;) {
        if (trial->ordered)
            sink_begin_piece(writer, ticket, ticket + 1);
        if (ticket % 2)
            TRY(write_piece(writer, ticket / 2));
        if (trial->ordered)
            TRY(sink_end_piece(writer));
    }
    return FARO_OK;
}

static faro_status work(struct worker *worker, void *context)
{
    struct trial *trial = context;
    struct sink_writer writer;
    size_t memory_bytes = sink_writer_bytes(trial->sink, worker->index % 2 ? 128 * KIB : 8 * KIB);
    faro_status status = sink_writer_open(&writer, trial->sink, worker, memory_bytes);
    return sink_writer_close(&writer, status ?: write_pieces(trial, &writer));
}

/* Without a path, it writes to standard output. */
static faro_status write_all(struct engine_options options, const char *path, bool ordered)
{
    struct job *job = test_job_open(&options);
    struct trial trial = {.ordered = ordered};
    struct sink_options output = {.paths = {&path, path != NULL},
                                  .fd = STDOUT_FILENO,
                                  .schema.header = bytes_of_string("top\n")};
    assert_ok(file_sink_open(job, &output, &trial.sink));
    faro_status status = workers_run(job, job->workers, work, &trial);
    if (status == FARO_OK) {
        cr_assert_eq(job->stats.records_out, RECORD_COUNT);
        status = sink_commit(trial.sink);
    }
    sink_close(trial.sink);
    cr_assert_eq(job->budget->used_bytes, 0);
    test_job_close(job);
    return status;
}

Test(file_sink, writes_files_plain_and_compressed)
{
    const char *const names[] = {"out", "out.gz", "out.zst"};
    const char *const readers[] = {"cat", "gzip -dc", "zstd -dc"};
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
            assert_ok(write_all(setting->options, names[i / 2], i % 2));
            assert_shell("%s %s | %s | cmp - expected", readers[i / 2], names[i / 2],
                         i % 2 ? "cat" : "sort");
        }
    }
}

static void redirect(int fd)
{
    cr_assert(fd >= 0 && dup2(fd, STDOUT_FILENO) == STDOUT_FILENO);
}

Test(file_sink, shares_standard_output_with_other_writers)
{
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        for (int way = 0; way < 3; way++) {
            FILE *to = way == 2 ? popen("cat > out", "w") /* NOLINT(cert-env33-c) */
                                : fopen("out", way ? "a" : "w");
            redirect(fileno(to));
            cr_assert_eq(write(STDOUT_FILENO, "before\n", 7), 7);
            assert_ok(write_all(setting->options, NULL, true));
            cr_assert_eq(write(STDOUT_FILENO, "after\n", 6), 6);
            redirect(STDERR_FILENO);
            cr_assert_eq(way == 2 ? pclose(to) : fclose(to), 0);
            assert_shell("(echo before; cat expected; echo after) | cmp - out && rm out");
        }
    }
}

Test(file_sink, leaves_the_old_file_or_a_prefix_when_writes_fail)
{
    signal(SIGXFSZ, SIG_IGN);
    write_text("out", "old\n");
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){300 * KIB, 300 * KIB}), 0);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_fails(write_all(setting->options, "out", count % 2), FARO_E_IO, "cannot write out");
        FILE *to = fopen("prefix", "w");
        redirect(fileno(to));
        assert_fails(write_all(setting->options, NULL, true), FARO_E_IO, "standard output");
        fclose(to);
        assert_prints("old\n",
                      "test -s prefix && cmp -n $(stat -c %%s prefix) prefix expected && cat out");
    }
}

Test(file_sink, makes_valid_empty_files)
{
    struct job *job = test_job_open(&(struct engine_options){.direct = FARO_DIRECT_ON});
    const char *names[] = {"out", "out.gz", "out.zst"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct sink *sink;
        struct sink_options output = {.paths = {&names[i], 1}, .sync = true};
        assert_ok(file_sink_open(job, &output, &sink));
        cr_assert_neq(access(names[i], F_OK), 0);
        assert_ok(sink_commit(sink));
        sink_close(sink);
    }
    test_job_close(job);
    assert_prints("", "cat out && gzip -dc out.gz && zstd -dc out.zst");
}
