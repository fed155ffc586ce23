// Operations on whole columns of text, for `columnar/vectors.py`.
#pragma once

#include "columns.hpp"
#include "hashing.hpp"

namespace replay {

inline py::object hashes(py::handle array, py::handle given_seeds) {
    const TextColumn column(array);
    const Borrowed seeds(given_seeds);
    if (seeds.count<uint64_t>() != column.size()) throw py::value_error("the columns differ in length");
    Buffer found;
    {
        Unlocked unlocked;
        found.reserve(column.size() * sizeof(uint64_t));
        for (size_t row = 0; row < column.size(); ++row) {
            const auto seed = seeds.item<uint64_t>(row);
            found.push(column.is_given(row) ? hash_of(column[row], seed) : seed + 1);
        }
    }
    return found.hand_over();
}

}  // namespace replay
