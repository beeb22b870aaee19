/*
 * Keeps a second writer out of a directory. A lock on the directory itself never reaches an NFS
 * server, so a regular file in it is locked too. That file exists only while it is held, or after
 * a kill. The directory's own lock stays because early releases take only that one.
 */
#ifndef IO_LOCK_H
#define IO_LOCK_H

#define LOCK_NAME ".faro-lock"

/*
 * Never waits. Returns the lock file's descriptor, or -1 with errno: EWOULDBLOCK if somebody else
 * has the directory, and ENOLCK if the file system has no locks.
 */
int lock_take(int dir_fd);
/* Removes the file, unless *lock_fd is -1, as it is afterwards. `dir_fd` keeps its own lock. */
void lock_drop(int dir_fd, int *lock_fd);

#endif
