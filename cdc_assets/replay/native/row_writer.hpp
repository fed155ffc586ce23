// From columns to rows.
#pragma once

#include <deque>

#include "row_form.hpp"

namespace replay {

// Reads the frame in its own order, and writes each row to its place.
class RowWriter {
  public:
    RowWriter(const py::list& arrays, const std::vector<std::string>& letters) : head_(letters) {
        if (arrays.empty() || arrays.size() != letters.size()) throw py::value_error("the columns do not fit the head");
        count_ = py::len(arrays[0]);
        for (size_t index = 0; index < arrays.size(); ++index) {
            const Field field = head_.fields[index];
            const Array& array = arrays_.emplace_back(arrays[index]);
            if (array.size != count_) throw py::value_error("the columns differ in length");
            if (field.kind == Field::Kind::text) {
                texts_.emplace_back(field, TextColumn(array));
            } else {
                const size_t bits = field.kind == Field::Kind::number ? 64 : field.kind == Field::Kind::byte ? 8 : 1;
                others_.emplace_back(field, FixedColumn(array, bits));
            }
        }
    }

    py::tuple write(py::handle given_order) {
        const Borrowed order(given_order);
        {
            Unlocked unlocked;
            const std::vector<Place> places = find_places(order);
            for (size_t start = 0; start < count_; start += kBlockRows) {
                write_block(start, std::min(kBlockRows, count_ - start), &places[start]);
            }
        }
        return py::make_tuple(heads_.hand_over(), bodies_.hand_over(), offsets_.hand_over());
    }

  private:
    static constexpr size_t kMostPrefetched = 512;

    struct Place {
        char *head = nullptr, *body = nullptr;
        size_t body_size = 0;
    };

    std::vector<Place> find_places(const Borrowed& order) {
        std::vector<size_t> sizes(count_);
        for (const auto& [field, shared] : texts_) {
            const TextColumn column = shared;
            if (column.is_all_null()) continue;
            for (size_t row = 0; row < column.size(); ++row) sizes[row] += column[row].size();
        }
        if (order.count<int64_t>() != count_) throw py::value_error("the order does not fit the rows");
        const auto row_at = [&](size_t index) { return static_cast<size_t>(order.item<int64_t>(index)); };
        size_t total = 0;
        for (size_t index = 0; index < count_; total += sizes.at(row_at(index++))) offsets_.push<int64_t>(total);
        offsets_.push<int64_t>(total);
        Place next{heads_.extend(count_ * head_.size), bodies_.extend(total)};
        std::vector<Place> places(count_);
        for (size_t index = 0; index < count_; ++index) {
            next.body_size = sizes[row_at(index)];
            if (std::exchange(places[row_at(index)], next).head) throw py::value_error("a row is wanted twice");
            next = {next.head + head_.size, next.body + next.body_size};
        }
        return places;
    }

    // Rows whose heads are put together in `block_`.
    struct Block {
        size_t start, count;
        uint32_t given[kBlockRows] = {};
        char* bodies[kBlockRows] = {};
    };

    void write_block(size_t start, size_t count, const Place* places) {
        block_.assign(count * head_.size, '\0');
        Block block{start, count};
        for (size_t index = 0; index < count; ++index) {
            block.bodies[index] = places[index].body;
            prefetch(places[index].head, head_.size);
            prefetch(places[index].body, std::min(places[index].body_size, kMostPrefetched));
        }
        for (const auto& [field, column] : texts_) {
            if (!column.is_all_null()) write_texts(block, field, column);
        }
        for (const auto& [field, column] : others_) write_fixed(block, field, column);
        for (size_t index = 0; index < count; ++index) {
            store(&block_[index * head_.size], block.given[index]);
            copy(places[index].head, {&block_[index * head_.size], head_.size});
        }
    }

    void write_texts(Block& block, Field field, const TextColumn column) {
        char** body = block.bodies;
        write_field(block, field, column, [&](size_t row) {
            const Text text = column[row];
            *body = copy(*body, text);
            ++body;
            return static_cast<uint32_t>(text.size());
        });
    }

    void write_fixed(Block& block, Field field, const FixedColumn column) {
        if (field.kind == Field::Kind::number) {
            write_field(block, field, column, [&](size_t row) { return column.item<int64_t>(row); });
        } else if (field.kind == Field::Kind::byte) {
            write_field(block, field, column, [&](size_t row) { return column.item<char>(row); });
        } else {
            write_field(block, field, column, [&](size_t row) { return static_cast<char>(column.flag(row)); });
        }
    }

    template <typename Read>
    REPLAY_INLINE void write_field(Block& block, Field field, const Column column, Read read) {
        const size_t start = block.start, count = block.count, head_size = head_.size;
        char* const first = &block_[field.offset];
        for (size_t index = 0; index < count; ++index) store(first + index * head_size, read(start + index));
        for (size_t index = 0; index < count; ++index) block.given[index] |= column.is_given(start + index) * field.bit;
    }

    Head head_;
    size_t count_;
    std::deque<Array> arrays_;
    std::vector<std::pair<Field, TextColumn>> texts_;
    std::vector<std::pair<Field, FixedColumn>> others_;
    Buffer heads_, bodies_, offsets_;
    std::string block_;
};

inline py::tuple as_rows(const py::list& arrays, const std::vector<std::string>& letters, py::handle order) {
    return RowWriter(arrays, letters).write(order);
}

}  // namespace replay
