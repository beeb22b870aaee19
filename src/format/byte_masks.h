/*
 * Bytes to bit masks: bit i of a result tells about byte i. Each function reads its full width,
 * which is what SLACK_BYTES is for, with the widest vectors that the including file is built for.
 */
#ifndef FORMAT_BYTE_MASKS_H
#define FORMAT_BYTE_MASKS_H

#include "base/bytes.h"

#if defined __AVX2__ || defined __BMI__
#include <immintrin.h>
#elif defined __SSE2__
#include <emmintrin.h>
#elif defined __aarch64__ && defined __ARM_NEON && !defined __AARCH64EB__
#include <arm_neon.h>
#define HAS_NEON
#endif

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The lowest `count` bits, or all of them. */
static ALWAYS_INLINE uint64_t low_bits(size_t count)
{
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

/* The index of the lowest set bit, or some number up to 64 if none is set. */
static ALWAYS_INLINE unsigned lowest_bit(uint64_t bits)
{
#ifdef __BMI__
    return _tzcnt_u64(bits);
#else
    return __builtin_ctzll(bits | (uint64_t)1 << 63);
#endif
}

/* Packs bytes of 0 or 1 into bits, in place, and returns their size. It clears 8 bytes after them.
 */
static inline size_t pack_booleans(uint8_t *bytes, size_t count)
{
    size_t size = (count + 7) / 8;
    memset(bytes + count, 0, 8);
    for (size_t i = 0; i < size; i++) /* the product's top byte has the low bit of each byte */
        bytes[i] = load_le64(bytes + 8 * i) * UINT64_C(0x0102040810204080) >> 56;
    return size;
}

/* Without vectors: the bytes of a little-endian word that are below `limit`, from 1 to 128. */
static ALWAYS_INLINE unsigned word_below(uint64_t word, uint8_t limit)
{
    uint64_t at_least = ((word & EACH_BYTE(0x7f)) + EACH_BYTE(0x80 - limit)) | word;
    return ((~at_least & EACH_BYTE(0x80)) * UINT64_C(0x0002040810204081)) >> 56;
}

#ifdef HAS_NEON
/* NEON cannot gather a bit from each byte. So each keeps a bit of its own, and they are added. */
static ALWAYS_INLINE uint8x16_t own_bits(uint8x16_t matches)
{
    return vandq_u8(matches, vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201))));
}

static ALWAYS_INLINE unsigned mask16(uint8x16_t matches)
{
    uint8x16_t sums = own_bits(matches);
    sums = vpaddq_u8(sums, sums);
    sums = vpaddq_u8(sums, sums);
    return vgetq_lane_u16(vreinterpretq_u16_u8(vpaddq_u8(sums, sums)), 0);
}

static ALWAYS_INLINE uint64_t mask64(uint8x16_t first, uint8x16_t second, uint8x16_t third,
                                     uint8x16_t fourth)
{
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(own_bits(first), own_bits(second)),
                                vpaddq_u8(own_bits(third), own_bits(fourth)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}
#endif

static ALWAYS_INLINE unsigned match16(const uint8_t *at, uint8_t byte)
{
#ifdef __SSE2__
    return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((void *)at), _mm_set1_epi8(byte)));
#elif defined HAS_NEON
    return mask16(vceqq_u8(vld1q_u8(at), vdupq_n_u8(byte)));
#else
    return word_below(load_le64(at) ^ EACH_BYTE(byte), 1) |
           word_below(load_le64(at + 8) ^ EACH_BYTE(byte), 1) << 8;
#endif
}

/* `limit` is from 1 to 128. */
static ALWAYS_INLINE unsigned match16_below(const uint8_t *at, uint8_t limit)
{
#ifdef __SSE2__
    __m128i bytes = _mm_loadu_si128((void *)at);
    return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(limit - 1))));
#elif defined HAS_NEON
    return mask16(vcltq_u8(vld1q_u8(at), vdupq_n_u8(limit)));
#else
    return word_below(load_le64(at), limit) | word_below(load_le64(at + 8), limit) << 8;
#endif
}

static ALWAYS_INLINE uint64_t match64(const uint8_t *at, uint8_t byte)
{
#ifdef __AVX2__
    __m256i wanted = _mm256_set1_epi8(byte);
    uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256((void *)at), wanted));
    uint32_t high =
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256((void *)(at + 32)), wanted));
    return low | (uint64_t)high << 32;
#elif defined HAS_NEON
    uint8x16_t wanted = vdupq_n_u8(byte);
    return mask64(vceqq_u8(vld1q_u8(at), wanted), vceqq_u8(vld1q_u8(at + 16), wanted),
                  vceqq_u8(vld1q_u8(at + 32), wanted), vceqq_u8(vld1q_u8(at + 48), wanted));
#else
    return match16(at, byte) | match16(at + 16, byte) << 16 |
           (uint64_t)match16(at + 32, byte) << 32 | (uint64_t)match16(at + 48, byte) << 48;
#endif
}

/* Whether match64() would find any, for a little less. */
static ALWAYS_INLINE bool any64(const uint8_t *at, uint8_t byte)
{
#ifdef __AVX2__
    __m256i wanted = _mm256_set1_epi8(byte);
    return _mm256_movemask_epi8(
        _mm256_or_si256(_mm256_cmpeq_epi8(_mm256_loadu_si256((void *)at), wanted),
                        _mm256_cmpeq_epi8(_mm256_loadu_si256((void *)(at + 32)), wanted)));
#else
    return match64(at, byte);
#endif
}

/* `limit` is from 1 to 128. */
static ALWAYS_INLINE uint64_t match64_below(const uint8_t *at, uint8_t limit)
{
#ifdef __AVX2__
    __m256i most = _mm256_set1_epi8(limit - 1);
    __m256i first = _mm256_loadu_si256((void *)at), second = _mm256_loadu_si256((void *)(at + 32));
    uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(first, _mm256_min_epu8(first, most)));
    uint32_t high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(second, _mm256_min_epu8(second, most)));
    return low | (uint64_t)high << 32;
#elif defined HAS_NEON
    uint8x16_t bound = vdupq_n_u8(limit);
    return mask64(vcltq_u8(vld1q_u8(at), bound), vcltq_u8(vld1q_u8(at + 16), bound),
                  vcltq_u8(vld1q_u8(at + 32), bound), vcltq_u8(vld1q_u8(at + 48), bound));
#else
    return match16_below(at, limit) | match16_below(at + 16, limit) << 16 |
           (uint64_t)match16_below(at + 32, limit) << 32 |
           (uint64_t)match16_below(at + 48, limit) << 48;
#endif
}

/* Not 0 if any of 64 bytes is `byte` and the next is a space or below it. It reads 65 bytes. */
static ALWAYS_INLINE uint64_t any64_before_space(const uint8_t *at, uint8_t byte)
{
#ifdef __AVX2__
    /* A match is 0xff, and stays 0x80 or more only if the next byte takes little from it. */
    __m256i wanted = _mm256_set1_epi8(byte);
    __m256i first = _mm256_subs_epu8(_mm256_cmpeq_epi8(_mm256_loadu_si256((void *)at), wanted),
                                     _mm256_loadu_si256((void *)(at + 1)));
    __m256i second =
        _mm256_subs_epu8(_mm256_cmpeq_epi8(_mm256_loadu_si256((void *)(at + 32)), wanted),
                         _mm256_loadu_si256((void *)(at + 33)));
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_subs_epu8(_mm256_max_epu8(first, second), _mm256_set1_epi8(0x7f - ' ')));
#else
    return match64(at, byte) & match64_below(at + 1, ' ' + 1);
#endif
}

/* Moves bit i of `bits` to the place of the ith set bit of `places`. */
static ALWAYS_INLINE uint64_t deposit_bits(uint64_t bits, uint64_t places)
{
#ifdef __BMI2__
    return _pdep_u64(bits, places);
#else
    uint64_t deposited = 0;
    for (; places; places &= places - 1, bits >>= 1)
        deposited |= places & -places & -(bits & 1);
    return deposited;
#endif
}

/* Bit i of the result is the parity of bits 0 to i. */
static ALWAYS_INLINE uint64_t running_parity(uint64_t bits)
{
#ifdef __AVX2__
    return _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(bits), _mm_set1_epi8(-1), 0));
#else
    for (unsigned shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
#endif
}

#endif
