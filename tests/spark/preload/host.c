/*
 * The native half of Host.java, preloaded into LocalTest's JVM. It counts the memory that the
 * plugin's library holds, which the JVM's own would drown, and refuses it memory or io_uring.
 */
#include <errno.h>
#include <jni.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/seccomp.h"
#include "support/wrap/blocks.h"

#define CALLED_BY_PLUGIN ((uintptr_t)__builtin_return_address(0) - code_begin < code_bytes)
#define EXPORTED __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static _Atomic uintptr_t code_begin, code_bytes;
static _Atomic long mapped_bytes, maps_left = -1;

static void *note(void *block, bool ours)
{
    return ours ? blocks_remember(block) : block;
}

EXPORTED void *malloc(size_t size)
{
    return note(__libc_malloc(size), CALLED_BY_PLUGIN);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return note(__libc_calloc(count, size), CALLED_BY_PLUGIN);
}

EXPORTED void *realloc(void *block, size_t size)
{
    bool ours = blocks_forget(block) || CALLED_BY_PLUGIN;
    return note(__libc_realloc(block, size), ours);
}

EXPORTED void free(void *block)
{
    blocks_forget(block);
    __libc_free(block);
}

static void *address_of(long result)
{
    return (void *)result; /* NOLINT(performance-no-int-to-ptr) */
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool ours = CALLED_BY_PLUGIN;
    if (ours && maps_left == 0) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    maps_left -= ours && maps_left > 0;
    long result = syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    mapped_bytes += ours && result != -1 ? (long)size : 0;
    return address_of(result);
}

/* The library only moves a mapping onto one that it has just made. */
EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    long result = syscall(SYS_mremap, old, old_size, size, flags, target);
    mapped_bytes -= CALLED_BY_PLUGIN && result != -1 ? (long)old_size : 0;
    return address_of(result);
}

EXPORTED int munmap(void *address, size_t size)
{
    mapped_bytes -= CALLED_BY_PLUGIN ? (long)size : 0;
    return (int)syscall(SYS_munmap, address, size);
}

static int find_plugin(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "libfaro-spark"); i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && object->dlpi_phdr[i].p_flags & PF_X) {
            code_begin = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            code_bytes = object->dlpi_phdr[i].p_memsz;
            return true;
        }
    }
    return false;
}

JNIEXPORT jboolean JNICALL Java_Host_watch(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    return dl_iterate_phdr(find_plugin, NULL);
}

JNIEXPORT jlong JNICALL Java_Host_mappedBytes(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    return mapped_bytes;
}

JNIEXPORT jlong JNICALL Java_Host_heapBlocks(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    return live_allocations;
}

JNIEXPORT void JNICALL Java_Host_allowMappings(JNIEnv *env, jclass class, jint count)
{
    (void)env, (void)class;
    maps_left = count;
}

JNIEXPORT jboolean JNICALL Java_Host_refuseUring(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    return seccomp_refuse_uring();
}
