// Views of bytes, and the small questions that every reader asks of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace replay {

using Text = std::string_view;
using namespace std::string_view_literals;

// The first byte is the lowest on every machine. Compilers make one load of this.
inline uint64_t four_bytes(const char* at) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(at);
    return uint32_t{bytes[0]} | uint32_t{bytes[1]} << 8 | uint32_t{bytes[2]} << 16 | uint32_t{bytes[3]} << 24;
}

inline uint64_t eight_bytes(const char* at) { return four_bytes(at) | four_bytes(at + 4) << 32; }

inline Text between(const char* start, const char* end) { return {start, static_cast<size_t>(end - start)}; }

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20; }

// -1 for any other character.
inline int hex_digit(char c) {
    return is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

// Takes the prefix off, if the text has it.
inline bool skip(Text& text, Text prefix) {
    if (text.size() < prefix.size() || Text(text.data(), prefix.size()) != prefix) return false;
    text.remove_prefix(prefix.size());
    return true;
}

// Takes the leading digits off, and returns them.
inline Text take_digits(Text& text) {
    size_t count = 0;
    while (count < text.size() && is_digit(text[count])) ++count;
    const Text digits(text.data(), count);
    text.remove_prefix(count);
    return digits;
}

inline bool are_digits(Text text, size_t most) {
    return !text.empty() && text.size() <= most && std::all_of(text.begin(), text.end(), is_digit);
}

inline Text without_leading_zeros(Text digits) {
    while (digits.size() > 1 && digits[0] == '0') digits.remove_prefix(1);
    return digits;
}

// Of at most 19 digits.
inline uint64_t value_of(Text digits) {
    uint64_t value = 0;
    for (char digit : digits) value = value * 10 + static_cast<uint64_t>(digit - '0');
    return value;
}

// Only an integer's own spelling counts: no plus, no leading zero, no negative zero. The least int64 is left out.
inline std::optional<int64_t> integer_in(Text text) {
    const bool is_negative = skip(text, "-");
    if (!are_digits(text, 19) || (text[0] == '0' && (is_negative || text.size() > 1))) return {};
    const uint64_t magnitude = value_of(text);
    if (magnitude > INT64_MAX) return {};
    return is_negative ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
}

}  // namespace replay
