/*
 * A load client for any server of Spark's external shuffle service protocol, on loopback.
 *
 *     load write DIR SHUFFLE MAPS PARTITIONS BLOCK_BYTES
 *     load register PORT DIR
 *     load fetch PORT SHUFFLE MAPS PARTITIONS BLOCK_BYTES
 *                THREADS CONNECTIONS STALLED DEPTH BLOCKS MILLISECONDS
 *     load push PORT SHUFFLE MAPS PARTITIONS BLOCK_BYTES CONNECTIONS
 *
 * `write` lays map outputs out in DIR as an executor would. `fetch` acts as reducers do: each
 * connection keeps DEPTH fetches under way, and a fetch opens one partition in BLOCKS maps, then
 * asks for all its chunks at once. STALLED of the connections ask for 32 MiB or so and read none
 * of it until the time is up. Every byte is compared with what was written, and any failed fetch
 * ends the run with status 1. The result is a line of JSON.
 *
 * The variables LOAD_SECRET_FILE and LOAD_ENCRYPT mean what the options of `faro cat` do.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "protocol.h"

static void fill_pattern(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < PATTERN_BYTES; i++)
        pattern[i] = (state = state * 6364136223846793005u + 1442695040888963407u) >> 56;
}

static FILE *create(const char *dir, uint64_t map, const char *suffix)
{
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "shuffle_%" PRIu64 "_%" PRIu64 "_0.%s", shape.shuffle, map, suffix);
    uint32_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = 31 * hash + *at;
    unsigned sub = (hash >> 31 ? -hash : hash) % SUB_DIRS;
    snprintf(path, sizeof path, "%s/%02x", dir, sub);
    mkdir(path, 0777);
    snprintf(path, sizeof path, "%s/%02x/%s", dir, sub, name);
    FILE *file = fopen(path, "w");
    if (!file)
        err(2, "cannot create %s", path);
    return file;
}

static void write_map(const char *dir, uint64_t map)
{
    FILE *data = create(dir, map, "data"), *index = create(dir, map, "index");
    for (uint64_t partition = 0; partition <= shape.partitions; partition++)
        fwrite(&(uint64_t){htobe64(partition * shape.block_bytes)}, 8, 1, index);
    for (uint64_t partition = 0; partition < shape.partitions; partition++) {
        uint64_t at = pattern_start(map, partition);
        for (size_t left = shape.block_bytes, size; left; left -= size, at = 0)
            fwrite(pattern + at, 1, size = MIN(left, PATTERN_BYTES - at), data);
    }
    if (ferror(data) || ferror(index) || fclose(data) || fclose(index))
        err(2, "cannot write in %s", dir);
}

static void register_dir(const char *port, const char *dir)
{
    struct transport transport = connect_to(port);
    struct output output = {0};
    size_t start = begin_rpc(&output, 0, RPC_REGISTER);
    put_text(&output, "1");
    put_number(&output, 1, 4);
    put_text(&output, dir);
    put_number(&output, SUB_DIRS, 4);
    put_text(&output,
             "org.apache.spark.shuffle.sort.SortShuffleManager:{\"mergeDir\":\"merge_manager\"}");
    end_rpc(&output, start);
    free((void *)call(&transport, &output).data);
    free(output.data);
    transport_close(&transport);
}

static void read_shape(char **arguments)
{
    shape = (typeof(shape)){number_argument(arguments[0]), number_argument(arguments[1]),
                            number_argument(arguments[2]), number_argument(arguments[3])};
    if (!shape.maps || !shape.partitions || !shape.block_bytes)
        errx(2, "MAPS, PARTITIONS and BLOCK_BYTES must be above 0");
}

int main(int argc, char **argv)
{
    struct security_options options = {.secret_path = getenv("LOAD_SECRET_FILE"),
                                       .encrypt = getenv("LOAD_ENCRYPT")};
    if (security_open_client(&security, &options) != FARO_OK)
        errx(2, "%s", message_get());
    fill_pattern();
    if (argc == 7 && strcmp(argv[1], "write") == 0) {
        read_shape(argv + 3);
        for (uint64_t map = 0; map < shape.maps; map++)
            write_map(argv[2], map);
    } else if (argc == 4 && strcmp(argv[1], "register") == 0) {
        register_dir(argv[2], argv[3]);
    } else if (argc == 13 && strcmp(argv[1], "fetch") == 0) {
        read_shape(argv + 3);
        fetch_all(argv[2], argv + 7);
    } else if (argc == 8 && strcmp(argv[1], "push") == 0) {
        read_shape(argv + 3);
        push_all(argv[2], argv + 7);
    } else {
        errx(2, "the usage is at the top of perf/load/main.c");
    }
    return 0;
}
