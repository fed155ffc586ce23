// Decimals, floating-point numbers and base64 in their commonest spellings.
#pragma once

#include <array>
#include <charconv>

#include "text.hpp"

namespace replay {

// An integer of 128 bits in two's complement.
struct Wide {
    uint64_t low = 0, high = 0;

    // To a number that is not negative. The factor is at most 256.
    void shift_in(uint64_t factor, uint64_t digit) {
        const uint64_t bottom = (low & UINT32_MAX) * factor + digit, middle = (low >> 32) * factor + (bottom >> 32);
        high = high * factor + (middle >> 32);
        low = middle << 32 | (bottom & UINT32_MAX);
    }

    Wide negated() const { return {0 - low, ~high + (low == 0)}; }

    bool is_below(Wide other) const { return high < other.high || (high == other.high && low < other.low); }

    static Wide power_of_ten(size_t exponent) {
        Wide power{1, 0};
        while (exponent--) power.shift_in(10, 0);
        return power;
    }
};

// A numeral with digits before its point, without a leading zero, a plus or an exponent.
struct FixedPoint {
    bool is_negative;
    Text whole, fraction;

    static std::optional<FixedPoint> in(Text text) {
        FixedPoint number{skip(text, "-"), take_digits(text), {}};
        if (skip(text, ".") && (number.fraction = take_digits(text)).empty()) return {};
        if (!text.empty() || number.whole.empty() || (number.whole[0] == '0' && number.whole.size() > 1)) return {};
        return number;
    }

    bool is_negative_zero() const {
        return is_negative && same(whole, "0") && fraction.find_first_not_of('0') == Text::npos;
    }

    // The scale is at most the precision, and that is at most 38.
    bool fits(size_t precision, size_t scale) const {
        return fraction.size() <= scale && (whole.size() <= precision - scale || same(whole, "0"));
    }

    std::optional<Wide> unscaled(size_t precision, size_t scale) const {
        if (!fits(precision, scale)) return {};
        Wide number;
        for (char digit : whole) number.shift_in(10, static_cast<uint64_t>(digit - '0'));
        for (char digit : fraction) number.shift_in(10, static_cast<uint64_t>(digit - '0'));
        for (size_t place = fraction.size(); place < scale; ++place) number.shift_in(10, 0);
        return is_negative ? number.negated() : number;
    }
};

// The nearest double. Some standard libraries cannot give it, and then Python does.
inline std::optional<double> double_in([[maybe_unused]] Text text) {
#if defined(__cpp_lib_to_chars)
    const size_t mark = std::min(text.find_first_of("eE"), text.size());
    if (!FixedPoint::in(text.substr(0, mark)) || text.size() > 40) return {};
    if (Text exponent = text.substr(mark); !exponent.empty()) {
        exponent.remove_prefix(1);
        if (!skip(exponent, "-")) skip(exponent, "+");
        if (!are_digits(exponent, 2)) return {};
    }
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc() && end == text.data() + text.size()) return number;
#endif
    return {};
}

// The standard alphabet, padded.
inline bool decode_base64(Text text, std::string& bytes) {
    static constexpr auto kValues = [] {
        constexpr Text kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        std::array<int8_t, 256> values{};
        for (auto& value : values) value = -1;
        for (size_t index = 0; index < kAlphabet.size(); ++index) values[kAlphabet[index]] = static_cast<int8_t>(index);
        return values;
    }();
    if (text.size() % 4) return false;
    for (int padding = 0; padding < 2 && !text.empty() && text.back() == '='; ++padding) text.remove_suffix(1);
    bytes.clear();
    uint32_t bits = 0;
    int bit_count = 0;
    for (char letter : text) {
        const int value = kValues[static_cast<unsigned char>(letter)];
        if (value < 0) return false;
        bits = bits << 6 | static_cast<uint32_t>(value);
        if ((bit_count += 6) >= 8) bytes += static_cast<char>(bits >> (bit_count -= 8));
    }
    return true;
}

// From big-endian two's complement, if its magnitude is below the limit.
inline std::optional<Wide> wide_in(Text bytes, Wide limit) {
    if (bytes.empty() || bytes.size() > 16) return {};
    const bool is_negative = static_cast<unsigned char>(bytes[0]) >= 0x80;
    Wide number = is_negative ? Wide{UINT64_MAX, UINT64_MAX} : Wide{};
    for (char byte : bytes) {
        number = {number.low << 8 | static_cast<unsigned char>(byte), number.high << 8 | number.low >> 56};
    }
    if (!(is_negative ? number.negated() : number).is_below(limit)) return {};
    return number;
}

}  // namespace replay
