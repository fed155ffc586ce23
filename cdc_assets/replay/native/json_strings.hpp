// JSON strings: where one ends, what it says, and how canonical JSON spells it.
#pragma once

#include "text.hpp"

namespace replay {
namespace strings {

// The lowest bit that is set lies in the first byte that is a quote, a backslash, a control character or not ASCII.
REPLAY_INLINE uint64_t special_bytes(uint64_t word) {
    return (((word ^ kOnes * 0x02) - kOnes * 0x21) | ((word ^ kOnes * '\\') - kOnes) | word) & kHighBits;
}

REPLAY_INLINE const char* next_special(const char* at, const char* end) {
    for (; end - at >= 8; at += 8) {
        if (const uint64_t marks = special_bytes(eight_bytes(at))) return at + first_marked_byte(marks);
    }
    while (at < end && !(special_bytes(static_cast<unsigned char>(*at)) & 0x80)) ++at;
    return at;
}

// The UTF-16 unit of a `\uXXXX`, or -1.
inline int32_t escaped_unit(const char* at, const char* end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (char c : Text(at + 2, 4)) {
        if (hex_digit(c) < 0) return -1;
        unit = unit * 16 + hex_digit(c);
    }
    return unit;
}

// Returns the end of the escape that starts here, or null if it is invalid.
inline const char* read_escape(const char* at, const char* end, int32_t& code) {
    if (end - at < 2) return nullptr;
    constexpr Text kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    for (size_t index = 0; index < kLetters.size(); ++index) {
        if (at[1] != kLetters[index]) continue;
        code = kMeanings[index];
        return at + 2;
    }
    code = escaped_unit(at, end);
    if (code < 0xD800 || code > 0xDFFF) return code < 0 ? nullptr : at + 6;
    const int32_t low = escaped_unit(at + 6, end);
    if (code > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return nullptr;
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    return at + 12;
}

// Returns the end of the character of several bytes that starts here, or null if there is none.
inline const char* skip_utf8(const char* at, const char* end) {
    const auto lead = static_cast<unsigned char>(*at);
    const int length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || end - at < length) return nullptr;
    int32_t code = lead & 0x7F >> length;
    for (int index = 1; index < length; ++index) {
        const auto byte = static_cast<unsigned char>(at[index]);
        if ((byte & 0xC0) != 0x80) return nullptr;
        code = code << 6 | (byte & 0x3F);
    }
    const int32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
    return code < least || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? nullptr : at + length;
}

inline void append_utf8(std::string& text, int32_t code) {
    const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr int kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    text += static_cast<char>(kLeads[tail] | code >> 6 * tail);
    for (int index = tail - 1; index >= 0; --index) text += static_cast<char>(0x80 | (code >> 6 * index & 0x3F));
}

inline const char* closing_quote_after_special(const char* at, const char* end, bool& has_escape) {
    while (at < end && *at != '"') {
        int32_t code;
        has_escape |= *at == '\\';
        at = *at == '\\' ? read_escape(at, end, code) : skip_utf8(at, end);
        if (!at) return nullptr;
        at = next_special(at, end);
    }
    return at < end ? at : nullptr;
}

}  // namespace strings

// Of the string whose content starts here. Null unless it is strict JSON in UTF-8.
REPLAY_INLINE const char* closing_quote(const char* at, const char* end, bool& has_escape) {
    at = strings::next_special(at, end);
    return at < end && *at == '"' ? at : strings::closing_quote_after_special(at, end, has_escape);
}

// Of the content of a valid string. The result lies in `scratch`.
inline Text unescaped(Text content, std::string& scratch) {
    scratch.clear();
    for (size_t plain; (plain = content.find('\\')) != Text::npos;) {
        scratch.append(content.data(), plain);
        const char* end = content.data() + content.size();
        int32_t code = 0;
        content = between(strings::read_escape(content.data() + plain, end, code), end);
        strings::append_utf8(scratch, code);
    }
    return scratch.append(content);
}

inline void append_canonical_string(std::string& json, Text text) {
    constexpr Text kShortened = "\"\\\b\f\n\r\t", kLetters = "\"\\bfnrt", kHex = "0123456789abcdef";
    json += '"';
    for (char c : text) {
        if (!is_control(c) && c != '"' && c != '\\') {
            json += c;
        } else if (const size_t index = kShortened.find(c); index != Text::npos) {
            json += {'\\', kLetters[index]};
        } else {
            json += {'\\', 'u', '0', '0', kHex[c >> 4], kHex[c & 15]};
        }
    }
    json += '"';
}

}  // namespace replay
