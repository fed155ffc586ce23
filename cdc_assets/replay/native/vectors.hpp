// Operations on whole columns of text, for `columnar/vectors.py`.
#pragma once

#include <vector>

#include "columns.hpp"
#include "hashing.hpp"

namespace replay {

inline py::object hashes(py::handle given, py::handle given_seeds) {
    const Array array(given);
    const TextColumn column(array);
    const Borrowed seeds(given_seeds);
    if (seeds.count<uint64_t>() != column.size()) throw py::value_error("the columns differ in length");
    Buffer found;
    {
        Unlocked unlocked;
        char* next = found.extend(column.size() * sizeof(uint64_t));
        for (size_t row = 0; row < column.size(); ++row, next += sizeof(uint64_t)) {
            const auto seed = seeds.item<uint64_t>(row);
            store<uint64_t>(next, column.is_given(row) ? hash_of(column[row], seed) : seed + 1);
        }
    }
    return found.hand_over();
}

// A negative index gives null.
inline py::tuple take_texts(py::handle given, py::handle given_indexes) {
    constexpr size_t kTextsAhead = 16, kMostPrefetched = 256;
    const Array array(given);
    const TextColumn column(array);
    const Borrowed indexes(given_indexes);
    const size_t count = indexes.count<int64_t>();
    Bits validity;
    Buffer offsets, data;
    {
        Unlocked unlocked;
        // All the texts are found before any is copied, so that the waits for scattered places overlap.
        std::vector<Text> texts(column.is_all_null() ? 0 : count + kTextsAhead);
        char* const bounds = offsets.extend((count + 1) * sizeof(uint32_t));
        store<uint32_t>(bounds, 0);
        uint64_t size = 0;
        validity.add_each(count, [&](size_t index) {
            const auto row = indexes.item<int64_t>(index);
            if (row >= static_cast<int64_t>(column.size())) throw py::index_error("no such row");
            const bool is_given = row >= 0 && column.is_given(row);
            if (is_given) size += (texts[index] = column[row]).size();
            store(bounds + (index + 1) * sizeof(uint32_t), static_cast<uint32_t>(size));
            return is_given;
        });
        if (size > INT32_MAX) throw std::overflow_error("the values do not fit in one array");
        char* next = data.extend(size);
        for (size_t index = 0; size && index < count; ++index) {
            const Text ahead = texts[index + kTextsAhead];
            prefetch(ahead.data(), std::min(ahead.size(), kMostPrefetched));
            next = copy(next, texts[index]);
        }
    }
    return built(validity, offsets, data);
}

}  // namespace replay
