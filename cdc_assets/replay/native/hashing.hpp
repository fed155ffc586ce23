// XXH3 of 64 bits, written from its specification, since kept files must hold the hashes that Python's `xxhash` gives.
#pragma once

#include "text.hpp"

namespace replay {
namespace xxh {

constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87, kPrime2 = 0xC2B2AE3D27D4EB4F, kPrime3 = 0x165667B19E3779F9,
                   kPrime4 = 0x85EBCA77C2B2AE63, kPrime5 = 0x27D4EB2F165667C5;
constexpr uint64_t kSmallPrime1 = 0x9E3779B1, kSmallPrime2 = 0x85EBCA77, kSmallPrime3 = 0xC2B2AE3D;

constexpr size_t kSecretSize = 192, kStripeSize = 64, kStripesInABlock = 16;
constexpr char kSecret[kSecretSize + 1] =
    "\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe\x7c\x01\x81\x2c\xf7\x21\xad\x1c\xde\xd4\x6d\xe9\x83\x90\x97\xdb"
    "\x72\x40\xa4\xa4\xb7\xb3\x67\x1f\xcb\x79\xe6\x4e\xcc\xc0\xe5\x78\x82\x5a\xd0\x7d\xcc\xff\x72\x21"
    "\xb8\x08\x46\x74\xf7\x43\x24\x8e\xe0\x35\x90\xe6\x81\x3a\x26\x4c\x3c\x28\x52\xbb\x91\xc3\x00\xcb"
    "\x88\xd0\x65\x8b\x1b\x53\x2e\xa3\x71\x64\x48\x97\xa2\x0d\xf9\x4e\x38\x19\xef\x46\xa9\xde\xac\xd8"
    "\xa8\xfa\x76\x3f\xe3\x9c\x34\x3f\xf9\xdc\xbb\xc7\xc7\x0b\x4f\x1d\x8a\x51\xe0\x4b\xcd\xb4\x59\x31"
    "\xc8\x9f\x7e\xc9\xd9\x78\x73\x64\xea\xc5\xac\x83\x34\xd3\xeb\xc3\xc5\x81\xa0\xff\xfa\x13\x63\xeb"
    "\x17\x0d\xdd\x51\xb7\xf0\xda\x49\xd3\x16\x55\x26\x29\xd4\x68\x9e\x2b\x16\xbe\x58\x7d\x47\xa1\xfc"
    "\x8f\xf8\xb8\xd1\x7a\xd0\x31\xce\x45\xcb\x3a\x8f\x95\x16\x04\x28\xaf\xd7\xfb\xca\xbb\x4b\x40\x7e";

inline uint64_t rotated(uint64_t value, int bits) { return value << bits | value >> (64 - bits); }

inline uint64_t reversed_bytes(uint64_t value) {
    value = (value & 0x00FF00FF00FF00FF) << 8 | (value >> 8 & 0x00FF00FF00FF00FF);
    return rotated((value & 0x0000FFFF0000FFFF) << 16 | (value >> 16 & 0x0000FFFF0000FFFF), 32);
}

// The two halves of the whole product, laid over each other.
REPLAY_INLINE uint64_t folded_product(uint64_t one, uint64_t other) {
#if defined(__SIZEOF_INT128__)
    return one * other ^ static_cast<uint64_t>(static_cast<__uint128_t>(one) * other >> 64);
#else
    const uint64_t a = one >> 32, b = one & UINT32_MAX, c = other >> 32, d = other & UINT32_MAX;
    const uint64_t middle = (b * d >> 32) + (a * d & UINT32_MAX) + b * c;
    return one * other ^ (a * c + (a * d >> 32) + (middle >> 32));
#endif
}

inline uint64_t avalanche(uint64_t hash) {
    hash = (hash ^ hash >> 37) * 0x165667919E3779F9;
    return hash ^ hash >> 32;
}

REPLAY_INLINE uint64_t secret_pair(size_t at) { return eight_bytes(kSecret + at) ^ eight_bytes(kSecret + at + 8); }

inline uint64_t of_up_to_3(Text text, uint64_t seed) {
    const size_t size = text.size();
    const auto byte = [&](size_t at) -> uint64_t { return static_cast<unsigned char>(text[at]); };
    uint64_t hash = size ? (byte(0) << 16 | byte(size / 2) << 24 | byte(size - 1) | size << 8) ^
                               ((four_bytes(kSecret) ^ four_bytes(kSecret + 4)) + seed)
                         : seed ^ secret_pair(56);
    hash = (hash ^ hash >> 33) * kPrime2;
    hash = (hash ^ hash >> 29) * kPrime3;
    return hash ^ hash >> 32;
}

REPLAY_INLINE uint64_t of_up_to_8(const char* at, size_t size, uint64_t seed) {
    constexpr uint64_t kFactor = 0x9FB21C651E98DF25;
    seed ^= reversed_bytes(seed & UINT32_MAX);
    uint64_t hash = (four_bytes(at) << 32 | four_bytes(at + size - 4)) ^ (secret_pair(8) - seed);
    hash = (hash ^ rotated(hash, 49) ^ rotated(hash, 24)) * kFactor;
    hash = (hash ^ ((hash >> 35) + size)) * kFactor;
    return hash ^ hash >> 28;
}

REPLAY_INLINE uint64_t of_up_to_16(const char* at, size_t size, uint64_t seed) {
    const uint64_t low = eight_bytes(at) ^ (secret_pair(24) + seed);
    const uint64_t high = eight_bytes(at + size - 8) ^ (secret_pair(40) - seed);
    return avalanche(size + reversed_bytes(low) + high + folded_product(low, high));
}

REPLAY_INLINE uint64_t mixed_16(const char* at, const char* secret, uint64_t seed) {
    return folded_product(eight_bytes(at) ^ (eight_bytes(secret) + seed),
                          eight_bytes(at + 8) ^ (eight_bytes(secret + 8) - seed));
}

REPLAY_INLINE uint64_t of_up_to_128(const char* at, size_t size, uint64_t seed) {
    uint64_t hash = size * kPrime1;
    for (size_t offset = 0; 2 * offset < size; offset += 16) {
        hash += mixed_16(at + offset, kSecret + 2 * offset, seed);
        hash += mixed_16(at + size - offset - 16, kSecret + 2 * offset + 16, seed);
    }
    return avalanche(hash);
}

inline uint64_t of_up_to_240(const char* at, size_t size, uint64_t seed) {
    uint64_t hash = size * kPrime1;
    for (size_t offset = 0; offset < 128; offset += 16) hash += mixed_16(at + offset, kSecret + offset, seed);
    hash = avalanche(hash);
    for (size_t offset = 128; offset + 16 <= size; offset += 16) {
        hash += mixed_16(at + offset, kSecret + offset - 125, seed);
    }
    return avalanche(hash + mixed_16(at + size - 16, kSecret + 119, seed));
}

inline uint64_t of_more(const char* at, size_t size, uint64_t seed) {
    char secret[kSecretSize];
    for (size_t offset = 0; offset < kSecretSize; offset += 8) {
        store_word(secret + offset, eight_bytes(kSecret + offset) + (offset % 16 ? 0 - seed : seed));
    }
    uint64_t lanes[] = {kSmallPrime3, kPrime1, kPrime2, kPrime3, kPrime4, kSmallPrime2, kPrime5, kSmallPrime1};
    const auto absorb = [&](const char* stripe, const char* key) {
        for (size_t lane = 0; lane < 8; ++lane) {
            const uint64_t keyed = eight_bytes(stripe + 8 * lane) ^ eight_bytes(key + 8 * lane);
            lanes[lane] += eight_bytes(stripe + 8 * (lane ^ 1)) + (keyed & UINT32_MAX) * (keyed >> 32);
        }
    };
    const char* const last_key = secret + kSecretSize - kStripeSize;
    for (size_t stripe = 0; stripe < (size - 1) / kStripeSize; ++stripe) {
        absorb(at + stripe * kStripeSize, secret + stripe % kStripesInABlock * 8);
        if ((stripe + 1) % kStripesInABlock) continue;
        for (size_t lane = 0; lane < 8; ++lane) {
            lanes[lane] = (lanes[lane] ^ lanes[lane] >> 47 ^ eight_bytes(last_key + 8 * lane)) * kSmallPrime1;
        }
    }
    absorb(at + size - kStripeSize, last_key - 7);
    uint64_t hash = size * kPrime1;
    for (size_t lane = 0; lane < 8; lane += 2) {
        const char* key = secret + 11 + 8 * lane;
        hash += folded_product(lanes[lane] ^ eight_bytes(key), lanes[lane + 1] ^ eight_bytes(key + 8));
    }
    return avalanche(hash);
}

}  // namespace xxh

REPLAY_INLINE uint64_t hash_of(Text text, uint64_t seed) {
    using namespace xxh;
    const char* at = text.data();
    const size_t size = text.size();
    if (size <= 8) return size <= 3 ? of_up_to_3(text, seed) : of_up_to_8(at, size, seed);
    if (size <= 128) return size <= 16 ? of_up_to_16(at, size, seed) : of_up_to_128(at, size, seed);
    return size <= 240 ? of_up_to_240(at, size, seed) : of_more(at, size, seed);
}

// For the place of a number in a table, and never kept. The high bits are the well mixed ones.
REPLAY_INLINE uint64_t scattered(uint64_t number) { return xxh::rotated(number * xxh::kPrime2, 31) * xxh::kPrime1; }

}  // namespace replay
