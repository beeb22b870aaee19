#include "api/sized_struct.h"

#include "base/bytes.h"

/* Far beyond any struct that we will have, and below most uninitialised values. */
#define SIZE_MAX_BYTES (4 * KIB)

static faro_status size_of(const void *theirs, size_t *size)
{
    memcpy(size, theirs, sizeof *size);
    if (*size <= sizeof *size || *size > SIZE_MAX_BYTES)
        return fail(FARO_E_ARGUMENT, "a struct gives its size as %zu; set `size` to its sizeof",
                    *size);
    return FARO_OK;
}

faro_status sized_read(void *ours, size_t our_size, const void *theirs)
{
    size_t size;
    memset(ours, 0, our_size);
    if (!theirs)
        return FARO_OK;
    TRY(size_of(theirs, &size));
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return fail(FARO_E_ARGUMENT, "an option is set that libfaro %s does not have",
                        FARO_VERSION);
    memcpy(ours, theirs, MIN(size, our_size));
    return FARO_OK;
}

faro_status sized_write(void *theirs, const void *ours, size_t our_size)
{
    size_t size;
    TRY(size_of(theirs, &size));
    memset(theirs, 0, size);
    memcpy(theirs, ours, MIN(size, our_size));
    memcpy(theirs, &size, sizeof size);
    return FARO_OK;
}
