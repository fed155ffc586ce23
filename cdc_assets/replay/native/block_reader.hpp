// From blocks to columns.
#pragma once

#include <deque>

#include "blocks.hpp"

namespace replay {

// Packed numbers, in their place in a block.
class PackedNumbers {
  public:
    PackedNumbers(Packing packing, const char* start) : packing_(packing), mask_(packing.mask()), start_(start) {}

    bool are_all_alike() const { return !packing_.width; }

    REPLAY_INLINE uint64_t operator[](size_t row) const {
        return packing_.least + (eight_bytes(start_ + row * packing_.width) & mask_);
    }

  private:
    Packing packing_;
    uint64_t mask_;
    const char* start_;
};

// What is still unread of one block.
class Block {
  public:
    explicit Block(Text bytes) : rest_(bytes), count_(eight_bytes(take(kWord).data())) {
        if (!count_ || count_ > INT32_MAX) throw std::length_error("a block does not fit its columns");
    }

    size_t count() const { return count_; }

    Text take(size_t size) {
        if (rest_.size() < kWord || size > rest_.size() - kWord)
            throw std::length_error("a block does not fit its columns");
        const Text taken(rest_.data(), size);
        rest_.remove_prefix(size);
        return taken;
    }

    PackedNumbers take_numbers() {
        const char* head = take(Packing::kSize).data();
        const Packing packing{eight_bytes(head), static_cast<unsigned char>(head[kWord])};
        if (packing.width > kWord) throw std::length_error("a block does not fit its columns");
        return {packing, take(count_ * packing.width).data()};
    }

  private:
    Text rest_;
    size_t count_;
};

// Reads a column of all blocks at a time.
class BlockReader {
  public:
    BlockReader(Text bytes, const Borrowed& offsets) {
        for (size_t index = 1; index < offsets.count<int64_t>(); ++index) {
            const auto start = offsets.item<uint64_t>(index - 1), end = offsets.item<uint64_t>(index);
            count_ += blocks_.emplace_back(bytes.substr(start, end - start)).count();
        }
    }

    py::list read(const std::vector<ColumnKind>& kinds) {
        std::deque<Parts> columns(kinds.size());
        {
            Unlocked unlocked;
            for (size_t index = 0; index < kinds.size(); ++index) read_column(kinds[index], columns[index]);
        }
        py::list arrays;
        for (size_t index = 0; index < kinds.size(); ++index) {
            Parts& column = columns[index];
            arrays.append(kinds[index] == ColumnKind::text   ? built(column.validity, column.values, column.data)
                          : kinds[index] == ColumnKind::flag ? built(column.validity, column.flags)
                                                             : built(column.validity, column.values));
        }
        return arrays;
    }

  private:
    struct Parts {
        Bits validity, flags;
        Buffer values, data;  // the values of a text are its offsets
    };

    void read_column(ColumnKind kind, Parts& column) {
        switch (kind) {
            case ColumnKind::text:
                return read_texts(column);
            case ColumnKind::flag:
                return read_flags(column);
            case ColumnKind::byte:
                return read_items<uint8_t>(column);
            case ColumnKind::number:
                return read_items<uint64_t>(column);
        }
    }

    static void add_bits(Bits& bits, const PackedNumbers numbers, size_t count) {
        if (numbers.are_all_alike()) return bits.add_many(numbers[0] != 0, count);
        bits.add_each(count, [numbers](size_t row) { return numbers[row] != 0; });
    }

    void read_flags(Parts& column) {
        for (Block& block : blocks_) {
            add_bits(column.validity, block.take_numbers(), block.count());
            add_bits(column.flags, block.take_numbers(), block.count());
        }
    }

    template <typename Item>
    void read_items(Parts& column) {
        char* next = column.values.extend(count_ * sizeof(Item));
        for (Block& block : blocks_) {
            const size_t count = block.count();
            add_bits(column.validity, block.take_numbers(), count);
            const PackedNumbers numbers = block.take_numbers();
            for (size_t row = 0; row < count; ++row, next += sizeof(Item)) store(next, static_cast<Item>(numbers[row]));
        }
    }

    void read_texts(Parts& column) {
        char* next = column.values.extend((count_ + 1) * sizeof(uint32_t));
        store<uint32_t>(next, 0);
        std::vector<Text> runs;
        uint64_t size = 0;
        for (Block& block : blocks_) {
            const uint64_t count = block.count(), size_before = size;
            const PackedNumbers codes = block.take_numbers();
            add_bits(column.validity, codes, count);
            for (size_t row = 0; row < count; ++row) {
                const auto code = static_cast<uint32_t>(codes[row]);
                store(next += sizeof(uint32_t), static_cast<uint32_t>(size += code - (code != 0)));
            }
            runs.push_back(block.take(size - size_before));
        }
        if (size > INT32_MAX) throw std::overflow_error("the values do not fit in one array");
        column.data.reserve(size);
        for (Text run : runs) column.data.append(run);
    }

    std::vector<Block> blocks_;
    size_t count_ = 0;
};

inline py::list as_columns(py::handle blocks, py::handle offsets, const std::vector<size_t>& kinds) {
    const Borrowed bytes(blocks);
    return BlockReader(bytes.text(), Borrowed(offsets)).read(column_kinds(kinds));
}

}  // namespace replay
