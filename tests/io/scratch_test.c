#include "io/scratch.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

SANDBOX_SUITE(scratch);

#define EXTENTS 200
#define PAGES_MAX 16
#define MODEL_PAGES (EXTENTS * PAGES_MAX * 2)

static struct scratch *open_one_file(void)
{
    struct scratch *scratch;
    assert_ok(scratch_open(
        &(struct scratch_options){(const char *[]){"tmp"}, 1, .cached_bytes = UINT64_MAX},
        &scratch));
    return scratch;
}

static struct extent take_pages(struct scratch *scratch, size_t pages)
{
    struct extent extent;
    assert_ok(scratch_allocate(scratch, 0, pages * IO_ALIGN, &extent));
    return extent;
}

/* The model: the lowest run of `pages` that are all unused. */
static size_t first_fit(const bool *used, size_t pages)
{
    size_t begin = 0;
    for (size_t at = 0; at < begin + pages; at++)
        if (used[at])
            begin = at + 1;
    return begin;
}

Test(scratch, extents_are_the_lowest_free_space_that_fits)
{
    for (uint64_t round = 1; round <= 4; round++) {
        struct scratch *scratch = open_one_file();
        struct extent extents[EXTENTS];
        size_t sizes[EXTENTS] = {0}, held = 0, most_held = 0, longest = 0;
        bool used[MODEL_PAGES] = {0};
        uint64_t seed = round;
        for (unsigned step = 0; step < 10000; step++) {
            size_t i = random_below(&seed, EXTENTS);
            if (sizes[i]) {
                scratch_release(scratch, extents[i], sizes[i] * IO_ALIGN);
                memset(used + extents[i].offset / IO_ALIGN, false, sizes[i]);
                held -= sizes[i];
                sizes[i] = 0;
                continue;
            }
            sizes[i] = 1 + random_below(&seed, PAGES_MAX);
            size_t page = first_fit(used, sizes[i]);
            extents[i] = take_pages(scratch, sizes[i]);
            cr_assert(extents[i].offset == page * IO_ALIGN, "seed %u, step %u", (unsigned)round,
                      step);
            memset(used + page, true, sizes[i]);
            held += sizes[i];
            most_held = MAX(most_held, held);
            longest = MAX(longest, page + sizes[i]);
        }
        cr_assert(longest <= most_held + most_held / 3, "%zu pages for %zu", longest, most_held);
        scratch_close(scratch);
    }
}

Test(scratch, gaps_beyond_the_limit_return_when_the_file_is_empty)
{
    struct scratch *scratch = open_one_file();
    struct scratch_file *file = take_pages(scratch, 1).file;
    const uint64_t pages = 2 * SCRATCH_GAPS_MAX + 100;
    for (uint64_t page = 1; page < pages; page++)
        take_pages(scratch, 1);
    for (uint64_t first = 0; first < 2; first++) {
        for (uint64_t page = first; page < pages; page += 2)
            scratch_release(scratch, (struct extent){file, page * IO_ALIGN}, IO_ALIGN);
        cr_assert_eq(file->gap_count, first ? 0 : SCRATCH_GAPS_MAX);
    }
    cr_assert_eq(take_pages(scratch, pages + 1).offset, 0);
    scratch_close(scratch);
}

Test(scratch, a_failed_write_gives_its_extent_back)
{
    struct scratch *scratch = open_one_file();
    take_pages(scratch, 1);
    struct extent failed = take_pages(scratch, 1);
    scratch_wrote(scratch, failed, IO_ALIGN, EIO);
    assert_fails(scratch_allocate(scratch, 0, IO_ALIGN, &failed), FARO_E_IO, "cannot spill");
    cr_assert_eq(take_pages(scratch, 1).offset, IO_ALIGN);
    scratch_close(scratch);
}

Test(scratch, named_files_only_grow)
{
    struct scratch *model = open_one_file(), *scratch;
    assert_ok(scratch_open_named(model, "tmp", "spill-", &scratch));
    scratch_release(scratch, take_pages(scratch, 1), IO_ALIGN);
    cr_assert_eq(take_pages(scratch, 1).offset, IO_ALIGN);
    scratch_close(scratch);
    scratch_close(model);
}

/* Returns NULL if everything that it wrote came back. */
static void *write_and_read_back(void *scratch)
{
    for (uint64_t i = 0; i < 2000; i++) {
        struct extent extent;
        uint64_t written = (uint64_t)gettid() << 32 | i, found = 0;
        if (scratch_expect(scratch, i, i % 100 == 0) ||
            scratch_allocate(scratch, 0, IO_ALIGN, &extent) ||
            pwrite(extent.file->fd, &written, sizeof written, (off_t)extent.offset) < 0 ||
            pread(extent.file->fd, &found, sizeof found, (off_t)extent.offset) < 0 ||
            found != written)
            return scratch;
        scratch_release(scratch, extent, IO_ALIGN);
    }
    return NULL;
}

Test(scratch, threads_do_not_harm_one_anothers_extents)
{
    struct scratch *scratch = open_one_file();
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, write_and_read_back, scratch), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        cr_assert_null(failed);
    }
    scratch_close(scratch);
}

Test(scratch, many_merge_passes_fit_a_limit_on_file_size)
{
    assert_shell("seq -w 500000 > sorted; tac sorted > in");
    for (int direct = 0; direct < 2; direct++)
        assert_shell("(ulimit -f 10000; faro sort -S 256K --batch-size 2 --parallel 1 --codec none "
                     "--direct %s in) | cmp - sorted",
                     direct ? "on" : "off");
}
