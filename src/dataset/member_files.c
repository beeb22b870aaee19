#include "dataset/member_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "codec/checksum.h"
#include "io/directory.h"
#include "io/file.h"

/* Small enough to be hashed while it is still in the processor's cache. */
#define BUFFER_BYTES_MAX (256 * KIB)
/* Read-ahead for all the maps together. The kernel cuts longer requests short. */
#define AHEAD_BYTES (64 * MIB)
#define AHEAD_REQUEST_BYTES_MAX MIB
#define CHECKSUMS_HELD_MAX 512
#define REMOTE_TRIES 3
#define INDEX_CHECKSUMS_HELD (BUFFER_BYTES_MAX / MAP_BLOCK_BYTES)

/* Some consecutive checksums of one file. */
struct checksum_window {
    uint64_t first_block, count;
    uint64_t capacity;
    uint8_t *words;
};

struct map_state {
    int fd;
    uint64_t checked_until; /* the end of a block */
    uint64_t advised_until;
    struct checksum_window checksums;
};

static struct map_state *state_of(const struct member_files *files, uint32_t map)
{
    return (struct map_state *)files->states.data + (map - files->first_map);
}

static const struct member *member_of(const struct member_files *files, uint32_t member)
{
    return manifest_member(&files->dataset->manifest, member);
}

faro_status member_files_open(struct member_files *files, const struct dataset *dataset,
                              faro_range range, const struct member_options *options)
{
    struct faro_engine *engine = dataset->engine;
    bool has_maps = dataset->manifest.schema.layout == LAYOUT_MAPS;
    uint32_t maps = has_maps ? range.map_end - range.map_begin : 0;
    unsigned descriptors = options->descriptors ?: engine->machine.descriptors / 4;
    *files = (struct member_files){
        .dataset = dataset,
        .checks = has_maps && !options->skip_checks,
        .first_map = range.map_begin,
        .buffer_bytes =
            round_up(CLAMP(options->memory_bytes / 2, 2 * MAP_BLOCK_BYTES, BUFFER_BYTES_MAX),
                     MAP_BLOCK_BYTES),
        .ahead_bytes = CLAMP(AHEAD_BYTES / MAX(maps, 1), 64 * KIB, AHEAD_REQUEST_BYTES_MAX),
        .shared_fd = -1,
    };
    TRY(region_reserve(&files->buffer, &engine->budget, files->buffer_bytes));
    if (!maps || options->sizes_only)
        return FARO_OK;

    size_t held = CLAMP(options->memory_bytes / 2 / maps / MAP_WORD_BYTES, 4, CHECKSUMS_HELD_MAX);
    size_t state_bytes = sizeof(struct map_state) + held * MAP_WORD_BYTES;
    TRY(region_reserve(&files->states, &engine->budget, maps * state_bytes));
    uint8_t *words = files->states.data + maps * sizeof(struct map_state);
    for (uint32_t i = 0; i < maps; i++, words += held * MAP_WORD_BYTES)
        *state_of(files, range.map_begin + i) =
            (struct map_state){.fd = -1, .checksums = {.capacity = held, .words = words}};
    files->map_count = maps;
    /* The shared descriptor, an index and a checksum file come on top. */
    files->kept_count = MIN(maps, descriptors - MIN(descriptors, 3));
    return FARO_OK;
}

void member_files_close(struct member_files *files)
{
    if (!files->dataset)
        return;
    for (uint32_t i = 0; i < files->kept_count; i++)
        if (state_of(files, files->first_map + i)->fd >= 0)
            close(state_of(files, files->first_map + i)->fd);
    if (files->shared_fd >= 0)
        close(files->shared_fd);
    region_free(&files->states);
    region_free(&files->buffer);
}

static const char *path_of(struct member_files *files, uint32_t member, enum map_file file)
{
    const struct manifest *manifest = &files->dataset->manifest;
    text_print(files->name, sizeof files->name, "%s/%s%s",
               files->dataset->dir_paths[member_of(files, member)->dir],
               manifest_member_name(manifest, member),
               manifest->schema.layout == LAYOUT_MAPS ? map_file_suffix(file) : "");
    return files->name;
}

const char *member_files_name(struct member_files *files, uint32_t member)
{
    return path_of(files, member, MAP_DATA);
}

static faro_status open_file(struct member_files *files, uint32_t member, enum map_file file,
                             int *fd)
{
    const struct dataset *dataset = files->dataset;
    *fd = directory_open(dataset->dir_fds[member_of(files, member)->dir],
                         manifest_file_name(&dataset->manifest, member, file).text, O_RDONLY);
    int error = errno;
    if (*fd < 0 && error == ENOENT)
        return fail(FARO_E_IO, "%s is gone: its dataset was removed or replaced while being read",
                    path_of(files, member, file));
    return *fd >= 0 ? FARO_OK : fail_system(error, "cannot open %s", path_of(files, member, file));
}

faro_status member_files_descriptor(struct member_files *files, uint32_t member, int *fd)
{
    bool kept = files->kept_count && member - files->first_map < files->kept_count;
    int *slot = kept ? &state_of(files, member)->fd : &files->shared_fd;
    if (!kept && files->shared_member != member) {
        if (*slot >= 0)
            close(*slot);
        *slot = -1;
        files->shared_member = member;
    }
    if (*slot < 0)
        TRY(open_file(files, member, MAP_DATA, slot));
    *fd = *slot;
    return FARO_OK;
}

/* What a block holds of the range that begins in it. */
static struct bytes part_of(struct remote_block block, uint64_t offset, uint64_t size)
{
    size_t skipped = offset % MAP_BLOCK_BYTES;
    return (struct bytes){block.bytes.data + skipped, MIN(size, block.bytes.size - skipped)};
}

static faro_status read_remote(struct remote_files *remote, uint32_t member, enum map_file file,
                               uint8_t *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        struct remote_block block;
        TRY(remote->get(remote, member, file, offset + done, &block));
        struct bytes part = part_of(block, offset + done, size - done);
        memcpy(data + done, part.data, part.size);
        done += part.size;
    }
    return FARO_OK;
}

static faro_status read_exactly(struct member_files *files, uint32_t member, enum map_file file,
                                void *data, size_t size, uint64_t offset)
{
    if (files->dataset->remote)
        return read_remote(files->dataset->remote, member, file, data, size, offset);
    int fd;
    size_t done = 0;
    TRY(file == MAP_DATA ? member_files_descriptor(files, member, &fd)
                         : open_file(files, member, file, &fd));
    faro_status status = file_read(fd, path_of(files, member, file), data, size, offset, &done);
    if (file != MAP_DATA)
        close(fd);
    if (status == FARO_OK && done < size)
        return fail(FARO_E_CORRUPT, "%s is damaged: it ends early, at byte %" PRIu64, files->name,
                    offset + done);
    return status;
}

static uint64_t size_of(const struct member_files *files, uint32_t member, enum map_file file)
{
    return map_file_bytes(file, files->dataset->partitions, member_of(files, member)->bytes);
}

static faro_status check_block(struct member_files *files, uint32_t map, enum map_file file,
                               struct checksum_window *window, uint64_t block, struct bytes bytes)
{
    if (block - window->first_block >= window->count) {
        uint64_t count = MIN(window->capacity, map_blocks(size_of(files, map, file)) - block);
        uint64_t at = map_checksums_at(file, files->dataset->partitions) + block * MAP_WORD_BYTES;
        TRY(read_exactly(files, map, MAP_CHECKSUMS, window->words, count * MAP_WORD_BYTES, at));
        window->first_block = block;
        window->count = count;
    }
    uint64_t expected = load_be64(window->words + (block - window->first_block) * MAP_WORD_BYTES);
    if (checksum_xxh3(bytes.data, bytes.size) == expected)
        return FARO_OK;
    return fail(FARO_E_CORRUPT,
                "%s is damaged: bytes %" PRIu64 "-%" PRIu64
                " do not match their checksum; write the dataset again",
                path_of(files, map, file), block * MAP_BLOCK_BYTES,
                block * MAP_BLOCK_BYTES + bytes.size - 1);
}

/*
 * Reads the first bytes of a range. To check them it reads whole blocks, even one that was checked
 * before, since a second read may give other bytes.
 */
static faro_status fetch(struct member_files *files, uint32_t member, enum map_file file,
                         struct checksum_window *window, uint64_t offset, uint64_t size,
                         struct bytes *bytes)
{
    uint64_t from = files->checks ? offset & ~(MAP_BLOCK_BYTES - 1) : offset;
    uint64_t to = MIN(offset + size, (from + files->buffer_bytes) & ~(MAP_BLOCK_BYTES - 1));
    *bytes = (struct bytes){files->buffer.data + (offset - from), to - offset};
    if (files->checks && to > from)
        to = MIN(round_up(to, MAP_BLOCK_BYTES), size_of(files, member, file));
    TRY(read_exactly(files, member, file, files->buffer.data, to - from, from));
    for (uint64_t at = from; files->checks && at < to; at += MAP_BLOCK_BYTES) {
        struct bytes block = {files->buffer.data + (at - from), MIN(MAP_BLOCK_BYTES, to - at)};
        TRY(check_block(files, member, file, window, at / MAP_BLOCK_BYTES, block));
    }
    return FARO_OK;
}

static faro_status check_magic(struct member_files *files, uint32_t map)
{
    char magic[MAP_WORD_BYTES];
    TRY(read_exactly(files, map, MAP_CHECKSUMS, magic, sizeof magic, 0));
    if (memcmp(magic, MAP_CHECKSUM_MAGIC, sizeof magic) != 0)
        return fail(FARO_E_CORRUPT, "%s is damaged: it is not a checksum file",
                    path_of(files, map, MAP_CHECKSUMS));
    return FARO_OK;
}

/* Whether a read that ended in `status` deserves another try. Starts with *tries at 0. */
static bool try_again(struct member_files *files, uint32_t member, faro_status status,
                      unsigned *tries)
{
    struct remote_files *remote = files->dataset->remote;
    if (status != FARO_E_CORRUPT || !remote || ++*tries == REMOTE_TRIES)
        return false;
    remote->forget(remote, member);
    if (files->map_count)
        state_of(files, member)->checksums.count = 0;
    return true;
}

/* Passes a hint on, and one for the checksums, of which each read takes `held`. */
static void expect_remote(struct member_files *files, uint32_t map, enum map_file file,
                          uint64_t offset, uint64_t end, uint64_t held)
{
    struct remote_files *remote = files->dataset->remote;
    uint64_t at = map_checksums_at(file, files->dataset->partitions);
    if (files->checks && offset < end)
        remote->expect(remote, map, MAP_CHECKSUMS, at + offset / MAP_BLOCK_BYTES * MAP_WORD_BYTES,
                       at + (map_blocks(end) + held) * MAP_WORD_BYTES);
    remote->expect(remote, map, file, offset, end);
}

void member_files_expect_index(struct member_files *files, uint32_t map, uint32_t partition,
                               size_t count)
{
    if (files->dataset->remote)
        expect_remote(files, map, MAP_INDEX, partition * MAP_WORD_BYTES,
                      (partition + count) * MAP_WORD_BYTES, INDEX_CHECKSUMS_HELD);
}

static faro_status read_index(struct member_files *files, uint32_t map, uint32_t partition,
                              size_t count, uint64_t *offsets)
{
    uint8_t words[INDEX_CHECKSUMS_HELD * MAP_WORD_BYTES];
    struct checksum_window window = {.capacity = INDEX_CHECKSUMS_HELD, .words = words};
    if (files->checks && !partition)
        TRY(check_magic(files, map));
    for (size_t done = 0; done < count;) {
        struct bytes bytes;
        uint64_t at = (partition + done) * MAP_WORD_BYTES;
        TRY(fetch(files, map, MAP_INDEX, &window, at, (count - done) * MAP_WORD_BYTES, &bytes));
        for (size_t i = 0; i < bytes.size; i += MAP_WORD_BYTES)
            offsets[done++] = load_be64(bytes.data + i);
    }

    uint64_t last = offsets[count - 1], data_bytes = member_of(files, map)->bytes;
    bool sound =
        (partition || !offsets[0]) &&
        (partition + count > files->dataset->partitions ? last == data_bytes : last <= data_bytes);
    for (size_t i = 1; i < count; i++)
        sound &= offsets[i - 1] <= offsets[i];
    if (!sound)
        return fail(FARO_E_CORRUPT, "%s is damaged: its offsets do not fit its data file",
                    path_of(files, map, MAP_INDEX));
    return FARO_OK;
}

faro_status member_files_index(struct member_files *files, uint32_t map, uint32_t partition,
                               size_t count, uint64_t *offsets)
{
    faro_status status;
    unsigned tries = 0;
    do
        status = read_index(files, map, partition, count, offsets);
    while (try_again(files, map, status, &tries));
    return status;
}

void member_files_expect(struct member_files *files, uint32_t map, uint64_t offset, uint64_t end)
{
    if (!files->map_count)
        return;
    struct map_state *state = state_of(files, map);
    if (files->dataset->remote) {
        expect_remote(files, map, MAP_DATA, offset, end, state->checksums.capacity);
        return;
    }
    uint64_t from = MAX(state->advised_until, offset);
    int fd;
    if (from >= end || from - offset >= files->ahead_bytes ||
        member_files_descriptor(files, map, &fd) != FARO_OK)
        return;
    state->advised_until = MIN(end, from + files->ahead_bytes);
    posix_fadvise(fd, from, state->advised_until - from, POSIX_FADV_WILLNEED);
}

/* Where the first block that has not been checked begins, from the one that holds `offset` on. */
static uint64_t unchecked_from(const struct member_files *files, uint32_t member, uint64_t offset)
{
    if (!files->checks)
        return UINT64_MAX;
    return MAX(state_of(files, member)->checked_until, offset & ~(MAP_BLOCK_BYTES - 1));
}

/* A block may arrive more than once, so each copy is checked, and `checked_until` is not used. */
static faro_status fetch_remote(struct member_files *files, uint32_t member, uint64_t offset,
                                uint64_t size, struct bytes *bytes)
{
    struct remote_files *remote = files->dataset->remote;
    faro_status status = FARO_OK;
    unsigned tries = 0;
    struct remote_block block;
    do {
        TRY(remote->get(remote, member, MAP_DATA, offset, &block));
        if (files->checks && !*block.checked)
            status = check_block(files, member, MAP_DATA, &state_of(files, member)->checksums,
                                 offset / MAP_BLOCK_BYTES, block.bytes);
    } while (try_again(files, member, status, &tries));
    *block.checked = status == FARO_OK;
    *bytes = part_of(block, offset, size);
    return status;
}

faro_status member_files_fetch(struct member_files *files, uint32_t member, uint64_t offset,
                               uint64_t size, struct bytes *bytes)
{
    if (files->dataset->remote)
        return fetch_remote(files, member, offset, size, bytes);
    if (!files->checks)
        return fetch(files, member, MAP_DATA, NULL, offset, size, bytes);
    struct map_state *state = state_of(files, member);
    TRY(fetch(files, member, MAP_DATA, &state->checksums, offset, size, bytes));
    state->checked_until =
        MAX(state->checked_until, round_up(offset + bytes->size, MAP_BLOCK_BYTES));
    return FARO_OK;
}

faro_status member_files_check(struct member_files *files, uint32_t member, uint64_t offset,
                               uint64_t size, uint64_t *checked_size)
{
    uint64_t from = MAX(offset, unchecked_from(files, member, offset));
    *checked_size = size;
    if (from >= offset + size)
        return FARO_OK;
    struct bytes bytes;
    TRY(member_files_fetch(files, member, from, offset + size - from, &bytes));
    *checked_size = from - offset + bytes.size;
    return FARO_OK;
}
