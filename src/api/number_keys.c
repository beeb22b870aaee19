/* Numbers as keys that compare with memcmp. Datasets store these bytes, so they never change. */
#include <math.h>

#include "base/bytes.h"
#include "faro.h"

#define SIGN ((uint64_t)1 << 63)
#define QUIET_NAN ((uint64_t)0x7ff8 << 48)

void faro_key_from_uint(uint64_t number, void *key)
{
    store_be64(key, number);
}

void faro_key_from_int(int64_t number, void *key)
{
    store_be64(key, (uint64_t)number ^ SIGN);
}

void faro_key_from_double(double number, void *key)
{
    uint64_t bits = 0;
    if (isnan(number))
        bits = QUIET_NAN;
    else if (number != 0)
        memcpy(&bits, &number, sizeof bits);
    store_be64(key, bits & SIGN ? ~bits : bits | SIGN);
}

uint64_t faro_key_to_uint(const void *key)
{
    return load_be64(key);
}

int64_t faro_key_to_int(const void *key)
{
    return (int64_t)(load_be64(key) ^ SIGN);
}

double faro_key_to_double(const void *key)
{
    uint64_t bits = load_be64(key);
    bits = bits & SIGN ? bits ^ SIGN : ~bits;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}
