/*
 * Every job and handle, with a fault at each call. Inputs are just large enough to spill from the
 * least budget. Without --io, transfers complete late and out of order (rig/backend.c).
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/scenes.h"
#include "serve/peer.h"

/* Lines by their key modulo 4, or by their number modulo 4, and otherwise as they come. */
#define BY_REMAINDER "awk '{print $1 % 4, $0}' | sort -s -k1,1 | cut -c3-"
#define DEALT "awk '{print (NR - 1) % 4, $0}' | sort -s -k1,1 | cut -c3-"
#define JOINED(how) "join -t $'\\t' " how " <(" BY_KEY " a) <(" BY_KEY " b)"
#define FIELDS "grep -o '^  \"[a-z_]*\"' stats"
#define SET(options) "faro partition -n 4 --partitioner round-robin -S 512K -o set a " options
/* Where only faro knows the order, the model is a run that neither spills nor fails. */
#define IN_MEMORY(options) "faro partition " options " -o model a && faro cat model"

static void write_table(const char *path, unsigned rows, uint64_t seed)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (unsigned row = 0; row < rows; row++) {
        unsigned key = 1000 + random_below(&seed, 3000);
        fprintf(file, "%u\t%c\t%u\t", key, 'p' + key % 3, row);
        for (unsigned word = 0; word < 7; word++)
            fprintf(file, "%016llx", (unsigned long long)random_next(&seed));
        fputc('\n', file);
    }
    fclose(file);
}

static void enter(void)
{
    sandbox_enter();
    write_table("a", 1200, 1);
    write_table("b", 1100, 2);
}

TestSuite(faults, .init = enter, .fini = sandbox_leave, .timeout = 3600);

Test(faults, the_rig_sees_leaks_and_reorders_transfers)
{
    struct run run = run_start("faro-faults", "library careless", NULL, false, (struct fault){0});
    run_finish(&run);
    cr_assert(run.report.allocations == 1 && run.report.mapped_bytes == getpagesize() &&
              run.report.descriptors == 1 && judge_process(&run));
    run_free(&run);
    run = run_start("faro-faults", "sort a b" ONE, NULL, false, (struct fault){0});
    run_finish(&run);
    cr_assert(run.status == 0 && run.report.overtakings > 0);
    run_free(&run);
}

SCENE(sort, "sort -s -k1,1 a -o o/out" TWO, BY_KEY " a")
SCENE(sort_direct_ring, "sort a -o o/out --io uring --direct on -T tmp -T tmp2" TWO, "sort a",
      .spare_dir = true)
SCENE(sort_in_place, "sort o/out -o o/out --io sync --codec zstd" ONE, "sort a",
      .old = "cp a o/out")
SCENE(sort_pipes, "sort -u -k1,1 --codec lz4" TWO, "sort -u -k1,1 a", .input = "a", .to_pipe = true)
SCENE(sort_long_lines, "sort long -T tmp -T tmp2" ONE, "sort long", .spare_dir = true,
      .prepare = "paste -d, $(yes - | head -300) <a >long")
SCENE(sort_compressed, "sort a.gz b.zst" TWO, "sort a b", .prepare = "gzip -k a; zstd -q b")
SCENE(sort_merge, "sort -m c d -o o/out" TWO, "sort a b", .prepare = "sort a >c; sort b >d",
      .no_spills = true)
SCENE(sort_reporting, "sort few --stats stats --trace trace", "sort few", .no_spills = true,
      .prepare = "head a >few; faro sort few --stats stats >/dev/null; " FIELDS " >fields",
      .check = FIELDS " | cmp - fields")
SCENE(sort_limit, "sort -s -k1,1 --limit 2000 a b" TWO, BY_KEY " a b | sed -n 1,2000p")
SCENE(sort_resumable, "sort a -o o/out --resume o/kept" ONE, "sort a", .keeps_state = true)

SCENE(shuf, "shuf --seed 7 a" TWO, "faro shuf --seed 7 a")
SCENE(shuf_shards, "shuf --seed 7 --shards 3 --suffix .zst -o o/out a" TWO, "faro shuf --seed 7 a")
SCENE(shuf_splits,
      "shuf --seed 7 --weight a=1.5 --split x=2,y=1 --shard-size 50K --quiet -o o/out a" TWO,
      "faro shuf --seed 7 --weight a=1.5 a")

SCENE(uniq, "uniq --by 1 a -o o/out" TWO, "awk '!seen[$1]++' a")
SCENE(uniq_long_keys, "uniq --by 4 --sort-by 3:n --repeated" TWO, "head -n 600 a", .input = "twice",
      .prepare = "(cat a; head -n 600 a) > twice")

SCENE(partition_maps, "partition -n 4 --partitioner round-robin -o o/out a" ONE, "<a " DEALT,
      .no_spills = true)
SCENE(partition_merged, "partition -n 64 --by 1 --codec zstd --io uring -o o/out a" TWO,
      IN_MEMORY("-n 64 --by 1"))
SCENE(partition_ranges, "partition -n 4 --partitioner range --by 1 --sort-by 1 -o o/out" TWO,
      BY_KEY " a", .input = "a")
SCENE(partition_files, "partition -n 4 --by 1 --sort-by 1 --files --suffix .gz -o o/out a" TWO,
      IN_MEMORY("-n 4 --by 1 --sort-by 1"))
SCENE(partition_scattered,
      "partition -n 4 --by 1 --files --io uring -o o/out a -S 16M --parallel 1",
      IN_MEMORY("-n 4 --by 1"), .no_spills = true)
SCENE(partition_values, "partition --partitioner value --by 2 -o o/out a" TWO, "cat a",
      .any_order = true, .no_spills = true)
SCENE(partition_replacing,
      "partition -n 4 --partitioner round-robin --force --fsync -o o/out -o o/more a --parallel 1",
      "<a " DEALT, .old = "faro partition -n 2 -o o/out -o o/more b", .no_spills = true)

SCENE(partition_swapping, "partition -n 2 --by 1 --files --force -o o/out a --parallel 1",
      IN_MEMORY("-n 2 --by 1"), .old = "faro partition -n 1 --files -o o/out b", .no_spills = true)

SCENE(cat_to_pipe, "cat set", "<a " DEALT, SET(""), .to_pipe = true, .no_spills = true)
SCENE(cat_to_file, "cat set --io uring", "<a " DEALT, SET(""), .no_spills = true)
SCENE(cat_merging, "cat set" TWO, BY_KEY " a | sort -s -k2,2", .no_spills = true,
      .prepare = "sort -s -k1,1 a | faro partition -n 1 --sort-by 2 --codec lz4 -S 512K -o set")
SCENE(inspect, "inspect --verify --json set", "faro inspect --verify --json set",
      "faro partition -n 2 --by 2 --codec zstd -o set a", .no_spills = true)

SCENE(reduce, "reduce --by 4 --count --sum 3 --sorted a -o o/out" TWO,
      "awk -v OFS='\\t' '{print $4, 1, $3}' a | sort")
#define STATISTICS                                                                                 \
    "reduce --by 2 --median 1 --quantile 3=0.9 --stddev 3 --count-distinct 4 --last 4 --sorted a"
SCENE(reduce_statistics, STATISTICS TWO, "faro " STATISTICS)
SCENE(reduce_by_hash, "reduce --by 1 --count keys -o o/out -S 16M --parallel 1",
      "sed 's/$/\\t1/' keys", .prepare = "seq 5000 > keys", .any_order = true, .no_spills = true)
SCENE(reduce_in_place, "reduce --by 1 --count set" TWO,
      "awk -v OFS='\\t' '{n[$1]++} END {for (k in n) print k, n[k]}' a",
      "faro partition -n 2 --by 1 -o set a", .any_order = true, .no_spills = true)

SCENE(join_auto, "join --by 1 a b -o o/out" TWO, JOINED(""), .any_order = true)
SCENE(join_broadcast, "join --by 1 --strategy broadcast a b -S 8M --parallel 2", JOINED(""),
      .any_order = true, .no_spills = true)
SCENE(join_hash, "join --by 1 --strategy hash --how anti a b" ONE, JOINED("-v1"), .any_order = true)
SCENE(join_merge, "join --by 1 --strategy merge --sorted a b" TWO, JOINED(""))
SCENE(join_aligned, "join --by 1 l r" TWO, JOINED(""), .any_order = true, .no_spills = true,
      .prepare = "faro partition -n 2 --by 1 -o l a; faro partition -n 2 --by 1 -o r b")

SCENE(mapreduce, "mapreduce -n 2 --mapper cat --combiner cat --reducer cat -o o/out a" TWO, "cat a",
      .any_order = true)
SCENE(sort_folders, "sort --by 1 tree" TWO, BY_KEY " few few", .no_spills = true,
      .prepare = "head a >few; mkdir -p tree/x tree/y; cp few tree/x; cp few tree/y")
/* Small batches end within a block of the map output, whose rest is then read again. */
SCENE(sort_dataset_in_pieces, "sort set" TWO, "sort a",
      .prepare = "faro partition -n 3 --by 1 -o set a")
SCENE(mapreduce_in_place, "mapreduce --reducer cat -o o/out set" TWO,
      IN_MEMORY("-n 2 --by 1 --sort-by 1"), "faro partition -n 2 --by 1 -o set a")

/* Tables a and b as Parquet, in several row groups. Their columns are f0 to f3. */
#define AS_PARQUET                                                                                 \
    "$FARO_PYTHON -c \"from pyarrow import csv, parquet\n"                                         \
    "for name in 'ab': parquet.write_table(csv.read_csv(name, "                                    \
    "csv.ReadOptions(autogenerate_column_names=True), csv.ParseOptions(delimiter='\t')), "         \
    "name + '.parquet', row_group_size=500)\""
#define AS_CSV " | tr '\t' ,"

Test(faults, parquet_partition)
{
    require_python_packages();
    sweep(&(struct scene){"partition -n 2 --partitioner range --by f0 --sort-by f0 -o o/out "
                          "--row-group-size 40K a.parquet" TWO,
                          "echo f0,f1,f2,f3; " BY_KEY " a" AS_CSV, .prepare = AS_PARQUET});
}

Test(faults, parquet_join)
{
    require_python_packages();
    sweep(&(struct scene){"join --by f0 --sorted a.parquet b.parquet" TWO,
                          "echo f0,f1,f2,f3,f1_right,f2_right,f3_right; " JOINED("") AS_CSV,
                          .prepare = AS_PARQUET});
}

/* Python is slow to start, so these share their tables. */
#define TO_FILE "uniq --by f0 --row-group-size 40K --parquet-codec zstd a.parquet -o "
#define TOTALS "reduce --by f3 --sum f2 --median f0 --sorted a.parquet"
#define SPLITS "shuf --seed 7 --split x=2,y=1 --shards 2 a.parquet -o "
Test(faults, parquet_files_and_folders)
{
    static const struct scene scenes[] = {
        {TO_FILE "o/out" TWO, .model = "faro " TO_FILE "model && cat model"},
        {TOTALS TWO,
         .model = "echo f3,sum_f2,median_f0; awk -v OFS=, '{print $4, $3, $1}' a | sort"},
        {SPLITS "o/out --resume o/kept" TWO, "faro " SPLITS "splits && faro cat splits",
         .keeps_state = true},
        {"partition --partitioner value --by f1 -o o/out lake" TWO,
         "echo f0,f2,f3,f1; awk -v OFS=, '{print $1, $3, $4, $2}' a",
         "faro partition --partitioner value --by f1 -o lake a.parquet; rm lake/_manifest.json",
         .any_order = true},
    };
    require_python_packages();
    assert_shell("%s", AS_PARQUET);
    for (size_t i = 0; i < COUNT_OF(scenes); i++)
        sweep(&scenes[i]);
}

SCENE(library_sorter, "library sort", BY_KEY " a", .input = "a")
SCENE(library_combiner, "library combine", "sort -u -k1,1 a", .input = "a")
SCENE(library_writer, "library write-fd", BY_KEY " a | " BY_REMAINDER, .input = "a")
SCENE(library_builder, "library build", "(sed -n 1~2p a; sed -n 2~2p a) | " BY_REMAINDER,
      .input = "a", .replaces = true)
SCENE(library_next, "library next", "<a " DEALT, SET("--codec zstd"), .no_spills = true)
SCENE(library_read, "library read", "<a " DEALT, SET("--codec lz4"), .no_spills = true)
SCENE(library_send, "library send", "<a " DEALT, SET(""), .to_pipe = true, .no_spills = true)
SCENE(library_segments, "library segments", "wc -c <a", SET(""), .no_spills = true)

SCENE(job_sort, "library run sort --key=1,1 --stable --output=o/out a", BY_KEY " a",
      .first_allocations = 40)
SCENE(job_sort_streams, "library iterate sort callback b", "sort a b", .input = "a",
      .first_allocations = 40)
SCENE(job_shuf, "library run shuf --seed=7 fd", "faro shuf --seed 7 a", .input = "a",
      .to_pipe = true)
SCENE(job_partition,
      "library run partition --partitions=4 --partitioner=range --by=1 --sort-by=1 --output=o/out "
      "callback",
      BY_KEY " a", .input = "a")
SCENE(job_reduce, "library iterate reduce --by=4 --count --sum=3 --sorted a",
      "awk -v OFS='\\t' '{print $4, 1, $3}' a | sort")
SCENE(job_join, "library iterate join --by=1 fd b", JOINED(""), .input = "a", .any_order = true)
SCENE(job_reporting, "library report join --by=1 --sorted --memory=1b --parallel=2 a b", JOINED(""))

/* ---- The server, and its client ---- */

#define SERVE "serve --root . --listen 127.0.0.1:0 --parallel 1"

/* Waits for the server to log its port. Returns 0 if it ends instead. */
static unsigned long port_of(const struct run *server)
{
    for (siginfo_t end = {0}; !end.si_pid; usleep(500)) {
        char log[4096] = "";
        cr_assert(pread(server->err_fd, log, sizeof log - 1, 0) >= 0);
        const char *address = strstr(log, "listening on 127.0.0.1:");
        if (address && strchr(address, '\n'))
            return strtoul(strchr(address, ':') + 1, NULL, 10);
        cr_assert(waitid(P_PID, server->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0);
    }
    return 0;
}

static void stop(struct run *server)
{
    kill(server->pid, SIGTERM);
    run_finish(server);
}

struct serving {
    const char *arguments;
    /* Returns NULL, `refused`, or a worse complaint. */
    const char *(*fetch)(const struct serving *serving, unsigned long port, int timeout_seconds);
    char *right;
    size_t right_size;
    struct fault_report report; /* of the last run */
};

static const char refused[] = "its client failed";

static const char *fetch_dataset(const struct serving *serving, unsigned long port,
                                 int timeout_seconds)
{
    char arguments[128];
    snprintf(arguments, sizeof arguments, "cat --connect 127.0.0.1:%lu set --timeout %d", port,
             timeout_seconds);
    struct run client = run_start("faro", arguments, NULL, true, (struct fault){0});
    run_finish(&client);
    bool right =
        client.out_size <= serving->right_size &&
        memcmp(client.out, serving->right, client.out_size) == 0 &&
        (client.status == 2 || (client.status == 0 && client.out_size == serving->right_size));
    run_free(&client);
    return !right ? "ITS CLIENT GOT THE WRONG RESULT" : client.status ? refused : NULL;
}

/* Small blocks are copied, and a large one is sent from its file. */
static const uint64_t block_offsets[] = {0, 100, 100, 5000, 300000};
static const char *const block_ids[] = {"shuffle_0_1_0", "shuffle_0_1_1", "shuffle_0_1_2",
                                        "shuffle_0_1_3"};

static const char *fetch_blocks_on(int fd)
{
    const char *dirs[] = {absolute("root/d0"), absolute("root/d1"), absolute("root/d2")};
    if (register_dirs(fd, "1", dirs, LOCAL_DIRS).type != WIRE_RPC_RESPONSE)
        return refused;
    put_strings(rpc_begin(RPC_OPEN_BLOCKS, "1"), block_ids, COUNT_OF(block_ids));
    struct answer answer = rpc_call(fd);
    if (answer.type != WIRE_RPC_RESPONSE)
        return refused;
    ask_chunks(fd, (int64_t)load_be64(answer.body.data + 1), 0, COUNT_OF(block_ids));
    for (size_t i = 0; i < COUNT_OF(block_ids); i++) {
        answer = receive_answer(fd);
        if (answer.type != WIRE_CHUNK_SUCCESS)
            return refused;
        assert_map_bytes(answer, 1, block_offsets[answer.chunk], block_offsets[answer.chunk + 1]);
    }
    return NULL;
}

/* As an executor does. */
static const char *fetch_blocks(const struct serving *serving, unsigned long port,
                                int timeout_seconds)
{
    (void)serving, (void)timeout_seconds;
    server_port = port;
    int fd = dial();
    cr_assert(fd >= 0);
    const char *complaint = fetch_blocks_on(fd);
    close(fd);
    return complaint;
}

/* A fault may stop the server from starting, or cost one fetch. It must then serve the next. */
static bool serve_once(void *context, struct fault fault)
{
    struct serving *serving = context;
    struct run server = run_start("faro-faults", serving->arguments, NULL, false, fault);
    unsigned long port = port_of(&server);
    const char *complaint = port ? serving->fetch(serving, port, fault.lasting ? 1 : 100) : NULL;
    if (complaint == refused && fault.nth && !fault_is_harmless(fault))
        complaint = fault.lasting ? NULL : serving->fetch(serving, port, 100);
    stop(&server);
    if (!complaint && server.status)
        complaint = judge_error(&server, fault);
    sweep_complain(judge_process(&server) ?: complaint, &server, fault);
    serving->report = server.report;
    run_free(&server);
    return *server.report.call || !server.reported;
}

static void sweep_server(struct serving *serving)
{
    serve_once(serving, (struct fault){0});
    struct fault_report faultless = serving->report;
    sweep_faults(&faultless, serve_once, serving);
}

Test(faults, server_of_datasets)
{
    struct serving serving = {SERVE " --metrics metrics", .fetch = fetch_dataset};
    assert_shell("%s && <a %s >right", SET(""), DEALT);
    serving.right = read_file("right", &serving.right_size);
    sweep_server(&serving);
    free(serving.right);
}

static void sweep_spark_server(const char *arguments)
{
    assert_shell("mkdir -p root/d{0,1,2}");
    write_map(1, 1, block_offsets, COUNT_OF(block_ids));
    sweep_server(&(struct serving){arguments, .fetch = fetch_blocks});
}

Test(faults, server_of_spark)
{
    sweep_spark_server(SERVE " --state state");
}

Test(faults, server_with_rings)
{
    sweep_spark_server(SERVE " --io uring");
}

static struct run healthy_server;

static void stop_healthy_server(void)
{
    if (healthy_server.pid) {
        stop(&healthy_server);
        run_free(&healthy_server);
    }
}

Test(faults, cat_remote, .fini = stop_healthy_server)
{
    char arguments[128];
    healthy_server = run_start("faro", SERVE, NULL, false, (struct fault){0});
    snprintf(arguments, sizeof arguments, "cat --connect 127.0.0.1:%lu set",
             port_of(&healthy_server));
    sweep(&(struct scene){arguments, "<a " DEALT, SET("--codec lz4"), .no_spills = true});
}
