#include "io/scratch_named.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

SANDBOX_SUITE(scratch);

#define EXTENTS 200
#define CHUNK_PAGES 16
#define CHUNK_BYTES (CHUNK_PAGES * IO_ALIGN)

static struct scratch_user user;

static struct scratch *open_one_file(void)
{
    struct scratch *scratch;
    assert_ok(scratch_open(&(struct scratch_options){(const char *[]){"tmp"}, 1,
                                                     .extent_bytes_max = CHUNK_BYTES,
                                                     .cached_bytes = UINT64_MAX},
                           &scratch));
    return scratch;
}

static void close_scratch(struct scratch *scratch)
{
    scratch_release_user(scratch, &user);
    scratch_close(scratch);
}

static struct extent take_pages(struct scratch *scratch, size_t pages)
{
    struct extent extent;
    assert_ok(scratch_allocate(scratch, &user, 0, pages * IO_ALIGN, &extent));
    return extent;
}

Test(scratch, extents_never_overlap_and_their_space_is_reused)
{
    struct scratch *scratch = open_one_file();
    struct extent extents[EXTENTS];
    size_t sizes[EXTENTS] = {0};
    static bool used[EXTENTS * CHUNK_PAGES];
    uint64_t seed = 1;
    for (unsigned step = 0; step < 20000; step++) {
        size_t i = random_below(&seed, EXTENTS);
        if (sizes[i]) {
            scratch_release(scratch, extents[i]);
            memset(used + extents[i].offset / IO_ALIGN, false, sizes[i]);
            sizes[i] = 0;
            continue;
        }
        sizes[i] = 1 + random_below(&seed, CHUNK_PAGES);
        extents[i] = take_pages(scratch, sizes[i]);
        size_t page = extents[i].offset / IO_ALIGN;
        cr_assert(page + sizes[i] <= COUNT_OF(used) && !memchr(used + page, true, sizes[i]),
                  "step %u", step);
        memset(used + page, true, sizes[i]);
    }
    close_scratch(scratch);
}

Test(scratch, chunks_tile_a_file_of_any_size_and_stay_few)
{
    struct chunk_table table = {.smallest_bytes = CHUNK_BYTES};
    uint32_t index = 0;
    for (uint64_t end = 0; end < (uint64_t)1 << 50; index++) {
        uint64_t begin = end;
        end = chunk_offset(&table, index + 1);
        if (end < begin + CHUNK_BYTES || chunk_at(&table, begin) != index ||
            chunk_at(&table, end - 1) != index)
            cr_assert_fail("chunk %u", index);
    }
    cr_assert_lt(index, 200000);
}

static bool has_blocks(struct extent extent)
{
    struct stat about;
    cr_assert_eq(fstat(extent.file->fd, &about), 0);
    return about.st_blocks;
}

Test(scratch, space_goes_back_with_the_last_reference_or_with_its_user)
{
    struct scratch *scratch = open_one_file();
    for (int by_user = 0; by_user < 2; by_user++) {
        struct extent extent = take_pages(scratch, 2), inner = {extent.file, extent.offset + 5000};
        cr_assert_eq(pwrite(extent.file->fd, "x", 1, (off_t)inner.offset), 1);
        scratch_retain(scratch, inner);
        scratch_release(scratch, extent);
        cr_assert(has_blocks(extent));
        if (by_user)
            scratch_release_user(scratch, &user);
        else
            scratch_release(scratch, inner);
        cr_assert(!has_blocks(extent) && !scratch->held_bytes);
    }
    close_scratch(scratch);
}

Test(scratch, a_failed_write_gives_its_extent_back)
{
    struct scratch *scratch = open_one_file();
    take_pages(scratch, CHUNK_PAGES);
    struct extent failed = take_pages(scratch, 1);
    scratch_wrote(scratch, failed, IO_ALIGN, EIO);
    assert_fails(scratch_allocate(scratch, &user, 0, IO_ALIGN, &failed), FARO_E_IO, "cannot spill");
    cr_assert_eq(take_pages(scratch, 1).offset, CHUNK_BYTES);
    close_scratch(scratch);
}

Test(scratch, what_has_been_kept_is_never_reused)
{
    struct scratch *model = open_one_file(), *scratch;
    assert_ok(scratch_open_named(model, "tmp", "spill-", &scratch));
    struct extent kept = take_pages(scratch, 1);
    assert_ok(scratch_keep(scratch, false));
    scratch_release(scratch, kept);
    struct extent next = take_pages(scratch, 1);
    cr_assert(next.offset > kept.offset && scratch_is_kept(kept) && !scratch_is_kept(next));
    close_scratch(scratch);
    scratch_close(model);
}

/* Returns NULL if everything that it wrote came back. */
static void *write_and_read_back(void *scratch)
{
    for (uint64_t i = 0; i < 2000; i++) {
        struct extent extent;
        uint64_t written = (uint64_t)gettid() << 32 | i, found = 0;
        if (scratch_expect(scratch, i, i % 100 == 0) ||
            scratch_allocate(scratch, &user, 0, IO_ALIGN, &extent) ||
            pwrite(extent.file->fd, &written, sizeof written, (off_t)extent.offset) < 0 ||
            pread(extent.file->fd, &found, sizeof found, (off_t)extent.offset) < 0 ||
            found != written)
            return scratch;
        scratch_release(scratch, extent);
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
    close_scratch(scratch);
}

Test(scratch, many_merge_passes_fit_a_limit_on_file_size)
{
    assert_shell("seq -w 500000 > sorted; tac sorted > in");
    for (int direct = 0; direct < 2; direct++)
        assert_shell("(ulimit -f 10000; faro sort -S 256K --batch-size 2 --parallel 1 --codec none "
                     "--direct %s in) | cmp - sorted",
                     direct ? "on" : "off");
}
