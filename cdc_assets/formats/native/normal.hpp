// Columns that grow a row at a time, and are then handed over as what `arrays.from_buffers` takes.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <optional>

#include "text.hpp"

namespace py = pybind11;

inline py::bytes drained(Buffer& buffer) {
    py::bytes bytes{Text(buffer)};
    buffer.clear();
    return bytes;
}

template <typename Number>
class Numbers {
  public:
    void add(std::optional<Number> number) {
        is_valid_.pack(number.has_value());
        numbers_.pack(number.value_or(0));
    }

    py::tuple drain() { return py::make_tuple(drained(is_valid_), drained(numbers_)); }

  private:
    Buffer is_valid_, numbers_;
};

using Integers = Numbers<std::int64_t>;
using Booleans = Numbers<bool>;

class Texts {
  public:
    void add(std::optional<Text> text) {
        is_valid_.pack(text.has_value());
        add_offset();
        if (text) data_ << *text;
    }

    void add_unless_empty(Text text) { add(text.empty() ? std::nullopt : std::optional(text)); }

    std::size_t size() const { return data_.size(); }

    py::tuple drain() {
        add_offset();
        return py::make_tuple(drained(is_valid_), drained(offsets_), drained(data_));
    }

  private:
    void add_offset() { offsets_.pack(static_cast<std::int32_t>(data_.size())); }

    Buffer is_valid_, offsets_, data_;
};

// Those of `normal.EVENTS` that a sound event which keeps its key has.
struct EventColumns {
    Integers record_id, committed_at, content, shape_id;
    Texts table_name, operation, position, key, transaction_id, framing, previous_commit, image;
    Booleans commits_later;

    py::dict drain() {
        using namespace py::literals;
        return py::dict(
            "record_id"_a = record_id.drain(), "committed_at"_a = committed_at.drain(), "content"_a = content.drain(),
            "shape_id"_a = shape_id.drain(), "table_name"_a = table_name.drain(), "operation"_a = operation.drain(),
            "position"_a = position.drain(), "key"_a = key.drain(), "transaction_id"_a = transaction_id.drain(),
            "framing"_a = framing.drain(), "previous_commit"_a = previous_commit.drain(), "image"_a = image.drain(),
            "commits_later"_a = commits_later.drain());
    }
};

// Those of `normal.MARKS` that a marker has.
struct MarkColumns {
    Integers record_id, digest, committed_at, event_count, series_number;
    Texts kind, transaction_id, position, fallback_position, series, table_name;
    Booleans is_record, needs_begin;

    py::dict drain() {
        using namespace py::literals;
        return py::dict("record_id"_a = record_id.drain(), "digest"_a = digest.drain(),
                        "committed_at"_a = committed_at.drain(), "event_count"_a = event_count.drain(),
                        "kind"_a = kind.drain(), "transaction_id"_a = transaction_id.drain(),
                        "position"_a = position.drain(), "table_name"_a = table_name.drain(),
                        "fallback_position"_a = fallback_position.drain(), "series"_a = series.drain(),
                        "series_number"_a = series_number.drain(), "is_record"_a = is_record.drain(),
                        "needs_begin"_a = needs_begin.drain());
    }
};
