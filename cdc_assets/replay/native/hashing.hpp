// XXH64, written from its specification, since kept files must hold the same hashes as Python's `xxhash` gives.
#pragma once

#include "text.hpp"

namespace replay {
namespace xxh {

constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87, kPrime2 = 0xC2B2AE3D27D4EB4F, kPrime3 = 0x165667B19E3779F9,
                   kPrime4 = 0x85EBCA77C2B2AE63, kPrime5 = 0x27D4EB2F165667C5;

inline uint64_t rotated(uint64_t value, int bits) { return value << bits | value >> (64 - bits); }

inline uint64_t absorbed(uint64_t lane, uint64_t input) { return rotated(lane + input * kPrime2, 31) * kPrime1; }

// Takes all whole stripes of 32 bytes off the text.
inline uint64_t take_stripes(Text& text, uint64_t seed) {
    uint64_t a = seed + kPrime1 + kPrime2, b = seed + kPrime2, c = seed, d = seed - kPrime1;
    for (; text.size() >= 32; text.remove_prefix(32)) {
        a = absorbed(a, eight_bytes(text.data()));
        b = absorbed(b, eight_bytes(text.data() + 8));
        c = absorbed(c, eight_bytes(text.data() + 16));
        d = absorbed(d, eight_bytes(text.data() + 24));
    }
    uint64_t hash = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18);
    for (uint64_t lane : {a, b, c, d}) hash = (hash ^ absorbed(0, lane)) * kPrime1 + kPrime4;
    return hash;
}

}  // namespace xxh

inline uint64_t hash_of(Text text, uint64_t seed = 0) {
    using namespace xxh;
    uint64_t hash = text.size();
    hash += text.size() >= 32 ? take_stripes(text, seed) : seed + kPrime5;
    for (; text.size() >= 8; text.remove_prefix(8)) {
        hash = rotated(hash ^ absorbed(0, eight_bytes(text.data())), 27) * kPrime1 + kPrime4;
    }
    if (text.size() >= 4) {
        hash = rotated(hash ^ four_bytes(text.data()) * kPrime1, 23) * kPrime2 + kPrime3;
        text.remove_prefix(4);
    }
    for (char byte : text) hash = rotated(hash ^ static_cast<unsigned char>(byte) * kPrime5, 11) * kPrime1;
    hash = (hash ^ hash >> 33) * kPrime2;
    hash = (hash ^ hash >> 29) * kPrime3;
    return hash ^ hash >> 32;
}

}  // namespace replay
