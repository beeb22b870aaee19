#include "io/send.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "io/file.h"
#include "support/support.h"

SANDBOX_SUITE(send);

#define SOURCE_BYTES (3 * MIB)
#define SKIPPED_BYTES 1001

static uint64_t source[SOURCE_BYTES / sizeof(uint64_t)];
static uint8_t received[SOURCE_BYTES];
static size_t received_bytes;

static int open_source(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(source); i++)
        source[i] = random_next(&seed);
    write_file("source", source, sizeof source);
    return open("source", O_RDONLY);
}

static void *receive(void *fd)
{
    file_read(*(int *)fd, "it", received, sizeof received, FILE_CURSOR, &received_bytes);
    close(*(int *)fd);
    return NULL;
}

static enum send_method send_and_close(int to)
{
    int from = open_source();
    struct sender sender = sender_for(to, "it");
    assert_ok(sender_send(&sender, from, "source", SKIPPED_BYTES, SOURCE_BYTES - SKIPPED_BYTES));
    assert_fails(
        sender_send(&(struct sender){to, "it", sender.method}, from, "source", SOURCE_BYTES, 1),
        FARO_E_CORRUPT, "ends early");
    close(to);
    close(from);
    return sender.method;
}

static void assert_received(void)
{
    cr_assert_eq(received_bytes, SOURCE_BYTES - SKIPPED_BYTES);
    cr_assert_eq(memcmp(received, (uint8_t *)source + SKIPPED_BYTES, received_bytes), 0);
}

Test(send, reaches_pipes_and_sockets_without_a_copy)
{
    for (int round = 0; round < 4; round++) {
        int ends[2];
        pthread_t thread;
        cr_assert_eq(round % 2 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        fcntl(ends[1], F_SETFL, round < 2 ? 0 : O_NONBLOCK);
        pthread_create(&thread, NULL, receive, &ends[0]);
        cr_assert_eq(send_and_close(ends[1]), round % 2 ? SEND_SPLICE : SEND_FILE);
        pthread_join(thread, NULL);
        assert_received();
    }
}

Test(send, reaches_files_even_to_append)
{
    for (int flag = 0; flag <= O_APPEND; flag += O_APPEND) {
        enum send_method method =
            send_and_close(open("it", O_WRONLY | O_CREAT | O_TRUNC | flag, 0600));
        cr_assert_eq(method == SEND_WRITE, flag != 0);
        receive(&(int){open("it", O_RDONLY)});
        assert_received();
    }
}
