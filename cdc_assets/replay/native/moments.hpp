// Dates, clocks and timestamps in their commonest spellings. Each reader takes what it read off the text.
#pragma once

#include "text.hpp"

namespace replay {

constexpr int64_t kSecond = 1'000'000, kDay = 86'400 * kSecond;

// Of exactly so many digits.
inline std::optional<int64_t> take_number(Text& text, size_t width, int64_t least, int64_t greatest) {
    if (text.size() < width || !are_digits(text.substr(0, width), width)) return {};
    const auto number = static_cast<int64_t>(value_of(text.substr(0, width)));
    text.remove_prefix(width);
    if (number < least || number > greatest) return {};
    return number;
}

// Days since 1970. No offset can take these years outside 1 to 9999.
inline std::optional<int64_t> take_date(Text& text) {
    const auto year = take_number(text, 4, 1000, 9998);
    const auto month = year && skip(text, "-") ? take_number(text, 2, 1, 12) : std::nullopt;
    if (!month || !skip(text, "-")) return {};
    constexpr int64_t kDaysBefore[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const bool is_leap = *year % 4 == 0 && (*year % 100 != 0 || *year % 400 == 0);
    const auto day = take_number(text, 2, 1, kDaysBefore[*month] - kDaysBefore[*month - 1] + (is_leap && *month == 2));
    if (!day) return {};
    constexpr int64_t kDaysBefore1970 = 719'162;
    const int64_t years = *year - 1, before_year = years * 365 + years / 4 - years / 100 + years / 400;
    return before_year + kDaysBefore[*month - 1] + (is_leap && *month > 2) + *day - 1 - kDaysBefore1970;
}

// Microseconds since midnight.
inline std::optional<int64_t> take_clock(Text& text) {
    const auto hours = take_number(text, 2, 0, 23);
    const auto minutes = hours && skip(text, ":") ? take_number(text, 2, 0, 59) : std::nullopt;
    const auto seconds = minutes && skip(text, ":") ? take_number(text, 2, 0, 59) : std::nullopt;
    if (!seconds) return {};
    int64_t micros = 0;
    if (skip(text, ".")) {
        const Text fraction = take_digits(text);
        if (!are_digits(fraction, 6)) return {};
        micros = static_cast<int64_t>(value_of(fraction));
        for (size_t place = fraction.size(); place < 6; ++place) micros *= 10;
    }
    return ((*hours * 60 + *minutes) * 60 + *seconds) * kSecond + micros;
}

// Microseconds since 1970.
inline std::optional<int64_t> take_timestamp(Text& text) {
    const auto days = take_date(text);
    const auto clock = days && (skip(text, "T") || skip(text, " ")) ? take_clock(text) : std::nullopt;
    if (!clock) return {};
    return *days * kDay + *clock;
}

// Microseconds since 1970 in UTC.
inline std::optional<int64_t> take_zoned_timestamp(Text& text) {
    const auto local = take_timestamp(text);
    if (!local || skip(text, "Z")) return local;
    const int sign = skip(text, "+") ? 1 : skip(text, "-") ? -1 : 0;
    const auto hours = sign ? take_number(text, 2, 0, 23) : std::nullopt;
    const auto minutes = skip(text, ":") ? take_number(text, 2, 0, 59) : 0;
    if (!hours || !minutes) return {};
    return *local - sign * (*hours * 60 + *minutes) * 60 * kSecond;
}

}  // namespace replay
