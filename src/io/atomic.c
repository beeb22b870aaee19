#include "io/atomic.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/text.h"
#include "io/directory.h"
#include "io/file.h"

/* As many as the kernel follows. */
#define LINKS_MAX 40
/*
 * Jobs that write the same output each take one of these names. Later jobs reuse them, and so find
 * and remove what a killed job has left.
 */
#define HIDDEN_NAMES 64
#define HIDDEN_STEM_BYTES 200

/* For atomic_abandon(): the file that has a hidden name, or is about to get one. */
static const struct atomic_file *_Atomic file_to_abandon;

/* Sets `dir_fd` and `name` from `path`, which is relative to the present `dir_fd`. */
static faro_status set_location(struct atomic_file *file, char *path)
{
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t size = strlen(name);
    if (!size || size > NAME_MAX)
        return fail_system(size    ? ENAMETOOLONG
                           : slash ? EISDIR
                                   : ENOENT,
                           "cannot create %s", file->path);
    memcpy(file->name, name, size + 1);
    if (slash)
        slash[1] = '\0';

    int dir_fd = openat(file->dir_fd, slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return fail_errno("cannot create %s", file->path);
    if (file->dir_fd >= 0)
        close(file->dir_fd);
    file->dir_fd = dir_fd;
    return FARO_OK;
}

/* Follows symbolic links by hand, because the last one may point at nothing yet. */
static faro_status resolve_links(struct atomic_file *file)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s", file->path) >= (int)sizeof path)
        return fail_system(ENAMETOOLONG, "cannot create %s", file->path);

    for (unsigned links = 0; links <= LINKS_MAX; links++) {
        TRY(set_location(file, path));
        ssize_t size = readlinkat(file->dir_fd, file->name, path, sizeof path - 1);
        if (size < 0)
            return FARO_OK;
        path[size] = '\0';

        /* /dev/stdout leads here. It means a descriptor, whatever file that is open on. */
        struct statfs system;
        if (fstatfs(file->dir_fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
            file->in_place = true;
            return FARO_OK;
        }
    }
    return fail_system(ELOOP, "cannot create %s", file->path);
}

static faro_status open_in_place(struct atomic_file *file)
{
    file->in_place = true;
    file->replaces = false;
    /* For /dev/stdout, the shell has already truncated the file (>) or wants it kept (>>). */
    int append = S_ISREG(file->old.st_mode) ? O_APPEND : 0;
    file->fd = open(file->path, O_WRONLY | O_NOCTTY | O_CLOEXEC | append);
    return file->fd < 0 ? fail_errno("cannot write %s", file->path) : FARO_OK;
}

static bool has_name(const struct atomic_file *file, int fd, const char *name)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && fstatat(file->dir_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           same_file(&held, &named);
}

/* A job holds a lock on its hidden file, so one without a lock is a dead job's. */
static void remove_if_abandoned(const struct atomic_file *file, const char *name)
{
    int fd = openat(file->dir_fd, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && has_name(file, fd, name))
        unlinkat(file->dir_fd, name, 0);
    close(fd);
}

/* A replacement is private until the commit gives it the old file's mode. */
static mode_t first_mode(const struct atomic_file *file)
{
    return file->replaces ? 0600 : 0666;
}

/* This and link_as() return an errno value: EEXIST if the name is somebody else's. */
static int create_as(struct atomic_file *file, const char *name)
{
    int fd = openat(file->dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, first_mode(file));
    if (fd < 0)
        return errno;
    file->fd = fd;
    /* Until it is locked, another job may take it for abandoned. */
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !has_name(file, fd, name)) {
        file->fd = -1;
        close(fd);
        return EEXIST;
    }
    return 0;
}

static int link_as(struct atomic_file *file, const char *name)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, self, file->dir_fd, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static void forget_hidden_name(struct atomic_file *file)
{
    file_to_abandon = NULL;
    file->hidden_name[0] = '\0';
}

static faro_status take_hidden_name(struct atomic_file *file,
                                    int (*take)(struct atomic_file *, const char *))
{
    int error = EEXIST;
    int kept = (int)utf8_cut(file->name, strnlen(file->name, HIDDEN_STEM_BYTES));
    for (unsigned i = 0; i < HIDDEN_NAMES && error == EEXIST; i++) {
        snprintf(file->hidden_name, sizeof file->hidden_name, ".%.*s.faro-%u", kept, file->name, i);
        remove_if_abandoned(file, file->hidden_name);
        file_to_abandon = file;
        error = take(file, file->hidden_name);
        if (error)
            forget_hidden_name(file);
    }
    return error ? fail_system(error, "cannot create a file beside %s", file->path) : FARO_OK;
}

static bool open_nameless(struct atomic_file *file)
{
    /* Without /proc it could never be given a name. */
    if (access("/proc/self/fd", X_OK) != 0)
        return false;
    file->fd = openat(file->dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, first_mode(file));
    if (file->fd < 0)
        return false;
    flock(file->fd, LOCK_EX | LOCK_NB); /* for the moment in which it has a hidden name */
    return true;
}

/* Always false before Linux 5.8. */
static bool is_mount_point(const struct atomic_file *file)
{
    struct statx about;
    return statx(file->dir_fd, file->name, 0, 0, &about) == 0 &&
           about.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static faro_status open_output(struct atomic_file *file, const char *path, bool try_nameless)
{
    *file = (struct atomic_file){.fd = -1, .path = path, .dir_fd = AT_FDCWD};
    /* stat() comes first, so that the kernel's rules on following links apply. */
    file->replaces = stat(path, &file->old) == 0;
    if (!file->replaces && errno != ENOENT)
        return fail_errno("cannot write %s", path);
    if (file->replaces && !S_ISREG(file->old.st_mode))
        return open_in_place(file);

    TRY(resolve_links(file));
    if (file->in_place)
        return open_in_place(file);
    /* A rename would get past the old file's write protection. */
    if (file->replaces && faccessat(file->dir_fd, file->name, W_OK, AT_EACCESS) != 0)
        return fail_errno("cannot write %s", path);
    if (file->replaces && is_mount_point(file))
        return fail(FARO_E_ARGUMENT,
                    "%s is a mount point, so it cannot be replaced whole; mount its directory "
                    "instead, or redirect standard output to it",
                    path);
    return try_nameless && open_nameless(file) ? FARO_OK : take_hidden_name(file, create_as);
}

faro_status atomic_open(struct atomic_file *file, const char *path)
{
    return open_output(file, path, true);
}

faro_status atomic_open_hidden(struct atomic_file *file, const char *path)
{
    return open_output(file, path, false);
}

static faro_status inherit_permissions(const struct atomic_file *file)
{
    mode_t mode = file->old.st_mode & ALLPERMS;
    /* Rights that were given to one owner or group do not pass to another. */
    if (fchown(file->fd, -1, file->old.st_gid) != 0)
        mode &= ~(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
    if (fchown(file->fd, file->old.st_uid, -1) != 0)
        mode &= ~S_ISUID;
    /*
     * The ACL comes first. With an ACL, the mode's group bits are its mask; without one, they would
     * give the group those rights.
     */
    if (!file_copy_acl(file->path, file->fd))
        return fail_errno("cannot keep the ACL of %s", file->path);
    /* Some file systems have no modes. */
    if (fchmod(file->fd, mode) != 0 && errno != EPERM && errno != EOPNOTSUPP)
        return fail_errno("cannot keep the mode of %s", file->path);
    return FARO_OK;
}

/* EINVAL is how pipes, terminals and some directories say that they have nothing to sync. */
static faro_status sync_descriptor(const struct atomic_file *file, int fd)
{
    return fsync(fd) == 0 || errno == EINVAL ? FARO_OK : fail_errno("cannot sync %s", file->path);
}

static faro_status sync_name(const struct atomic_file *file)
{
    int fd = openat(file->dir_fd, ".", O_RDONLY | O_CLOEXEC);
    if (fd < 0) /* a directory that we may write but not read */
        return syncfs(file->fd) == 0 ? FARO_OK : fail_errno("cannot sync %s", file->path);
    faro_status status = sync_descriptor(file, fd);
    close(fd);
    return status;
}

/* NFS reports failed writes when a descriptor is closed, and any descriptor will do. */
static faro_status check_writes(const struct atomic_file *file)
{
    int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || (close(copy) != 0 && errno != EINTR))
        return fail_errno("cannot write %s", file->path);
    return FARO_OK;
}

static faro_status publish(struct atomic_file *file)
{
    if (!file->hidden_name[0]) {
        /* A link cannot replace a file, so that takes a second step. */
        if (link_as(file, file->name) == 0)
            return FARO_OK;
        TRY(take_hidden_name(file, link_as));
    }
    if (renameat(file->dir_fd, file->hidden_name, file->dir_fd, file->name) != 0)
        return fail_errno("cannot replace %s", file->path);
    forget_hidden_name(file);
    return FARO_OK;
}

faro_status atomic_commit(struct atomic_file *file, bool sync)
{
    if (file->replaces)
        TRY(inherit_permissions(file));
    TRY(sync ? sync_descriptor(file, file->fd) : check_writes(file));
    if (file->in_place)
        return FARO_OK;
    TRY(publish(file));
    return sync ? sync_name(file) : FARO_OK;
}

void atomic_close(struct atomic_file *file)
{
    if (!file->path)
        return;
    if (file->hidden_name[0]) {
        unlinkat(file->dir_fd, file->hidden_name, 0);
        forget_hidden_name(file);
    }
    if (file->fd >= 0)
        close(file->fd);
    if (file->dir_fd >= 0)
        close(file->dir_fd);
    *file = (struct atomic_file){.fd = -1};
}

void atomic_abandon(void)
{
    const struct atomic_file *file = file_to_abandon;
    if (file && has_name(file, file->fd, file->hidden_name))
        unlinkat(file->dir_fd, file->hidden_name, 0);
    else if (file)
        remove_if_abandoned(file, file->hidden_name);
}
