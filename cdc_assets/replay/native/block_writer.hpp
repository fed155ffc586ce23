// From columns to blocks.
#pragma once

#include <deque>

#include "blocks.hpp"

namespace replay {

// Reads each column in its own order, which is much quicker than fetching scattered rows: once to measure the blocks,
// and once to fill them.
class BlockWriter {
  public:
    BlockWriter(const py::list& arrays, std::vector<ColumnKind> kinds, const Borrowed& block_of_row)
        : kinds_(std::move(kinds)), block_of_(block_of_row.count<int64_t>()) {
        if (arrays.size() != kinds_.size()) throw py::value_error("the columns do not fit the kinds");
        for (py::handle array : arrays) {
            if (arrays_.emplace_back(array).size != block_of_.size()) {
                throw py::value_error("the columns differ in length");
            }
        }
        for (size_t row = 0; row < block_of_.size(); ++row) {
            const auto block = block_of_row.item<uint64_t>(row);
            if (block >= std::min<uint64_t>(block_of_.size(), UINT32_MAX)) throw py::value_error("a block is empty");
            if (block >= counts_.size()) counts_.resize(block + 1);
            ++counts_[block_of_[row] = static_cast<uint32_t>(block)];
        }
        if (std::count(counts_.begin(), counts_.end(), 0)) throw py::value_error("a block is empty");
    }

    py::tuple write() {
        Buffer blocks, offsets;
        {
            Unlocked unlocked;
            sizes_.assign(counts_.size(), 2 * kWord);
            each_part([&](auto read, bool is_constant) { measure_numbers(read, is_constant); },
                      [](const TextColumn&) {});
            size_t total = 0;
            offsets.push<int64_t>(0);
            for (size_t size : sizes_) offsets.push<int64_t>(total += size);
            char* start = blocks.extend(total);
            for (size_t block = 0; block < counts_.size(); start += sizes_[block++]) {
                store_word(start, counts_[block]);
                free_.push_back(start + kWord);
            }
            each_part([&](auto read, bool) { write_numbers(read); },
                      [&](const TextColumn& column) { write_texts(column); });
            for (char* spare : free_) store_word(spare, 0);
        }
        return py::make_tuple(blocks.hand_over(), offsets.hand_over());
    }

  private:
    static constexpr size_t kPrefetchedBytes = 256;

    // Of the numbers of one block.
    struct Tally {
        int64_t least = INT64_MAX, greatest = INT64_MIN;
        uint64_t text_size = 0;
    };

    struct TextCodes {
        TextColumn column;
        REPLAY_INLINE int64_t operator()(size_t row) const { return (column[row].size() + 1) * column.is_given(row); }
    };

    // `on_numbers` gets a function from a row to its number, and whether that is known to be the same for all.
    template <typename OnNumbers, typename OnTexts>
    void each_part(OnNumbers on_numbers, OnTexts on_texts) const {
        for (size_t index = 0; index < kinds_.size(); ++index) {
            const ColumnKind kind = kinds_[index];
            if (kind == ColumnKind::text) {
                const TextColumn column(arrays_[index]);
                on_numbers(TextCodes{column}, column.is_all_null());
                if (column.has_bytes()) on_texts(column);
                continue;
            }
            const FixedColumn column(arrays_[index], kind == ColumnKind::flag ? 1 : kind == ColumnKind::byte ? 8 : 64);
            on_numbers([column](size_t row) -> int64_t { return column.is_given(row); }, !column.has_nulls());
            const auto values = [&](auto read) {
                on_numbers(
                    [column, read](size_t row) -> int64_t { return column.is_given(row) ? read(column, row) : 0; },
                    false);
            };
            if (kind == ColumnKind::flag) {
                values([](const FixedColumn& each, size_t row) { return each.flag(row); });
            } else if (kind == ColumnKind::byte) {
                values([](const FixedColumn& each, size_t row) { return each.item<uint8_t>(row); });
            } else {
                values([](const FixedColumn& each, size_t row) { return each.item<int64_t>(row); });
            }
        }
    }

    template <typename Read>
    void measure_numbers(const Read read, bool is_constant) {
        constexpr bool kHasTexts = std::is_same_v<Read, TextCodes>;
        const size_t row_count = block_of_.size();
        const int64_t first = row_count ? read(0) : 0;
        size_t alike = is_constant ? row_count : 0;
        while (alike < row_count && read(alike) == first) ++alike;
        std::vector<Tally> tallies(counts_.size());
        if (alike == row_count) {
            for (size_t block = 0; block < counts_.size(); ++block) {
                tallies[block] = {first, first, kHasTexts ? counts_[block] * (first - (first != 0)) : 0};
            }
        } else {
            const uint32_t* block_of = block_of_.data();
            for (size_t row = 0; row < row_count; ++row) {
                const int64_t number = read(row);
                Tally& tally = tallies[block_of[row]];
                tally.least = std::min(tally.least, number), tally.greatest = std::max(tally.greatest, number);
                if (kHasTexts) tally.text_size += number - (number != 0);
            }
        }
        std::vector<Packing>& packings = packings_.emplace_back();
        for (size_t block = 0; block < counts_.size(); ++block) {
            const Packing packing =
                packings.emplace_back(Packing::between(tallies[block].least, tallies[block].greatest));
            sizes_[block] += Packing::kSize + counts_[block] * packing.width + tallies[block].text_size;
        }
    }

    template <typename Read>
    void write_numbers(const Read read) {
        const std::vector<Packing> packings = std::move(packings_.front());
        packings_.pop_front();
        char** const free = free_.data();
        for (size_t block = 0; block < counts_.size(); ++block) {
            store_word(free[block], packings[block].least);
            free[block][kWord] = static_cast<char>(packings[block].width);
            free[block] += Packing::kSize;
        }
        if (std::none_of(packings.begin(), packings.end(), [](Packing each) { return each.width; })) return;
        const uint32_t* block_of = block_of_.data();
        for (size_t row = 0, row_count = block_of_.size(); row < row_count; ++row) {
            const Packing packing = packings[block_of[row]];
            char* const at = std::exchange(free[block_of[row]], free[block_of[row]] + packing.width);
            store_word(at, static_cast<uint64_t>(read(row)) - packing.least);
        }
    }

    void write_texts(const TextColumn column) {
        char** const free = free_.data();
        const uint32_t* block_of = block_of_.data();
        for (size_t row = 0; row < column.size(); ++row) {
            if (!column.is_given(row)) continue;
            const Text text = column[row];
            char*& next = free[block_of[row]];
            next = copy(next, text);
            if (text.size() > 32) prefetch(next, kPrefetchedBytes);
        }
    }

    std::vector<ColumnKind> kinds_;
    std::deque<Array> arrays_;
    std::vector<uint32_t> block_of_;

    // For each block.
    std::vector<size_t> counts_, sizes_;
    std::vector<char*> free_;
    std::deque<std::vector<Packing>> packings_;  // of each run of numbers that is still to be written
};

inline py::tuple as_blocks(const py::list& arrays, const std::vector<size_t>& kinds, py::handle block_of_row) {
    return BlockWriter(arrays, column_kinds(kinds), Borrowed(block_of_row)).write();
}

}  // namespace replay
