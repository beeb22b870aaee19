/*
 * Sends one partition of a dataset to a Unix socket, segment by segment: checked, as stored, and
 * without a copy. For decompressed and merged records instead, faro_reader_send() is all it takes.
 *
 *     cc send_segments.c $(pkg-config --cflags --libs faro) -o send_segments
 *     ./send_segments dataset 3 reducer.sock
 */
#include <err.h>
#include <errno.h>
#include <faro.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void check(faro_status status)
{
    if (status != FARO_OK)
        errx(EXIT_FAILURE, "%s", faro_message());
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        errx(EXIT_FAILURE, "%s: too long for a socket's name", path);
    memcpy(address.sun_path, path, strlen(path));
    int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    if (peer < 0 || connect(peer, (struct sockaddr *)&address, sizeof address))
        err(EXIT_FAILURE, "%s", path);
    return peer;
}

static void send_segment(int peer, const faro_segment *segment)
{
    off_t offset = segment->offset, end = offset + segment->size;
    while (offset < end) {
        ssize_t sent = sendfile(peer, segment->fd, &offset, end - offset);
        if (sent == 0 || (sent < 0 && errno != EINTR))
            err(EXIT_FAILURE, "cannot send map %u", segment->map);
    }
}

static faro_range partition_range(const faro_dataset *dataset, const char *number)
{
    faro_description description = {.size = sizeof description};
    check(faro_dataset_describe(dataset, &description));
    char *end;
    unsigned long partition = strtoul(number, &end, 10);
    if (end == number || *end || partition >= description.partitions)
        errx(EXIT_FAILURE, "there is no partition '%s'", number);
    return (faro_range){partition, partition + 1, 0, description.maps};
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: send_segments DIR PARTITION SOCKET");
    faro_engine *engine;
    faro_dataset *dataset;
    check(faro_engine_open(NULL, &engine));
    check(faro_dataset_open(engine, argv[1], &dataset));

    faro_range range = partition_range(dataset, argv[2]);
    faro_reader_options options = {.size = sizeof options, .range = &range};
    faro_reader *reader;
    check(faro_reader_open(dataset, &options, &reader));

    int peer = connect_to(argv[3]);
    faro_segment segment;
    do {
        check(faro_reader_next_segment(reader, &segment));
        send_segment(peer, &segment);
    } while (segment.size > 0);
    close(peer);

    faro_reader_close(reader);
    faro_dataset_close(dataset);
    faro_engine_close(engine);
    return EXIT_SUCCESS;
}
