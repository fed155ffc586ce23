// The inside of JSON strings: UTF-8 and escapes.
#pragma once

#include <cstdint>

#include "text.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace json {

// The first quote, backslash, control character or byte beyond ASCII, or else `end`.
HOT const char* first_special(const char* at, const char* end) {
#if defined(__GNUC__) && defined(__SSE2__)
    for (; end - at >= 16; at += 16) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
        const __m128i marks = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')) |
                              _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '));  // as signed, so it takes in all beyond ASCII
        if (const int found = _mm_movemask_epi8(marks)) return at + __builtin_ctz(found);
    }
#endif
    while (at < end && static_cast<signed char>(*at) >= ' ' && *at != '"' && *at != '\\') ++at;
    return at;
}

// The size of the well-formed character of several bytes with which `text` starts, or else zero.
inline std::size_t utf8_size(Text text) {
    const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
    const unsigned lead = byte(0);
    const std::size_t size = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
    if (size == 0 || size > text.size()) return 0;
    for (std::size_t index = 1; index < size; ++index) {
        if ((byte(index) & 0xC0) != 0x80) return 0;
    }
    const bool is_overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
    const bool is_no_character = (lead == 0xED && byte(1) >= 0xA0) || (lead == 0xF4 && byte(1) >= 0x90);
    return is_overlong || is_no_character ? 0 : size;
}

struct Escape {
    std::size_t size = 0;  // zero if it is malformed, or half of a pair
    std::uint32_t character = 0;
};

inline constexpr Text kEscapeLetters = "\"\\bfnrt/", kEscapedBytes = "\"\\\b\f\n\r\t/";
inline constexpr Text kHexDigits = "0123456789abcdef";

// The number in a `\uXXXX` with which `text` starts, or else -1.
inline std::int32_t code_unit(Text text) {
    if (text.size() < 6 || text.substr(0, 2) != "\\u") return -1;
    std::int32_t unit = 0;
    for (char digit : text.substr(2, 4)) {
        const std::size_t value = kHexDigits.find(digit >= 'A' ? digit | ' ' : digit);
        if (value == Text::npos) return -1;
        unit = unit * 16 + static_cast<std::int32_t>(value);
    }
    return unit;
}

// `text` starts with a backslash.
inline Escape read_escape(Text text) {
    if (text.size() < 2) return {};
    if (text[1] == '"') return {2, '"'};
    if (const std::size_t letter = kEscapeLetters.find(text[1]); letter != Text::npos) {
        return {2, static_cast<std::uint32_t>(kEscapedBytes[letter])};
    }
    const std::int32_t high = code_unit(text);
    if (high < 0 || (high >= 0xDC00 && high <= 0xDFFF)) return {};
    if (high < 0xD800 || high > 0xDFFF) return {6, static_cast<std::uint32_t>(high)};
    const std::int32_t low = code_unit(text.substr(6));
    if (low < 0xDC00 || low > 0xDFFF) return {};
    return {12, static_cast<std::uint32_t>(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))};
}

inline void append_utf8(std::uint32_t character, Buffer& out) {
    constexpr unsigned char kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    out << static_cast<char>(kLeads[following] | character >> 6 * following);
    while (following-- > 0) out << static_cast<char>(0x80 | (character >> 6 * following & 0x3F));
}

// Appends what a string stands for. The scanner must have passed it.
inline void append_unquoted(Text quoted, Buffer& out) {
    Text rest = quoted.substr(1, quoted.size() - 2);
    for (std::size_t at; (at = rest.find('\\')) != Text::npos;) {
        const Escape escape = read_escape(rest.substr(at));
        out << rest.substr(0, at);
        append_utf8(escape.character, out);
        rest.remove_prefix(at + escape.size);
    }
    out << rest;
}

// Appends `text` as a canonical string.
inline void append_quoted(Text text, Buffer& out) {
    out << '"';
    for (char byte : text) {
        if (static_cast<unsigned char>(byte) >= ' ' && byte != '"' && byte != '\\') {
            out << byte;
        } else if (const std::size_t letter = kEscapedBytes.find(byte); letter != Text::npos) {
            out << '\\' << kEscapeLetters[letter];
        } else {
            out << "\\u00" << kHexDigits[byte >> 4] << kHexDigits[byte & 15];
        }
    }
    out << '"';
}

}  // namespace json
