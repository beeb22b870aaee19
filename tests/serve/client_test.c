/* faro cat --connect against the local faro cat, over good connections and bad ones. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proxy.h"

static pid_t server;

/* Starts a command with /bin/sh, which ends with this process at the latest. */
static pid_t spawn(const char *command)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    cr_assert(child > 0);
    return child;
}

/* Sets $SERVER to its address, and leaves its port for the proxy. */
static void start_server(const char *io)
{
    setenv("IO", io, 1);
    write_text("log", "");
    server = spawn("exec faro serve --io $IO --root . --listen 127.0.0.1:0 >>log 2>&1");
    assert_shell("until grep -q 'listening on' log; do grep -q 'State:.[^Z]' /proc/%d/status || "
                 "exit; sleep 0.01; done; "
                 "sed -n 's/.*listening on 127.0.0.1:\\([0-9]*\\).*/\\1/p' log >new; mv new port; "
                 "printf 127.0.0.1:$(<port)",
                 server);
    setenv("SERVER", shell_out(), 1);
}

static void kill_server(void)
{
    if (!server) /* after a failed set-up: pid 0 would mean the whole process group */
        return;
    write_text("new", "0");
    rename("new", "port");
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    server = 0;
}

static void enter(void)
{
    sandbox_enter();
    /* Half of the rows have one key. */
    assert_shell("seq 60000 | awk 'BEGIN { print \"k,n,text\" } { print ($1 %% 2 ? \"hot\" : "
                 "$1 * 7919 %% 1009) \",\" $1 * 31 %% 60013 \",abcdefghijklmnopqrstuvwxyz\" $1 }' "
                 ">in.csv");
    start_server("auto");
}

static void leave(void)
{
    kill_server();
    sandbox_leave();
}

TestSuite(cat_connect, .init = enter, .fini = leave, .timeout = 600);

#define FEW_MAPS "-n 7 --by k"
/* More than a small budget has read-ahead windows for. */
#define MANY_MAPS "-n 7 --by k -S 512K"

static void write_dataset(const char *flags)
{
    assert_shell("rm -rf out more; faro partition %s -o out in.csv && faro cat out >all", flags);
}

static void assert_alike(const char *flags)
{
    assert_shell("faro cat %s out >local && faro cat --connect $SERVER %s out | cmp - local", flags,
                 flags);
}

/* Whatever came before the error is the start of the right output. */
static void assert_got_prefix(void)
{
    assert_shell("size=$(wc -c <got); test $size -lt $(wc -c <all) && cmp -n $size got all");
}

Test(cat_connect, gives_the_local_bytes_of_every_layout)
{
    static const char *const layouts[] = {
        FEW_MAPS,
        MANY_MAPS,
        "-n 3000 --by n --codec zstd",
        MANY_MAPS " --codec lz4 -o out -o more",
        FEW_MAPS " --sort-by n:n -S 2M",
        MANY_MAPS " --sort-by n:n --codec zstd",
        "-n 50 --by k --files",
        FEW_MAPS " --files --shard-size 100K",
        FEW_MAPS " --files --suffix .csv.gz -o out -o more",
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i += case_stride()) {
        assert_shell("rm -rf out more; faro partition %s %s in.csv", layouts[i],
                     strstr(layouts[i], "-o out") ? "" : "-o out");
        assert_alike("");
        assert_alike("-S 256K");
        assert_alike("-p 2-5 --no-header --no-verify");
        assert_alike(strstr(layouts[i], "-S") ? "-p 6 --maps 1-2" : "-p 6 --maps 0");
    }
}

Test(cat_connect, takes_odd_datasets_and_paths_from_the_plain_back_end)
{
    kill_server();
    start_server("sync");
    write_dataset(MANY_MAPS);
    assert_shell("faro cat --connect $SERVER \"$PWD/out/\" | cmp - all");
    assert_shell("mv out 'a:1 b' && faro cat --connect $SERVER 'a:1 b' | cmp - all");
    assert_shell(
        "head -9 in.csv >few.csv; faro partition --partitioner value --by k -o out few.csv");
    assert_alike("");
    assert_shell("head -1 in.csv >none.csv; faro partition -n 3 --force -o out none.csv");
    assert_alike("");
    /* Its manifest takes several requests. */
    assert_shell("{ printf '#%%0600000d\\n' 0; cat few.csv; } >long.csv; "
                 "faro partition -n 3 --comment '#' --force -o out long.csv");
    assert_alike("");
}

Test(cat_connect, fetches_little_more_than_it_prints)
{
    write_dataset("-n 8 --by n -S 2M");
    assert_shell("faro cat --connect $SERVER --stats whole out >got && "
                 "faro cat --connect $SERVER --stats part -p 3 out >got");
    cr_assert(stats_number("whole", "bytes_in") < stats_number("whole", "bytes_out") * 1.05);
    cr_assert(stats_number("part", "bytes_in") < stats_number("whole", "bytes_in") * 0.75);
}

Test(cat_connect, reads_ahead_with_a_small_part_of_its_budget)
{
    if (sanitized())
        cr_skip_test("a sanitizer's memory would count");
    assert_shell("head -c 60000000 < <(yes $(seq 250)) >big; faro partition -n 2 -S 8M "
                 "--partitioner round-robin -o out big");
    assert_shell(
        "faro cat out >all && faro cat --connect $SERVER -S 64M --stats stats out | cmp - all");
    cr_assert(stats_number("stats", "peak_rss_bytes") < 32 * MIB);
}

static struct proxy assert_survives(struct mischief mischief, const char *flags)
{
    struct proxy proxy = {.mischief = mischief};
    proxy_start(&proxy);
    assert_shell("faro cat --connect $PROXY %s out | cmp - all", flags);
    proxy_stop(&proxy);
    return proxy;
}

Test(cat_connect, lost_connections_neither_lose_nor_repeat_a_byte)
{
    static const char *const layouts[] = {MANY_MAPS, FEW_MAPS " --sort-by n -S 2M",
                                          FEW_MAPS " --files"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        write_dataset(layouts[i]);
        struct mischief cuts = {.cut_within = 400 * KIB, .seed = i + 1};
        cr_assert(assert_survives(cuts, "-S 256K").connections > 5);
    }
}

Test(cat_connect, a_silent_connection_is_replaced)
{
    write_dataset(FEW_MAPS);
    cr_assert(assert_survives((struct mischief){.silent_at = MIB}, "--timeout 8").connections > 1);
}

Test(cat_connect, bytes_harmed_on_the_way_are_fetched_again)
{
    write_dataset(MANY_MAPS);
    uint64_t seed = 1, total = assert_survives((struct mischief){0}, "-S 256K").reply_bytes;
    /* The manifest comes first, then indexes and checksums, then mostly data. */
    for (uint64_t reach = 1000; reach < total; reach = reach * (sanitized() ? 5 : 2)) {
        struct mischief flips = {
            .flip_replies_at = {200 + random_below(&seed, reach), 200 + random_below(&seed, total)},
        };
        assert_survives(flips, "-S 256K");
    }
    /* In the id of the first request. */
    cr_assert(assert_survives((struct mischief){.flip_request_at = 25}, "").connections > 1);

    /* The flips are real: without the checks, one gets through. */
    write_dataset(FEW_MAPS);
    struct proxy proxy = {.mischief.flip_replies_at = {MIB}};
    proxy_start(&proxy);
    assert_prints(
        "1\n", "faro cat --connect $PROXY --no-verify out >got && ! cmp -l got all >differences && "
               "wc -l <differences");
    proxy_stop(&proxy);
}

Test(cat_connect, damage_on_the_disk_is_named_and_never_printed)
{
    static const struct {
        const char *harm, *words;
    } cases[] = {
        {"printf X | dd of=$(ls out/*.data | tail -1) bs=1 seek=9 conv=notrunc", "their checksum"},
        {"printf X | dd of=$(ls out/*.index | tail -1) bs=1 seek=15 conv=notrunc",
         "their checksum"},
        {"truncate -s -1 $(ls out/*.data | tail -1)", "is damaged"},
        {"rm $(ls out/*.xxh3 | tail -1)", "out"},
        {"sed -i s/hash/hush/ out/_manifest.json", "_manifest.json is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_dataset(FEW_MAPS " -S 2M");
        assert_shell("%s", cases[i].harm);
        assert_refused(cases[i].words, "faro cat --connect $SERVER out >got");
        assert_got_prefix();
    }
}

/* The reader stands still behind a full pipe, with most of the dataset yet to be asked for. */
static pid_t begin_reading(const char *address)
{
    assert_shell("rm -f go got; mkfifo go; echo %s >address", address);
    pid_t reader =
        spawn("{ faro cat --connect $(cat address) -S 256K out 2>said; echo $? >status; } | "
              "{ dd bs=1 count=20 status=none; cat go -; } >got");
    assert_shell("until test -s got && test $(wc -c <got) = 20; do sleep 0.01; done");
    return reader;
}

static void end_reading(pid_t reader)
{
    assert_shell(": >go");
    waitpid(reader, NULL, 0);
}

Test(cat_connect, outlasts_a_restart_of_the_server)
{
    write_dataset(FEW_MAPS " -S 2M");
    struct proxy proxy = {0};
    proxy_start(&proxy);
    pid_t reader = begin_reading("$PROXY");
    kill_server();
    start_server("auto");
    end_reading(reader);
    proxy_stop(&proxy);
    assert_prints("0\n", "cat said status; cmp got all");
    cr_assert(proxy.connections > 1);
}

Test(cat_connect, a_replaced_dataset_is_an_error_and_never_a_mixture)
{
    static const struct {
        const char *flags, *first;
    } cases[] = {
        {FEW_MAPS " -S 2M", ":"}, {FEW_MAPS " -S 2M", "rm -r out"}, {FEW_MAPS " --files", ":"}};
    /* The successor's files have the same sizes, and may have the same names. */
    assert_shell("sed s/abc/ABC/ in.csv >other.csv");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_dataset(cases[i].flags);
        pid_t reader = begin_reading("$SERVER");
        assert_shell("%s; faro partition %s --force -o out other.csv", cases[i].first,
                     cases[i].flags);
        end_reading(reader);
        assert_refused("was removed or replaced while being read", "cat said >&2; exit $(<status)");
        assert_got_prefix();
    }
}

Test(cat_connect, gives_up_on_a_server_that_stays_away)
{
    write_dataset(FEW_MAPS);
    struct proxy proxy = {.mischief.dead_at = MIB};
    proxy_start(&proxy);
    assert_refused("127.0.0.1", "faro cat --connect $PROXY --timeout 1 out >got");
    cr_assert(strstr(shell_err(), "after --timeout") || strstr(shell_err(), "silent"), "%s",
              shell_err());
    assert_got_prefix();
    proxy_stop(&proxy);

    proxy = (struct proxy){.mischief.dead_at = 1};
    proxy_start(&proxy);
    assert_refused("is it 'faro serve' that listens there?", "faro cat --connect $PROXY out");
    proxy_stop(&proxy);
}

Test(cat_connect, mistakes_are_named)
{
    write_dataset(FEW_MAPS);
    assert_refused("its partitions are 0-6", "faro cat --connect $SERVER out -p 7");
    assert_refused("has no map 99", "faro cat --connect $SERVER out --maps 99");
    assert_refused("refuses to send gone", "faro cat --connect $SERVER gone");
    assert_refused("refuses to send tmp", "faro cat --connect $SERVER tmp");
    assert_refused("name one dataset", "faro cat --connect $SERVER");
    assert_refused("--timeout needs --connect", "faro cat --timeout 5 out");
    assert_refused("No space left", "faro cat --connect $SERVER out >/dev/full");
    static const char *const addresses[] = {
        "", ":1", "127.0.0.1:", "127.0.0.1:x", "127.0.0.1:65536", "[::1", "[::1]x"};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        assert_refused("is not an address", "faro cat --connect '%s' out", addresses[i]);

    /* A port that is ours, and where nothing listens. */
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    assert_refused("is 'faro serve' listening there?", "faro cat --connect 127.0.0.1:%u out",
                   ntohs(address.sin_port));

    /* With its backlog full, it is as slow to answer as a distant host. */
    int waiting = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(listen(fd, 0) == 0 &&
              connect(waiting, (struct sockaddr *)&address, sizeof address) == 0);
    assert_refused("timed out", "faro cat --timeout 2 --connect 127.0.0.1:%u out",
                   ntohs(address.sin_port));
    close(waiting);
    close(fd);
}
