// Ranks the values of a column of bytes, for `columnar/vectors.py`.
#pragma once

#include <array>
#include <vector>

#include "columns.hpp"

namespace replay {

// Sorts by a key made of the first bytes in which any values differ, and only ties by the whole values.
class Ranking {
  public:
    explicit Ranking(const TextColumn& column) : column_(column) {
        if (column.size() > UINT32_MAX) throw std::overflow_error("the values do not fit in one array");
        const size_t shared = shared_prefix_size();
        std::vector<Start> starts;
        starts.reserve(column.size());
        entries_.reserve(column.size());
        for (size_t row = 0; row < column.size(); ++row) {
            if (!column.is_given(row)) continue;
            copy(starts.emplace_back().data(), column[row].substr(shared, sizeof(Start)));
            entries_.push_back(row);
        }
        add_keys(starts);
        sort_by_keys();
    }

    // Into an array of zeros.
    void write(char* ranks) {
        const auto text_of = [&](Entry entry) { return column_[entry & UINT32_MAX]; };
        const auto is_below = [&](Entry one, Entry other) { return text_of(one) < text_of(other); };
        const auto is_same = [&](Entry one, Entry other) { return same(text_of(one), text_of(other)); };
        int64_t rank = 0;
        for (auto start = entries_.begin(); start != entries_.end();) {
            const auto end =
                std::find_if(start + 1, entries_.end(), [&](Entry each) { return (each ^ *start) >> kRowBits; });
            const bool are_same = std::all_of(start + 1, end, [&](Entry each) { return is_same(each, *start); });
            if (!are_same) std::sort(start, end, is_below);
            for (auto at = start; at != end; ++at) {
                rank += at == start || (!are_same && !is_same(*at, *(at - 1)));
                store(ranks + (*at & UINT32_MAX) * sizeof rank, rank);
            }
            start = end;
        }
    }

  private:
    using Entry = uint64_t;              // a key, and below it a row
    using Start = std::array<char, 16>;  // of a value after the shared prefix, filled up with zeros
    static constexpr int kRowBits = 32, kDigitBits = 11;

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

    // Each place adds the rank of its byte among those that come there, as a digit in the base of their number.
    void add_keys(const std::vector<Start>& starts) {
        std::vector<std::array<uint32_t, 256>> weights(sizeof(Start));
        Start differing{};
        for (const Start& start : starts) {
            for (size_t place = 0; place < sizeof(Start); ++place) differing[place] |= start[place] ^ starts[0][place];
        }
        std::vector<size_t> places;
        for (size_t place = 0; place < sizeof(Start); ++place) {
            if (!differing[place]) continue;
            for (const Start& start : starts) weights[place][byte_at(start, place)] = 1;
            uint32_t base = 0;
            for (uint32_t& weight : weights[place]) weight = std::exchange(base, base + weight);
            if (key_count_ * base > UINT32_MAX) break;
            for (size_t earlier : places) {
                for (uint32_t& weight : weights[earlier]) weight *= base;
            }
            key_count_ *= base;
            places.push_back(place);
        }
        for (size_t index = 0; index < starts.size(); ++index) {
            uint64_t key = 0;
            for (size_t place : places) key += weights[place][byte_at(starts[index], place)];
            entries_[index] |= key << kRowBits;
        }
    }

    static unsigned char byte_at(const Start& start, size_t place) { return static_cast<unsigned char>(start[place]); }

    // A digit at a time, from the lowest.
    void sort_by_keys() {
        std::vector<Entry> sorted(entries_.size());
        for (int shift = 0; (key_count_ - 1) >> shift; shift += kDigitBits) {
            const auto digit_of = [&](Entry entry) { return entry >> (kRowBits + shift) & ((1 << kDigitBits) - 1); };
            std::array<uint32_t, 1 << kDigitBits> places{};
            for (Entry entry : entries_) ++places[digit_of(entry)];
            uint32_t next = 0;
            for (uint32_t& place : places) place = std::exchange(next, next + place);
            for (Entry entry : entries_) sorted[places[digit_of(entry)]++] = entry;
            entries_.swap(sorted);
        }
    }

    const TextColumn column_;
    std::vector<Entry> entries_;
    uint64_t key_count_ = 1;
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
