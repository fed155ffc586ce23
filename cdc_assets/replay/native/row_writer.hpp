// From columns to rows.
#pragma once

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
            if (py::len(arrays[index]) != count_) throw py::value_error("the columns differ in length");
            if (field.kind == Field::Kind::text) {
                texts_.emplace_back(field, TextColumn(arrays[index]));
            } else {
                const size_t bits = field.kind == Field::Kind::number ? 64 : field.kind == Field::Kind::byte ? 8 : 1;
                others_.emplace_back(field, FixedColumn(arrays[index], bits));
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
    struct Place {
        char *head = nullptr, *body = nullptr;
    };

    std::vector<Place> find_places(const Borrowed& order) {
        std::vector<size_t> sizes(count_);
        for (const auto& [field, column] : texts_) {
            if (column.is_all_null()) continue;
            for (size_t row = 0; row < count_; ++row) sizes[row] += column[row].size();
        }
        if (order.count<int64_t>() != count_) throw py::value_error("the order does not fit the rows");
        const auto row_at = [&](size_t index) { return static_cast<size_t>(order.item<int64_t>(index)); };
        size_t total = 0;
        for (size_t index = 0; index < count_; total += sizes.at(row_at(index++))) offsets_.push<int64_t>(total);
        offsets_.push<int64_t>(total);
        Place next{heads_.extend(count_ * head_.size), bodies_.extend(total)};
        std::vector<Place> places(count_);
        for (size_t index = 0; index < count_; ++index) {
            if (std::exchange(places[row_at(index)], next).head) throw py::value_error("a row is wanted twice");
            next = {next.head + head_.size, next.body + sizes[row_at(index)]};
        }
        return places;
    }

    void write_block(size_t start, size_t count, const Place* places) {
        block_.assign(count * head_.size, '\0');
        uint32_t given[kBlockRows] = {};
        char* bodies[kBlockRows];
        for (size_t index = 0; index < count; ++index) bodies[index] = places[index].body;
        for (const auto& [field, column] : texts_) {
            if (column.is_all_null()) continue;
            char* head = &block_[field.offset];
            for (size_t index = 0; index < count; ++index) {
                const Text text = column[start + index];
                store(head + index * head_.size, static_cast<uint32_t>(text.size()));
                given[index] |= column.is_given(start + index) * field.bit;
                bodies[index] = copy(bodies[index], text);
            }
        }
        for (const auto& [field, column] : others_) {
            for (size_t index = 0; index < count; ++index) {
                write_fixed(&block_[index * head_.size + field.offset], field, column, start + index);
                given[index] |= column.is_given(start + index) * field.bit;
            }
        }
        for (size_t index = 0; index < count; ++index) {
            store(&block_[index * head_.size], given[index]);
            std::memcpy(places[index].head, &block_[index * head_.size], head_.size);
        }
    }

    REPLAY_INLINE static void write_fixed(char* at, Field field, const FixedColumn& column, size_t row) {
        if (field.kind == Field::Kind::number) return store(at, column.item<int64_t>(row));
        *at = field.kind == Field::Kind::flag ? column.flag(row) : column.item<char>(row);
    }

    Head head_;
    size_t count_;
    std::vector<std::pair<Field, TextColumn>> texts_;
    std::vector<std::pair<Field, FixedColumn>> others_;
    Buffer heads_, bodies_, offsets_;
    std::string block_;
};

inline py::tuple as_rows(const py::list& arrays, const std::vector<std::string>& letters, py::handle order) {
    return RowWriter(arrays, letters).write(order);
}

}  // namespace replay
