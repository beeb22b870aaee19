/*
 * A digit is the highest bits that vary within a bucket, with two to four values for each item.
 * Text varies in only four or five bits of a byte, so where the processor can pick those out in
 * one instruction, a pass covers twice the characters.
 */
#include "sort/radix.h"

#include "base/machine.h"

#define DIGIT_BITS_MAX 12 /* the counters fill half of the first-level cache */
#define INSERTION_MAX 16  /* up to here, clearing counters costs more than shifting items */

/*
 * Items are counted and moved this many at a time, with all their loads before any store. Many
 * hosts disable speculative store bypass, so a load waits for the addresses of earlier stores.
 */
#define BURST 8

struct digit {
    uint64_t mask;
    unsigned shift; /* when the bits are adjacent */
};

static bool has_fast_pext(void)
{
#ifdef __x86_64__
    /* The first two generations of Zen run it in microcode. */
    return machine_has_avx2() && !__builtin_cpu_is("amdfam17h");
#else
    return false;
#endif
}

/* Narrows *bits to the number that the digit has. */
static ALWAYS_INLINE struct digit choose_digit(uint64_t varying, unsigned *bits, bool pext)
{
    struct digit digit = {0};
    if (pext) {
        unsigned found = 0;
        for (; found < *bits && varying != digit.mask; found++)
            digit.mask |= (uint64_t)1 << (63 - __builtin_clzll(varying ^ digit.mask));
        *bits = found;
    } else {
        *bits = MIN(*bits, bit_width(varying));
        digit.shift = bit_width(varying) - *bits;
        digit.mask = (((uint64_t)1 << *bits) - 1) << digit.shift;
    }
    return digit;
}

static ALWAYS_INLINE size_t digit_of(uint64_t prefix, struct digit digit, bool pext)
{
#ifdef __x86_64__
    if (pext) {
        /* Not the intrinsic, which would need the whole function compiled twice. */
        uint64_t packed;
        __asm__("pext %2, %1, %0" : "=r"(packed) : "r"(prefix), "r"(digit.mask));
        return packed;
    }
#endif
    (void)pext;
    return (prefix & digit.mask) >> digit.shift;
}

/* `from` and `to` may be the same. */
static void insertion_sort(const struct prefixed *from, struct prefixed *to, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct prefixed item = from[i];
        size_t at = i;
        for (; at && to[at - 1].prefix > item.prefix; at--)
            to[at] = to[at - 1];
        to[at] = item;
    }
}

static uint64_t varying_bits(const struct prefixed *items, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= items[i].prefix ^ items[0].prefix;
    return varying;
}

static ALWAYS_INLINE void count_digits(const struct prefixed *items, size_t count,
                                       struct digit digit, bool pext, uint32_t *counts)
{
    size_t digits[BURST];
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        digits[i] = digit_of(items[i].prefix, digit, pext);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        counts[digits[i]]++;
}

static ALWAYS_INLINE void move_items(const struct prefixed *items, size_t count, struct digit digit,
                                     bool pext, uint32_t *next, struct prefixed *to)
{
    size_t places[BURST];
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        places[i] = digit_of(items[i].prefix, digit, pext);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        places[i] = next[places[i]]++;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        to[places[i]] = items[i];
}

static void sort_pass(struct prefixed *items, struct prefixed *spare, size_t count,
                      uint64_t varying, bool pext);

static ALWAYS_INLINE void sort_pass_with(struct prefixed *items, struct prefixed *spare,
                                         size_t count, uint64_t varying, bool pext)
{
    unsigned bits = MIN(bit_width(count) + 1, DIGIT_BITS_MAX);
    struct digit digit = choose_digit(varying, &bits, pext);
    size_t buckets = (size_t)1 << bits;
    uint32_t next[1 << DIGIT_BITS_MAX];
    memset(next, 0, buckets * sizeof next[0]);

    size_t whole = count - count % BURST;
    for (size_t i = 0; i < whole; i += BURST) {
        __builtin_prefetch(spare + i, 1); /* in order now, rather than at random below */
        __builtin_prefetch(spare + i + BURST / 2, 1);
        count_digits(items + i, BURST, digit, pext, next);
    }
    for (size_t i = whole; i < count; i++)
        count_digits(items + i, 1, digit, pext, next);
    uint32_t start = 0, largest = 0;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        uint32_t size = next[bucket];
        next[bucket] = start;
        start += size;
        largest = MAX(largest, size);
    }
    for (size_t i = 0; i < whole; i += BURST)
        move_items(items + i, BURST, digit, pext, next, spare);
    for (size_t i = whole; i < count; i++)
        move_items(items + i, 1, digit, pext, next, spare);

    if (!(varying & ~digit.mask)) {
        memcpy(items, spare, count * sizeof *items);
        return;
    }
    if (largest > INSERTION_MAX) {
        for (size_t bucket = 0, begin = 0; bucket < buckets; begin = next[bucket++]) {
            size_t size = next[bucket] - begin;
            uint64_t rest = size > INSERTION_MAX ? varying_bits(spare + begin, size) : 0;
            if (rest)
                sort_pass(spare + begin, items + begin, size, rest, pext);
        }
    }
    /* One insertion sort copies the items back and finishes every small bucket. */
    insertion_sort(spare, items, count);
}

static void sort_pass(struct prefixed *items, struct prefixed *spare, size_t count,
                      uint64_t varying, bool pext)
{
    if (pext)
        sort_pass_with(items, spare, count, varying, true);
    else
        sort_pass_with(items, spare, count, varying, false);
}

void radix_sort(struct prefixed *items, struct prefixed *spare, size_t count, uint64_t varying)
{
    if (count <= INSERTION_MAX)
        insertion_sort(items, items, count);
    else if (varying)
        sort_pass(items, spare, count, varying, has_fast_pext());
}
