/* Atomic files, with and without O_TMPFILE. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/atomic.h"
#include "io/file.h"
#include "support/support.h"

SANDBOX_SUITE(atomic);

typedef faro_status open_fn(struct atomic_file *file, const char *path);
static open_fn *const ways[] = {atomic_open, atomic_open_hidden};

static void begin(open_fn *way, struct atomic_file *file, const char *path, const char *text)
{
    assert_ok(way(file, path));
    assert_ok(file_write(file->fd, path, text, strlen(text), FILE_CURSOR));
}

static void commit(struct atomic_file *file)
{
    assert_ok(atomic_commit(file, true));
    atomic_close(file);
}

static void put(open_fn *way, const char *path, const char *text)
{
    struct atomic_file file;
    begin(way, &file, path, text);
    commit(&file);
}

Test(atomic, appears_whole_or_not_at_all)
{
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct atomic_file file;
        begin(ways[i], &file, "tmp/out", "old");
        assert_prints("", "ls tmp");
        assert_ok(atomic_commit(&file, false));
        atomic_close(&file);

        begin(ways[i], &file, "tmp/out", "dropped");
        atomic_close(&file);
        assert_prints("out\nold", "ls -A tmp; cat tmp/out");
        put(ways[i], "tmp/out", "new");
        assert_prints("out\nnew", "ls -A tmp; cat tmp/out; rm tmp/out");
    }
}

Test(atomic, keeps_the_mode_or_follows_the_umask)
{
    umask(027);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        put(ways[i], "out", "a");
        assert_prints("640\n", "stat -c %%a out; chmod 705 out");
        put(ways[i], "out", "b");
        assert_prints("705\n", "stat -c %%a out; rm out");
    }
}

Test(atomic, follows_links_even_to_nothing)
{
    assert_shell("mkdir a b; ln -s a/second first; ln -s ../b/out a/second");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        put(ways[i], "first", "made");
        put(ways[i], "first", "replaced");
        assert_prints("replaced", "test -L first -a -L a/second && cat b/out && rm b/out");
    }
}

Test(atomic, replaces_an_input_that_is_being_read)
{
    write_text("in", "old");
    int fd = open("in", O_RDONLY);
    struct atomic_file file;
    begin(atomic_open, &file, "./in", "new");
    commit(&file);

    char text[8] = "";
    cr_assert(read(fd, text, 7) == 3 && strcmp(text, "old") == 0);
    assert_prints("new", "cat in");
}

Test(atomic, writes_fifos_and_descriptors_in_place)
{
    cr_assert(mkfifo("fifo", 0600) == 0);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    put(atomic_open, "fifo", "hi");
    char text[32];
    cr_assert(read(reader, text, sizeof text) == 2);
    assert_shell("test -p fifo");

    write_text("log", "first,");
    snprintf(text, sizeof text, "/dev/fd/%d", open("log", O_WRONLY | O_APPEND));
    put(atomic_open, text, "second");
    assert_prints("first,second", "cat log");
}

Test(atomic, two_jobs_do_not_mix)
{
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct atomic_file first, second;
        begin(ways[i], &first, "tmp/out", "the first");
        begin(ways[i], &second, "tmp/out", "second");
        commit(&first);
        assert_prints("the first", "cat tmp/out");
        commit(&second);
        assert_prints("out\nsecond", "ls -A tmp; cat tmp/out; rm tmp/out");
    }
}

Test(atomic, the_next_run_clears_up_after_a_kill)
{
    pid_t child = fork();
    if (child == 0) {
        struct atomic_file file;
        atomic_open_hidden(&file, "tmp/out");
        raise(SIGKILL);
    }
    cr_assert(waitpid(child, NULL, 0) == child);
    assert_prints(".out.faro-0\n", "ls -A tmp");
    put(atomic_open_hidden, "tmp/out", "new");
    assert_prints("out\n", "ls -A tmp");
}

Test(atomic, takes_the_longest_name)
{
    char name[NAME_MAX + 1] = "";
    memset(name, 'n', NAME_MAX);
    put(atomic_open_hidden, name, "old");
    put(atomic_open, name, "new");
    assert_prints("new", "cat %s", name);
}

Test(atomic, refuses_at_once_what_cannot_be_a_file)
{
    assert_shell("ln -s loop loop");
    static const char *const refusals[][2] = {{"tmp", "Is a directory"},
                                              {"new/", "Is a directory"},
                                              {"no/out", "no/out: No such file"},
                                              {"", "No such file"},
                                              {"loop", "symbolic links"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct atomic_file file;
        assert_fails(atomic_open(&file, refusals[i][0]), FARO_E_IO, refusals[i][1]);
        atomic_close(&file);
    }
}
