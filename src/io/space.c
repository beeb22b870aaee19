#include "io/space.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

static const struct space unknown = {UINT64_MAX, UINT64_MAX};

/* ext2, ext3 and ext4 share one magic number. */
static bool never_compresses(const struct statfs *system)
{
    return system->f_type == EXT4_SUPER_MAGIC || system->f_type == XFS_SUPER_MAGIC ||
           system->f_type == TMPFS_MAGIC;
}

static struct space space_at(const char *path)
{
    struct statfs system;
    if (statfs(path, &system) != 0)
        return errno == ENOENT || errno == ENOTDIR ? (struct space){0} : unknown;
    if (system.f_flags & ST_RDONLY)
        return (struct space){0};
    /* No blocks at all is how ramfs, and tmpfs without a size, say that they have no limit. */
    if (!system.f_blocks)
        return unknown;
    uint64_t block_bytes = system.f_frsize;
    return (struct space){system.f_bavail * block_bytes,
                          never_compresses(&system) ? system.f_bfree * block_bytes : UINT64_MAX};
}

/* One file system may be mounted twice, and only once for writing. */
static bool is_counted(const char *const *paths, size_t index)
{
    struct stat about, earlier;
    if (stat(paths[index], &about) != 0)
        return false;
    for (size_t i = 0; i < index; i++)
        if (stat(paths[i], &earlier) == 0 && earlier.st_dev == about.st_dev &&
            space_at(paths[i]).most_bytes)
            return true;
    return false;
}

static uint64_t add_sizes(uint64_t a, uint64_t b)
{
    return a + MIN(b, UINT64_MAX - a);
}

struct space space_of(const char *const *paths, size_t count)
{
    struct space total = {0};
    for (size_t i = 0; i < count; i++) {
        struct space one = is_counted(paths, i) ? (struct space){0} : space_at(paths[i]);
        total.free_bytes = add_sizes(total.free_bytes, one.free_bytes);
        total.most_bytes = add_sizes(total.most_bytes, one.most_bytes);
    }
    return total;
}

bool space_is_memory(const char *dir)
{
    struct statfs system;
    return statfs(dir, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || (uint32_t)system.f_type == RAMFS_MAGIC);
}
