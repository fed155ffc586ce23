// Positions in the first log, in the bytes that `reading/positions.py` gives them.
#pragma once

#include "python.hpp"

namespace replay {

constexpr size_t kLongestPositionNumber = 40;

inline void append_number_item(Buffer& position, Text digits) {
    position.push(static_cast<char>(digits.size()));
    position.append(digits);
}

// All numbers here are without leading zeros. The result lies in `position`.
inline Text lone_number(Buffer& position, Text digits) {
    position.clear();
    char* start = position.extend(digits.size() + 3);
    start[0] = '\0', start[1] = static_cast<char>(digits.size());
    *copy(start + 2, digits) = '\xff';
    return position.text();
}

// Empty unless the file is named like a binlog.
inline Text binlog_position(Buffer& position, Text file, Text offset, Text row) {
    const size_t dot = file.rfind('.');
    if (dot == Text::npos || dot == 0 || !are_digits(file.substr(dot + 1), 18)) return {};
    if (std::any_of(file.begin(), file.end(), [](char c) { return is_control(c) || c == '\x7f'; })) return {};
    position.clear();
    position.push('\0');
    for (Text digits : {without_leading_zeros(file.substr(dot + 1)), offset, row}) append_number_item(position, digits);
    for (Text part : {"\xf0"sv, file, "\0\xfe"sv, file, ":"sv, offset, ":"sv, row, "\xff"sv}) position.append(part);
    return position.text();
}

}  // namespace replay
