// Operations on whole columns of text, for `columnar/vectors.py`.
#pragma once

#include <array>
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

// Sorts the values of a column by the first eight bytes in which any differ, and only ties by the rest.
class Ranking {
  public:
    explicit Ranking(const TextColumn& column) : column_(column) {
        const size_t shared = shared_prefix_size();
        entries_.reserve(column.size());
        for (size_t row = 0; row < column.size(); ++row) {
            if (column.is_given(row)) entries_.push_back({sort_key(column[row].substr(shared)), row});
        }
        sort_by_keys();
    }

    // Into an array of zeros.
    void write(char* ranks) {
        const auto is_below = [&](Entry one, Entry other) { return column_[one.row] < column_[other.row]; };
        const auto is_same = [&](Entry one, Entry other) { return same(column_[one.row], column_[other.row]); };
        int64_t rank = 0;
        for (auto start = entries_.begin(); start != entries_.end();) {
            const auto end = std::find_if(start, entries_.end(), [&](Entry each) { return each.key != start->key; });
            const bool are_same = std::all_of(start + 1, end, [&](Entry each) { return is_same(each, *start); });
            if (!are_same) std::sort(start, end, is_below);
            for (auto at = start; at != end; ++at) {
                rank += at == start || (!are_same && !is_same(*at, *(at - 1)));
                store(ranks + at->row * sizeof rank, rank);
            }
            start = end;
        }
    }

  private:
    struct Entry {
        uint64_t key;
        size_t row;
    };

    size_t shared_prefix_size() const {
        std::optional<Text> shared;
        for (size_t row = 0; row < column_.size(); ++row) {
            if (!column_.is_given(row)) continue;
            const Text text = column_[row];
            if (!shared) shared = text;
            while (!same(text.substr(0, shared->size()), *shared)) shared->remove_suffix(1);
        }
        return shared ? shared->size() : 0;
    }

    static uint64_t sort_key(Text text) {
        uint64_t key = 0;
        for (size_t at = 0; at < 8; ++at) key = key << 8 | static_cast<unsigned char>(at < text.size() ? text[at] : 0);
        return key;
    }

    // A byte at a time, from the lowest.
    void sort_by_keys() {
        uint64_t differing = 0;
        for (Entry entry : entries_) differing |= entry.key ^ entries_[0].key;
        std::vector<Entry> sorted(entries_.size());
        for (int shift = 0; shift < 64; shift += 8) {
            if (!(differing >> shift & 0xFF)) continue;
            std::array<size_t, 256> places{};
            for (Entry entry : entries_) ++places[entry.key >> shift & 0xFF];
            size_t next = 0;
            for (size_t& place : places) place = std::exchange(next, next + place);
            for (Entry entry : entries_) sorted[places[entry.key >> shift & 0xFF]++] = entry;
            entries_.swap(sorted);
        }
    }

    const TextColumn column_;
    std::vector<Entry> entries_;
};

inline py::object ranks(py::handle given) {
    const Array array(given);
    const TextColumn column(array);
    Buffer found;
    {
        Unlocked unlocked;
        const size_t size = column.size() * sizeof(int64_t);
        Ranking(column).write(static_cast<char*>(std::memset(found.extend(size), 0, size)));
    }
    return found.hand_over();
}

}  // namespace replay
