// Views of bytes, and the small questions that every reader asks of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

// For the few lines that run for every byte or value. Compilers otherwise stop inlining in so large a unit.
#if defined(__GNUC__)
#define REPLAY_INLINE inline __attribute__((always_inline))
#else
#define REPLAY_INLINE inline
#endif

namespace replay {

using Text = std::string_view;
using namespace std::string_view_literals;

template <typename Item>
REPLAY_INLINE Item load(const char* at) {
    Item item;
    std::memcpy(&item, at, sizeof item);
    return item;
}

template <typename Item>
REPLAY_INLINE void store(char* at, Item item) {
    std::memcpy(at, &item, sizeof item);
}

// Most texts are so short that a call to the library would cost more than the work.
REPLAY_INLINE bool same(Text one, Text other) {
    const size_t size = one.size();
    const char *a = one.data(), *b = other.data();
    if (size != other.size()) return false;
    if (size > 32) return std::memcmp(a, b, size) == 0;
    if (size > 16) return !std::memcmp(a, b, 16) && !std::memcmp(a + size - 16, b + size - 16, 16);
    if (size >= 8) return !std::memcmp(a, b, 8) && !std::memcmp(a + size - 8, b + size - 8, 8);
    if (size >= 4) return !std::memcmp(a, b, 4) && !std::memcmp(a + size - 4, b + size - 4, 4);
    return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

// Returns the end of the copy.
REPLAY_INLINE char* copy(char* to, Text text) {
    const size_t size = text.size();
    const char* from = text.data();
    if (size > 32) {
        std::memcpy(to, from, size);
    } else if (size > 16) {
        std::memcpy(to, from, 16), std::memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        std::memcpy(to, from, 8), std::memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        std::memcpy(to, from, 4), std::memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0], to[size / 2] = from[size / 2], to[size - 1] = from[size - 1];
    }
    return to + size;
}

// Asks for memory that will soon be used, so that the waits for scattered places overlap.
REPLAY_INLINE void prefetch([[maybe_unused]] const void* start, [[maybe_unused]] size_t size = 1) {
#if defined(__GNUC__)
    constexpr size_t kCacheLine = 64;
    for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(static_cast<const char*>(start) + at);
#endif
}

// The first byte is the lowest on every machine. Compilers make one load of this.
REPLAY_INLINE uint64_t four_bytes(const char* at) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(at);
    return uint32_t{bytes[0]} | uint32_t{bytes[1]} << 8 | uint32_t{bytes[2]} << 16 | uint32_t{bytes[3]} << 24;
}

REPLAY_INLINE uint64_t eight_bytes(const char* at) { return four_bytes(at) | four_bytes(at + 4) << 32; }

// What `eight_bytes` reads. Compilers make one store of this.
REPLAY_INLINE void store_word(char* at, uint64_t word) {
    char bytes[8];
    for (size_t index = 0; index < 8; ++index) bytes[index] = static_cast<char>(word >> 8 * index);
    std::memcpy(at, bytes, 8);
}

REPLAY_INLINE Text between(const char* start, const char* end) { return {start, static_cast<size_t>(end - start)}; }

REPLAY_INLINE bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20; }

// -1 for any other character.
inline int hex_digit(char c) {
    return is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

// Takes the prefix off, if the text has it.
REPLAY_INLINE bool skip(Text& text, Text prefix) {
    if (text.size() < prefix.size() || !same(Text(text.data(), prefix.size()), prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

constexpr uint64_t kOnes = 0x0101010101010101, kHighBits = 0x8080808080808080;

// Of a word whose marks are high bits.
REPLAY_INLINE size_t first_marked_byte(uint64_t marks) {
#if defined(__GNUC__)
    return static_cast<size_t>(__builtin_ctzll(marks)) / 8;
#else
    return ((marks & (0 - marks)) >> 7) * 0x0001020304050607 >> 56;
#endif
}

REPLAY_INLINE const char* end_of_digits(const char* at, const char* end) {
    for (; end - at >= 8; at += 8) {
        const uint64_t offsets = eight_bytes(at) ^ kOnes * '0';
        if (const uint64_t others = ((offsets + kOnes * 0x76) | offsets) & kHighBits)
            return at + first_marked_byte(others);
    }
    while (at < end && is_digit(*at)) ++at;
    return at;
}

// Takes the leading digits off, and returns them.
REPLAY_INLINE Text take_digits(Text& text) {
    const Text digits = between(text.data(), end_of_digits(text.data(), text.data() + text.size()));
    text.remove_prefix(digits.size());
    return digits;
}

REPLAY_INLINE bool are_digits(Text text, size_t most) {
    const size_t count = take_digits(text).size();
    return text.empty() && count > 0 && count <= most;
}

inline Text without_leading_zeros(Text digits) {
    while (digits.size() > 1 && digits[0] == '0') digits.remove_prefix(1);
    return digits;
}

// Of at most 19 digits.
REPLAY_INLINE uint64_t value_of(Text digits) {
    uint64_t value = 0;
    for (char digit : digits) value = value * 10 + static_cast<uint64_t>(digit - '0');
    return value;
}

// Only an integer's own spelling counts: no plus, no leading zero, no negative zero. The least int64 is left out.
REPLAY_INLINE std::optional<int64_t> integer_in(Text text) {
    const bool is_negative = skip(text, "-");
    if (text.empty() || text.size() > 19 || (text[0] == '0' && (is_negative || text.size() > 1))) return {};
    uint64_t magnitude = 0;
    for (char digit : text) {
        if (!is_digit(digit)) return {};
        magnitude = magnitude * 10 + static_cast<uint64_t>(digit - '0');
    }
    if (magnitude > INT64_MAX) return {};
    return is_negative ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
}

}  // namespace replay
