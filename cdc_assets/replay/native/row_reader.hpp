// From rows to columns.
#pragma once

#include <deque>

#include "row_form.hpp"

namespace replay {

class RowReader {
  public:
    RowReader(Text heads, Text bodies, const std::vector<std::string>& letters)
        : head_(letters), heads_(heads), bodies_(bodies), count_(heads.size() / head_.size), columns_(letters.size()) {}

    py::list read() {
        {
            Unlocked unlocked;
            for (size_t start = 0; start < count_; start += kBlockRows) read_heads(start, end_of_block(start));
            make_room();
            read_bodies();
        }
        py::list arrays;
        for (size_t index = 0; index < columns_.size(); ++index) {
            Parts& column = columns_[index];
            const Field::Kind kind = head_.fields[index].kind;
            arrays.append(kind == Field::Kind::text   ? built(column.validity, column.values, column.data)
                          : kind == Field::Kind::flag ? built(column.validity, column.flags)
                                                      : built(column.validity, column.values));
        }
        return arrays;
    }

  private:
    struct Parts {
        Bits validity, flags;
        Buffer values, data;  // the values of a text are its offsets
        uint64_t size = 0;
    };

    size_t end_of_block(size_t start) const { return std::min(start + kBlockRows, count_); }

    // Reads one field of any row. It holds copies, which stay in registers while a loop writes bytes.
    template <typename Item>
    auto field_at(size_t offset) const {
        return [heads = heads_.data(), size = head_.size, offset](size_t row) {
            return load<Item>(heads + row * size + offset);
        };
    }

    template <typename Item, typename Read>
    void append(Buffer& values, size_t start, size_t end, Read read) const {
        if (start == 0) values.reserve((count_ + 1) * sizeof(Item));
        char* next = values.extend((end - start) * sizeof(Item));
        for (size_t row = start; row < end; ++row, next += sizeof(Item)) store<Item>(next, read(row));
    }

    void read_heads(size_t start, size_t end) {
        const auto given = field_at<uint32_t>(0);
        uint32_t all_given = UINT32_MAX, any_given = 0;
        for (size_t row = start; row < end; ++row) all_given &= given(row), any_given |= given(row);
        for (size_t index = 0; index < columns_.size(); ++index) {
            const Field field = head_.fields[index];
            Parts& column = columns_[index];
            if (all_given & field.bit || !(any_given & field.bit)) {
                column.validity.add_each(start, end, [bit = (all_given & field.bit) != 0](size_t) { return bit; });
            } else {
                column.validity.add_each(start, end, [&](size_t row) { return (given(row) & field.bit) != 0; });
            }
            const auto byte = field_at<char>(field.offset);
            const auto length = field_at<uint32_t>(field.offset);
            uint64_t size = column.size;
            switch (field.kind) {
                case Field::Kind::text:
                    append<uint32_t>(column.values, start, end, [&](size_t row) {
                        return static_cast<uint32_t>(std::exchange(size, size + length(row)));
                    });
                    break;
                case Field::Kind::number:
                    append<int64_t>(column.values, start, end, field_at<int64_t>(field.offset));
                    break;
                case Field::Kind::byte:
                    append<char>(column.values, start, end, byte);
                    break;
                case Field::Kind::flag:
                    column.flags.add_each(start, end, [&](size_t row) { return byte(row) != 0; });
            }
            column.size = size;
        }
    }

    void make_room() {
        uint64_t total = 0;
        for (Parts& column : columns_) total += column.size;
        if (total != bodies_.size()) throw std::length_error("the heads do not fit the bodies");
        for (size_t index = 0; index < columns_.size(); ++index) {
            Parts& column = columns_[index];
            if (head_.fields[index].kind != Field::Kind::text) continue;
            if (column.size > INT32_MAX) throw std::overflow_error("the values do not fit in one array");
            column.values.push(static_cast<uint32_t>(column.size));
            if (column.size) filled_.push_back({head_.fields[index].offset, column.data.extend(column.size)});
        }
    }

    void read_bodies() {
        const char* next = bodies_.data();
        for (size_t row = 0; row < count_; ++row) {
            const char* head = heads_.data() + row * head_.size;
            for (auto& [offset, free] : filled_) {
                const Text text(next, load<uint32_t>(head + offset));
                free = copy(free, text);
                next += text.size();
            }
        }
    }

    Head head_;
    Text heads_, bodies_;
    size_t count_;
    std::deque<Parts> columns_;
    std::vector<std::pair<size_t, char*>> filled_;  // each text's offset in the head, and where its next value goes
};

inline py::list as_columns(py::handle heads, py::handle bodies, const std::vector<std::string>& letters) {
    const Borrowed head_bytes(heads), body_bytes(bodies);
    return RowReader(head_bytes.text(), body_bytes.text(), letters).read();
}

}  // namespace replay
