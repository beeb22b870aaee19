/* Streams that several workers read together, against the same text as a plain file or one worker.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zlib.h>

#include "resume/killer.h"
#include "support/support.h"

SANDBOX_SUITE(shared_streams);

#define ROWS 200000
#define MEMBER_PLAIN_MAX 65000

/* In memory, and with spills. With less memory for a worker, its buffer is too small for a share.
 */
static const char *const budgets[] = {"-S 256M --parallel 3", "-S 12M --parallel 2 --io sync",
                                      "-S 16M --parallel 3"};

/* About 12 MB. Quotes hide line breaks, a few rows are long, and the last lacks its end. */
static void write_table(const char *path)
{
    uint64_t seed = 1;
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fputs("key,note,n\n", file);
    for (unsigned row = 0; row < ROWS; row++) {
        int width = row % 70000 == 20000 ? 700000 : (int)random_below(&seed, 30);
        fprintf(file, "k%" PRIu64 ",\"%0*d\nk1,\"\"%" PRIx64 "\n\",%u%s", random_below(&seed, 99),
                width, 0, random_next(&seed), row, row + 1 < ROWS ? "\n" : "");
    }
    cr_assert(fclose(file) == 0);
}

/* As section 4.1 of the SAM specification has it. */
static void put_member(FILE *file, const char *plain, size_t size)
{
    uint8_t member[64 * KIB] = {31, 139, 8, 4, 0, 0, 0, 0, 0, 255, 6, 0, 'B', 'C', 2, 0};
    z_stream stream = {.next_in = (uint8_t *)plain,
                       .avail_in = size,
                       .next_out = member + 18,
                       .avail_out = sizeof member - 26};
    cr_assert(deflateInit2(&stream, 1, Z_DEFLATED, -15, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    cr_assert(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
    size_t total = stream.total_out + 26;
    member[16] = (total - 1) & 0xff;
    member[17] = (total - 1) >> 8;
    store_le32(member + total - 8, crc32(0, (const uint8_t *)plain, size));
    store_le32(member + total - 4, size);
    cr_assert(fwrite(member, total, 1, file) == 1);
}

/* Members of any size, with some empty ones among them. */
static void write_bgzf(const char *path, const char *plain_path)
{
    uint64_t seed = 2;
    size_t size;
    char *plain = read_file(plain_path, &size);
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (size_t at = 0, amount; at < size; at += amount) {
        amount = random_below(&seed, 20) ? random_below(&seed, MEMBER_PLAIN_MAX) : 0;
        amount = MIN(amount, size - at);
        put_member(file, plain + at, amount);
    }
    put_member(file, "", 0);
    cr_assert(fclose(file) == 0);
    free(plain);
}

static void write_inputs(void)
{
    write_table("t.csv");
    write_bgzf("members.csv.gz", "t.csv");
    assert_shell("split -b 299993 t.csv piece- && zstd -q piece-* -c >sized.csv.zst");
}

/* Ties keep the input's order, so that a share out of place would show. */
#define SORT "faro sort -s --format csv --by key "

static void assert_sorts_alike(const char *operands)
{
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        assert_shell(SORT "%s --stats stats %s | cmp - expected", budgets[i], operands);
        cr_assert_eq(stats_number("stats", "spill_bytes") > 0, i > 0);
    }
}

Test(shared_streams, every_framing_gives_the_plain_records)
{
    static const struct {
        const char *name, *command;
    } inputs[] = {
        {"in.gz", "cat members.csv.gz"},
        {"in.gz", "bgzip -l1 <t.csv; head -c 999 /dev/zero"},
        {"in.gz",
         "cat piece-a* | bgzip -l1; cat piece-b[a-c] | gzip -1; cat piece-b[d-z] | bgzip -l1"},
        {"in.zst", "cat sized.csv.zst"},
        {"in.zst", "pzstd -q -1 -p2 <t.csv"},
        {"in.zst", "zstd -1 <t.csv"},
        {"in.zst", "for p in piece-*; do zstd <$p; printf 'P*M\\x18\\2\\0\\0\\0hi'; done"},
        {"in.zst",
         "zstd -c piece-a[a-e]; cat piece-a[f-z] | zstd; zstd </dev/null; zstd -c piece-b*"},
        {"in.lz4", "lz4 <t.csv"},
    };
    write_inputs();
    assert_shell(SORT "t.csv >expected");
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        assert_shell("{ %s; } >%s", inputs[i].command, inputs[i].name);
        assert_sorts_alike(inputs[i].name);
    }
    assert_sorts_alike("<(cat t.csv)");
    assert_shell(SORT "t.csv t.csv >expected");
    assert_sorts_alike("members.csv.gz sized.csv.zst");
}

Test(shared_streams, other_jobs_see_the_same_records_and_numbers)
{
    static const char *const jobs[] = {
        "faro shuf --seed 1 $flags $in",
        "faro reduce --by key --count --sum n $flags $in | sort",
        "faro join --by n $flags $in $in | sort",
        "faro partition -n3 --partitioner round-robin $flags --force -o d $in && faro cat d -p1",
        "faro sort --format lines:3 --no-header --skip-lines 1 $flags $in",
    };
    write_inputs();
    for (size_t j = 0; j < COUNT_OF(jobs); j++) {
        assert_shell("in=t.csv flags=; { %s; } >expected", jobs[j]);
        for (size_t i = 0; i < 2; i++)
            assert_shell("for in in members.csv.gz sized.csv.zst; do flags='%s'; "
                         "{ %s; } | cmp - expected || exit; done",
                         budgets[i], jobs[j]);
    }
}

Test(shared_streams, a_killed_job_resumes_within_a_shared_file)
{
    static const char *const names[] = {"members.csv.gz", "sized.csv.zst"};
    write_inputs();
    assert_shell(SORT "t.csv >expected");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *job = SORT "--io sync -S 16M --parallel 3 -o out --resume kept --stats stats";
        struct stat file;
        cr_assert(stat(names[i], &file) == 0);
        cr_assert(run_killed(KILL_AT_OFFSET, file.st_size / 4 * 3, "%s %s", job, names[i]).killed);
        assert_shell("%s %s && cmp out expected", job, names[i]);
        uint64_t records = stats_number("stats", "resumed_records");
        cr_assert(records > 0 && records < ROWS, "%s: %" PRIu64, names[i], records);
    }
}

/* One worker shares nothing, so its message is that of the stream's own decoder. */
static void assert_refused_alike(const char *words, const char *arguments)
{
    assert_refused(words, "faro sort -S 64M --parallel 1 %s >/dev/null", arguments);
    char *expected = strdup(shell_err());
    for (unsigned workers = 2; workers <= 6; workers += 4) {
        assert_refused(words, "faro sort -S 64M --parallel %u %s >/dev/null", workers, arguments);
        cr_assert_str_eq(shell_err(), expected);
    }
    free(expected);
}

Test(shared_streams, faults_are_reported_as_by_one_worker)
{
    static const struct {
        const char *name, *command, *words;
    } faults[] = {
        {"in.gz", "head -c -28 a.gz", "end marker"},
        {"in.gz", "head -c -28 a.gz; head -c 99 /dev/zero", "end marker"},
        {"in.gz", "head -c -70000 a.gz", "cut short"},
        {"in.gz", "cat a.gz; echo more", "follow its end"},
        {"in.gz", "head -c -36 a.gz; printf 1234; tail -c 32 a.gz; cat a.gz a.gz", "damaged"},
        {"in.gz", "head -c -32 a.gz; printf '\\1\\0\\0\\0'; tail -c 28 a.gz; cat a.gz", "damaged"},
        {"in.zst", "head -c -999 a.zst", "cut short"},
        {"in.zst", "cat a.zst; echo more", "follow its end"},
        {"in.zst", "cat a.zst; echo 1 | zstd --long=27; cat a.zst", "needs a window"},
        {"in.zst", "cat a.zst; head -c 9M /dev/zero | tr '\\0' 1 | zstd; cat a.zst", ":400001:"},
    };
    assert_shell("seq 400000 >a && bgzip -l1 <a >a.gz && split -b 99991 a piece- && "
                 "zstd -q piece-* -c >a.zst");
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        assert_shell("{ %s; } >%s", faults[i].command, faults[i].name);
        assert_refused_alike(faults[i].words, faults[i].name);
    }
    /* zstd does not say how far it came, so the line is any of the damaged frame's. */
    assert_shell("{ head -c -4 a.zst; printf 1234; cat a.zst a.zst; } >in.zst");
    assert_refused("match checksum", "faro sort -S 64M --parallel 6 in.zst");
    unsigned long line = strtoul(strstr(shell_err(), "in.zst:") + strlen("in.zst:"), NULL, 10);
    cr_assert(line >= 387268 && line <= 400001, "%s", shell_err());

    assert_shell("{ cat a; echo '\"open'; cat a a a a; } >open && bgzip -l1 <open >open.gz");
    assert_refused_alike(":400001: a quote", "--format csv open.gz");
    assert_refused_alike(":400001: a quote", "--format csv < <(cat open)");
}

Test(shared_streams, records_of_the_largest_size_pass_between_shares)
{
    assert_shell(
        "for i in 3 1 2; do seq 99999; head -c 8000000 /dev/zero | tr '\\0' $i; echo; done "
        ">long && sort long >expected && bgzip -l1 <long >long.gz");
    assert_shell("faro sort -S 64M --parallel 4 long.gz | cmp - expected");
    assert_shell("cat long | faro sort -S 64M --parallel 4 | cmp - expected");
}

/* The stream's own decoder would give the same records, so only the reads tell. */
Test(shared_streams, frames_are_not_left_to_the_stream_decoder)
{
    if (sanitized())
        cr_skip_test("sanitizers do not run under strace");
    assert_shell("seq 3000000 >a && bgzip -l1 <a >a.gz && pzstd -q -1 -p2 a -o p.zst && "
                 "faro sort -o f.zst a");
    /* Frames are read from their starts, and a stream only in whole steps from its own. */
    assert_shell("for in in a.gz p.zst f.zst; do "
                 "strace -f -s0 -o calls -P $in -e trace=pread64 "
                 "faro reduce --count -S 512M --parallel 2 $in && "
                 "grep -oE '[0-9]+\\) += [1-9]' calls | "
                 "awk '{ starts[$1 %% 4096] } END { exit length(starts) < 4 }' || exit; done");
}
