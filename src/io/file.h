/* Blocking whole transfers, for pipes, sockets and small files. `name` is for messages. */
#ifndef IO_FILE_H
#define IO_FILE_H

#include <sys/stat.h>

#include "base/profiler.h"
#include "base/status.h"

/* O_DIRECT wants buffers, sizes and offsets in multiples of this. */
#define IO_ALIGN (4 * KIB)
/* As an offset: the descriptor's current position. */
#define FILE_CURSOR UINT64_MAX
/* How soon a wait on a pipe notices that its job has been cancelled. */
#define CANCEL_CHECK_MS 50

/* *done is less than `size` only at the end of the file. Both wait on a non-blocking descriptor. */
faro_status file_read(int fd, const char *name, void *data, size_t size, uint64_t offset,
                      size_t *done);
faro_status file_write(int fd, const char *name, const void *data, size_t size, uint64_t offset);

/* Like file_write() to a pipe or socket, but gives up once *cancelled is set. */
faro_status file_write_cancellably(int fd, const char *name, struct bytes bytes,
                                   const _Atomic bool *cancelled);

/* Creates the file if need be. Fails with -1 and errno. */
int file_open_to_append(const char *path);
/* Whether `file` is open as `fd`, as /dev/stderr is. */
bool file_is_open_as(const struct stat *file, int fd);
/* Whether it is regular, and not standard output or error, which may be logs with other text. */
bool file_may_be_truncated(const struct stat *file);

/* Turns O_DIRECT on or off. False if the file system refuses, or wants more than IO_ALIGN. */
bool file_set_direct(int fd, bool direct);
/* Gives `fd` the ACL of `path`, or none if that has none. False, with errno, on failure. */
bool file_copy_acl(const char *path, int fd);
/* If `fd` is a pipe, enlarges its buffer as far as the host allows, up to 1 MiB. */
void file_widen_pipe(int fd);

/* The disk under `fd`, for profiler_transfer_end(); NULL for a pipe, or with no profiler. */
struct profiled_disk *profiled_transfer(int fd);

/* Around blocking reads of input, or blocking writes and syncs. Both leave errno alone. */
struct profiled_disk *profiled_call_begin(int fd);
void profiled_call_end(struct profiled_disk *disk, bool write, uint64_t bytes);

#endif
