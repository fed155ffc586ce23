// Numbers the distinct values of a column in the order in which they come, for `columnar/vectors.py`.
#pragma once

#include <vector>

#include "columns.hpp"
#include "hashing.hpp"

namespace replay {

// Without a seed, the keys of one shard would share their high bits and crowd into one part of the table.
constexpr uint64_t kTableSeed = xxh::kPrime3;

// `hash` takes a row that is not null, and `are_equal` two of them.
template <typename Hash, typename Equal>
py::tuple encode(const Column column, Hash hash, Equal are_equal) {
    constexpr uint32_t kNoRow = UINT32_MAX;
    const size_t count = column.size();
    if (count > INT32_MAX) throw std::overflow_error("the values do not fit in one array");
    Buffer codes, first_rows;
    {
        Unlocked unlocked;
        // Many a column says the same in every row, and comparing is quicker than hashing.
        size_t leading = 0;
        while (leading < count && column.is_given(leading) && are_equal(0, leading)) ++leading;
        int bits = 1;
        while (uint64_t{1} << bits < 2 * (uint64_t{count - leading} + 1)) ++bits;
        // It is never more than half full, so it need not grow and every search ends.
        std::vector<uint32_t> table(size_t{1} << bits, kNoRow);
        uint32_t first_null = kNoRow;
        const auto entry_of = [&](size_t row) -> uint32_t& {
            if (!column.is_given(row)) return first_null;
            auto place = static_cast<size_t>(hash(row) >> (64 - bits));
            while (table[place] != kNoRow && !are_equal(table[place], row)) place = (place + 1) & (table.size() - 1);
            return table[place];
        };
        char* const code_bytes = codes.extend(count * sizeof(int64_t));
        int64_t next_code = 0;
        for (size_t row = 0; row < count; ++row) {
            if (row && row < leading) {
                store<int64_t>(code_bytes + row * sizeof(int64_t), 0);
                continue;
            }
            uint32_t& first = entry_of(row);
            if (first == kNoRow) {
                first = static_cast<uint32_t>(row);
                first_rows.push<int64_t>(first);
                store(code_bytes + row * sizeof(int64_t), next_code++);
            } else {
                store(code_bytes + row * sizeof(int64_t), load<int64_t>(code_bytes + first * sizeof(int64_t)));
            }
        }
    }
    return py::make_tuple(codes.hand_over(), first_rows.hand_over());
}

inline py::tuple encode_texts(py::handle given) {
    const Array array(given);
    const TextColumn column(array);
    return encode(
        column, [column](size_t row) { return hash_of(column[row], kTableSeed); },
        [column](size_t one, size_t other) { return same(column[one], column[other]); });
}

// Of 64 bits.
inline py::tuple encode_numbers(py::handle given) {
    const Array array(given);
    const FixedColumn column(array, 64);
    return encode(
        column, [column](size_t row) { return scattered(column.item<uint64_t>(row)); },
        [column](size_t one, size_t other) { return column.item<uint64_t>(one) == column.item<uint64_t>(other); });
}

}  // namespace replay
