// The packed numbers of the blocks that `columnar/blocks.py` describes.
#pragma once

#include "columns.hpp"

namespace replay {

// `blocks.py` has the same numbers.
enum class ColumnKind { text, flag, byte, number };

inline std::vector<ColumnKind> column_kinds(const std::vector<size_t>& codes) {
    std::vector<ColumnKind> kinds;
    for (size_t code : codes) {
        if (code > static_cast<size_t>(ColumnKind::number)) throw py::value_error("unknown kind of column");
        kinds.push_back(static_cast<ColumnKind>(code));
    }
    return kinds;
}

// Every number is moved as a whole word, whatever its width. So a block ends with one that is spare.
constexpr size_t kWord = 8;

// The least of some numbers, and the bytes that each takes as its distance from that.
struct Packing {
    static constexpr size_t kSize = kWord + 1;

    uint64_t least;
    size_t width;

    static Packing between(int64_t least, int64_t greatest) {
        Packing packing{static_cast<uint64_t>(least), 0};
        for (uint64_t rest = static_cast<uint64_t>(greatest) - packing.least; rest; rest >>= 8) ++packing.width;
        return packing;
    }

    uint64_t mask() const { return width == kWord ? UINT64_MAX : (uint64_t{1} << 8 * width) - 1; }
};

}  // namespace replay
