// The commonest spellings of values, and their cells. Each function gives false for any other, and appends nothing.
#pragma once

#include <charconv>
#include <cstdint>

#include "json.hpp"

namespace forms {

using json::are_digits;

inline std::optional<std::int64_t> integer(const json::Value& value) {
    const bool is_negative = value.text[0] == '-';
    const auto size = json::natural(value.text.substr(is_negative));
    return size && is_negative ? -*size : size;
}

// Whether `text` has digits before its point, but no needless zero, and then just `scale` digits. Not -0.5.
inline bool is_decimal(Text text, std::size_t whole_digits, std::size_t scale) {
    if (scale == 0 || text.size() < scale + 2) return false;
    const std::size_t start = text[0] == '-', point = text.size() - 1 - scale;
    const Text whole = text.substr(start, point - start);
    if (text[point] != '.' || whole.empty() || whole.size() > whole_digits) return false;
    if (whole[0] == '0' && (whole.size() > 1 || start)) return false;
    return are_digits(whole) && are_digits(text.substr(point + 1));
}

// Whether Python would spell the double that is nearest to a JSON number in the same way.
inline bool is_shortest_double(Text number) {
    const std::size_t point = number.find('.');
    if (point == Text::npos || number.size() > 16 || number.find("0.0000") <= 1) return false;
    return are_digits(number.substr(point + 1)) && (number.back() != '0' || point == number.size() - 2);
}

inline void append_padded(std::int64_t number, std::size_t width, Buffer& out) {
    char digits[20];
    const std::size_t size = std::to_chars(digits, digits + sizeof digits, number).ptr - digits;
    for (std::size_t filled = size; filled < width; ++filled) out << '0';
    out << Text(digits, size);
}

// A signed integer of at most six bytes, in base64, scaled.
inline bool append_base64_decimal(Text text, std::size_t whole_digits, std::size_t scale, Buffer& out) {
    constexpr Text kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const Text letters = text.substr(0, text.find_last_not_of('=') + 1);
    if ((text.size() != 4 && text.size() != 8) || text.size() - letters.size() > 2 || scale > 15) return false;
    std::int64_t unscaled = 0, unit = 1;
    for (char letter : letters) {
        const std::size_t value = kAlphabet.find(letter);
        if (value == Text::npos) return false;
        unscaled = unscaled * 64 + static_cast<std::int64_t>(value);
    }
    const std::size_t bits = letters.size() * 6 / 8 * 8;
    unscaled >>= letters.size() * 6 - bits;
    const bool is_negative = unscaled >> (bits - 1);
    if (is_negative) unscaled = (std::int64_t{1} << bits) - unscaled;
    for (std::size_t place = 0; place < scale; ++place) unit *= 10;
    std::size_t digits = 0;
    for (std::int64_t whole = unscaled / unit; whole > 0; whole /= 10) ++digits;
    if (digits > whole_digits) return false;

    out << (is_negative ? "\"-" : "\"");
    append_padded(unscaled / unit, 1, out);
    if (scale > 0) append_padded(unscaled % unit, scale, out << '.');
    out << '"';
    return true;
}

inline constexpr std::int64_t kMicrosPerSecond = 1'000'000, kSecondsPerDay = 86'400, kDaysTo10000 = 2'932'897;

// For a day from 1970 to 9999. Years are counted from March, so that a leap day comes last in its year.
inline void append_day(std::int64_t days, Buffer& out) {
    const std::int64_t since_year_zero = days + 719'468, of_era = since_year_zero % 146'097;
    const std::int64_t year_of_era = (of_era - of_era / 1460 + of_era / 36'524 - of_era / 146'096) / 365;
    const std::int64_t of_year = of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    const std::int64_t since_march = (5 * of_year + 2) / 153;
    append_padded(since_year_zero / 146'097 * 400 + year_of_era + (since_march >= 10), 4, out);
    append_padded((since_march + 2) % 12 + 1, 2, out << '-');
    append_padded(of_year - (153 * since_march + 2) / 5 + 1, 2, out << '-');
}

inline bool append_date(std::optional<std::int64_t> days, Buffer& out) {
    if (!days || *days >= kDaysTo10000) return false;
    append_day(*days, out << '"');
    out << '"';
    return true;
}

inline bool append_timestamp(std::optional<std::int64_t> ticks, std::int64_t per_second, Buffer& out) {
    if (!ticks || *ticks / per_second / kSecondsPerDay >= kDaysTo10000) return false;
    const std::int64_t seconds = *ticks / per_second;
    append_day(seconds / kSecondsPerDay, out << '"');
    append_padded(seconds % kSecondsPerDay / 3600, 2, out << ' ');
    append_padded(seconds / 60 % 60, 2, out << ':');
    append_padded(seconds % 60, 2, out << ':');
    if (std::int64_t fraction = *ticks % per_second * (kMicrosPerSecond / per_second)) {
        std::size_t width = 6;
        for (; fraction % 10 == 0; fraction /= 10) --width;
        append_padded(fraction, width, out << '.');
    }
    out << '"';
    return true;
}

// Such as 2024-02-28T10:00:00.250000Z. A leap day is left out.
inline bool append_utc_moment(Text text, Buffer& out) {
    constexpr Text kPattern = "0000-00-00T00:00:00.000000";
    constexpr int kDaysInMonth[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (text.size() < 20 || text.size() == 21 || text.size() > kPattern.size() + 1 || text.back() != 'Z') return false;
    text.remove_suffix(1);
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (kPattern[at] == '0' ? !json::is_digit(text[at]) : text[at] != kPattern[at]) return false;
    }
    const auto pair = [&](std::size_t at) { return (text[at] - '0') * 10 + text[at + 1] - '0'; };
    if (pair(0) == 0 || pair(5) < 1 || pair(5) > 12 || pair(8) < 1 || pair(8) > kDaysInMonth[pair(5) - 1]) return false;
    if (pair(11) > 23 || pair(14) > 59 || pair(17) > 59) return false;
    const Text fraction = text.substr(19);
    out << '"' << text.substr(0, 10) << ' ' << text.substr(11, 8);
    out << fraction.substr(0, fraction.find_last_not_of(".0") + 1) << "+00\"";
    return true;
}

}  // namespace forms
