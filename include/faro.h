/* faro: a single-node shuffle engine. */
#ifndef FARO_H
#define FARO_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FARO_VERSION "0.1.0"
#define FARO_API __attribute__((visibility("default")))

/* The numbers never change. Later releases may add some. */
typedef enum faro_status {
    FARO_OK = 0,
    FARO_E_ARGUMENT = 1,  /* a bad option, or a call out of order */
    FARO_E_INPUT = 2,     /* malformed records */
    FARO_E_LIMIT = 3,     /* beyond a documented limit */
    FARO_E_MEMORY = 4,    /* the budget, the host or the system refused memory */
    FARO_E_IO = 5,        /* a system call failed */
    FARO_E_NO_SPACE = 6,  /* a disk or a quota is full */
    FARO_E_CORRUPT = 7,   /* stored bytes are not the ones that were written */
    FARO_E_CANCELLED = 8, /* cancelled, or the reader of a pipe went away */
} faro_status;

typedef enum faro_io {
    FARO_IO_AUTO = 0, /* io_uring, or FARO_IO_SYNC where the host refuses it */
    FARO_IO_URING = 1,
    FARO_IO_SYNC = 2, /* pread and pwrite */
} faro_io;

typedef enum faro_direct {
    FARO_DIRECT_AUTO = 0, /* the page cache while the data fits in free memory */
    FARO_DIRECT_ON = 1,   /* wherever the file system allows it */
    FARO_DIRECT_OFF = 2,
} faro_direct;

typedef enum faro_codec {
    FARO_CODEC_AUTO = 0, /* spills are compressed while the disks are the limit; segments never */
    FARO_CODEC_NONE = 1,
    FARO_CODEC_ZSTD = 2,
    FARO_CODEC_LZ4 = 3,
} faro_codec;

typedef struct faro_engine faro_engine;

#ifdef __cplusplus
}
#endif

#endif
