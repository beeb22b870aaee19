/* The programs in examples/, built as their comments say, against the installed library. */
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "installed.h"

INSTALLED_SUITE(examples);

#define SHARED "$(pkg-config --cflags --libs faro) -Wl,-rpath,\"$PWD/usr/lib\""
#define STATIC "-static $(pkg-config --static --cflags --libs faro)"

static void build(const char *name, const char *library)
{
    assert_shell("export PKG_CONFIG_PATH=usr/lib/pkgconfig; ${CC:-cc} -std=c99 -pedantic -Wall "
                 "-Wextra -Werror ${SANITIZE:+-fsanitize=$SANITIZE} -pthread "
                 "usr/share/doc/faro/examples/%s.c %s -o %s",
                 name, library, name);
}

Test(examples, sort_lines_agrees_with_gnu_sort)
{
    build("sort_lines", SHARED);
    assert_shell("readelf -d sort_lines | grep -c 'NEEDED.*libfaro.so.0'");
    assert_prints("", "./sort_lines");
    assert_prints("\na\na\t\nb\n", "printf 'b\\na\\t\\n\\na' | ./sort_lines");
    /* More than its budget. */
    assert_shell("seq -f '%%-999.0f' %d > in; ./sort_lines < in | cmp - <(sort in)",
                 sanitized() ? 5000 : 80000);
    cr_assert(shell("./sort_lines < in > /dev/full") == 1 && strstr(shell_err(), "No space"));
}

Test(examples, pkg_config_knows_all_that_a_static_link_needs)
{
    if (sanitized())
        cr_skip_test("sanitizers cannot link statically");
    build("sort_lines", STATIC);
    assert_prints("a\nb\n", "rm -r usr; printf 'b\\na\\n' | ./sort_lines");
}

Test(examples, join_agrees_with_gnu_join)
{
    build("join", SHARED);
    assert_shell("(echo id,item; seq 30000 | awk '{ print $1 %% 9000 \",i\" $1 }') > orders.csv;"
                 "(echo id,name; seq 4000 12000 | sed 's/.*/&,n&/') > customers.csv;"
                 "./join id orders.csv customers.csv > joined");
    assert_prints("id,item,name\n", "head -1 joined");
    assert_shell(
        "rows() { sed 1d $1 | sort -t, -k1,1; };"
        "join -t, <(rows orders.csv) <(rows customers.csv) | sort | cmp - <(sed 1d joined | sort)");
    cr_assert(shell("./join key orders.csv customers.csv") == 1 &&
              strstr(shell_err(), "no column 'key'"));
}

Test(examples, word_count_agrees_with_uniq)
{
    build("word_count", SHARED);
    assert_shell("cp \"$FARO_SOURCE\"/docs/{guide,commands,library}.md .; : > empty.md;"
                 "./word_count out *.md > counts");
    assert_shell("cat *.md | tr -s '[:space:]' '\\n' | sort | uniq -c | awk '{ print $2, $1 }' | "
                 "cmp - counts");
    /* The combiner left one record for each word of each file, and the partitioner spread them. */
    assert_shell("faro inspect --json --verify out | tr -d ' ' > json; grep '\"maps\":4' json &&"
                 "grep \"\\\"records\\\":$(for file in *.md; do tr -s '[:space:]' '\\n' < $file |"
                 "sort -u; done | wc -l),\" json");
    assert_prints("0\n", "faro cat out -p 0-3 | wc -c");
}

static void *receive(void *listener)
{
    FILE *from = fdopen(accept(*(int *)listener, NULL, NULL), "r"), *to = fopen("received", "w");
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
    fclose(from);
    fclose(to);
    return NULL;
}

Test(examples, send_segments_delivers_a_partition)
{
    build("send_segments", SHARED);
    assert_shell("seq 200000 > in; faro partition -n 2 -S 256K -o out in; test $(ls out/*.data | "
                 "wc -l) -gt 1");

    struct sockaddr_un address = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    cr_assert(!bind(listener, (struct sockaddr *)&address, sizeof address) && !listen(listener, 1));
    pthread_t receiver;
    cr_assert(pthread_create(&receiver, NULL, receive, &listener) == 0);
    assert_shell("./send_segments out 1 socket");
    pthread_join(receiver, NULL);
    close(listener);

    assert_shell("test -s received && faro cat out -p 1 | cmp - received");
    cr_assert(shell("./send_segments out 2 socket") == 1 && strstr(shell_err(), "no partition"));
}
