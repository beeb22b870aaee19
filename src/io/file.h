/* Blocking whole transfers, for pipes, sockets and small files. `name` is for messages. */
#ifndef IO_FILE_H
#define IO_FILE_H

#include <sys/types.h>

#include "base/bytes.h"
#include "base/status.h"

/* As an offset: wherever the descriptor stands. */
#define FILE_CURSOR UINT64_MAX

/* *done is less than `size` only at the end of the file. Both wait on a non-blocking descriptor. */
faro_status file_read(int fd, const char *name, void *data, size_t size, uint64_t offset,
                      size_t *done);
faro_status file_write(int fd, const char *name, const void *data, size_t size, uint64_t offset);

/* The device that holds a file or directory. False for a pipe, a socket or a terminal. */
bool file_device(int fd, dev_t *device);
/* Turns O_DIRECT on or off. False if the file system refuses, or wants more than IO_ALIGN. */
bool file_set_direct(int fd, bool direct);
/* Gives `fd` the ACL of `path`, or none if that has none. False, with errno, on failure. */
bool file_copy_acl(const char *path, int fd);
/* If `fd` is a pipe, makes it as deep as the host allows, up to 1 MiB. */
void file_widen_pipe(int fd);

#endif
