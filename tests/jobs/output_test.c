/* Ports put every record out, whole, and in order when asked, wherever the output leads. */
#include "jobs/output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "reading.h"

#define RECORD_COUNT 12000
#define PIECE_RECORDS 400

static uint32_t value_at[RECORD_COUNT + 1];
static uint64_t entries[RECORD_COUNT];
static uint8_t values[2 * MIB];
static const struct records records = {values, value_at, .count = RECORD_COUNT};

/* Numbered lines, some longer than a port's buffer. "expected" has them under a top. */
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

TestSuite(output, .init = start, .fini = sandbox_leave, .timeout = 600);

struct job {
    struct output *output;
    bool ordered;
    _Atomic uint32_t next_piece;
};

/* Uses each of the three ways to write. */
static faro_status write_piece(struct port *port, uint32_t piece)
{
    uint32_t begin = piece * PIECE_RECORDS, end = begin + PIECE_RECORDS;
    if (piece % 3 == 0)
        return port_gather(port, &(struct selection){&records, entries + begin, PIECE_RECORDS});
    if (piece % 3 == 1)
        return port_write(port,
                          (struct bytes){values + value_at[begin], value_at[end] - value_at[begin]},
                          PIECE_RECORDS);
    for (uint32_t i = begin; i < end; i++) {
        struct bytes value = records_value(&records, i);
        uint8_t *room;
        TRY(port_room(port, value.size + 9, &room));
        copy_loosely(room, value.data, value.size);
        port_advance(port, value.size);
    }
    return FARO_OK;
}

static faro_status write_pieces(struct job *job, struct port *port)
{
    /* Every other piece is empty. */
    for (uint32_t ticket; (ticket = job->next_piece++) < 2 * RECORD_COUNT / PIECE_RECORDS;) {
        if (job->ordered)
            port_begin(port, ticket);
        if (ticket % 2)
            TRY(write_piece(port, ticket / 2));
        if (job->ordered)
            TRY(port_end(port, ticket + 1));
    }
    return port_finish(port);
}

static faro_status work(struct worker *worker, void *context)
{
    struct job *job = context;
    struct port port = {0};
    faro_status status =
        port_open(&port, job->output, worker, worker->index % 2 ? 128 * KIB : 8 * KIB);
    if (status == FARO_OK)
        status = write_pieces(job, &port);
    port_close(&port);
    return status;
}

static faro_status write_all(struct engine_options options, const char *path, bool ordered)
{
    struct faro_engine *engine = engine_with(options);
    struct job job = {.ordered = ordered};
    assert_ok(output_open(engine, &(struct output_options){.path = path}, &job.output));
    assert_ok(output_write(job.output, (struct bytes){(const uint8_t *)"top\n", 4}));
    faro_status status = workers_run(engine, engine->workers, work, &job);
    if (status == FARO_OK) {
        cr_assert_eq(engine->stats.records_out, RECORD_COUNT);
        status = output_commit(job.output);
    }
    output_close(job.output);
    cr_assert_eq(engine->budget.used_bytes, 0);
    engine_close(engine);
    return status;
}

Test(output, writes_files_plain_and_compressed)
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

Test(output, shares_standard_output_with_other_writers)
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

Test(output, leaves_the_old_file_or_a_prefix_when_writes_fail)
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
        assert_prints("old\n", "cmp -n $(stat -c %%s prefix) prefix expected && cat out");
    }
}

Test(output, makes_valid_empty_files)
{
    struct faro_engine *engine = engine_with((struct engine_options){.direct = FARO_DIRECT_ON});
    for (const char *const *name = OPERANDS("out", "out.gz", "out.zst"); *name; name++) {
        struct output *output;
        assert_ok(
            output_open(engine, &(struct output_options){.path = *name, .sync = true}, &output));
        cr_assert_neq(access(*name, F_OK), 0);
        assert_ok(output_commit(output));
        output_close(output);
    }
    engine_close(engine);
    assert_prints("", "cat out && gzip -dc out.gz && zstd -dc out.zst");
}
