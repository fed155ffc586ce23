// From one column's JSON values to cells and key parts. Python reads each value that is not its own cell.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>

#include "canonical.hpp"

namespace py = pybind11;

// Made from a `native_plans.NativeColumn`.
class Column {
  public:
    explicit Column(py::handle column)
        : member(column.attr("member").cast<std::optional<std::size_t>>()),
          is_untyped(column.attr("is_untyped").cast<bool>()),
          cell_(column.attr("cell")),
          key_part_(column.attr("key_part")) {
        const py::object verbatim = column.attr("verbatim");
        takes_any_ = verbatim.attr("anything").cast<bool>();
        takes_booleans_ = verbatim.attr("booleans").cast<bool>();
        std::tie(least_, greatest_) = verbatim.attr("integers").cast<std::pair<std::int64_t, std::int64_t>>();
        std::tie(whole_digits_, scale_) = verbatim.attr("decimals").cast<std::pair<std::size_t, std::size_t>>();
    }

    std::optional<std::size_t> member;  // its place in the image, if it has one
    bool is_untyped;

    // Each takes a canonical value that is neither null nor unavailable, and gives false for a misfit.
    bool append_cell(const json::Value& value, Buffer& out) const {
        if (is_own_cell(value)) return out << value.text, true;
        if (takes_any_) return json::append_quoted(value.text, out), true;
        const py::object text = cell_(py::bytes(value.text));
        return !text.is_none() && (json::append_quoted(text.cast<Text>(), out), true);
    }

    bool append_key_part(const json::Value& value, Buffer& out) const {
        if (is_fitting_integer(value)) return out << value.text, true;
        if (takes_any_ && value.kind == json::Kind::String) return json::append_unquoted(value.text, out), true;
        const py::object text = key_part_(py::bytes(value.text));
        return !text.is_none() && (out << text.cast<Text>(), true);
    }

    // Keeps enough of an untyped column's values to show which types it needs.
    void sample(const json::Value& value) {
        const bool is_number = value.kind == json::Kind::Integer || value.kind == json::Kind::Fraction;
        const bool may_exceed_a_double =
            is_number && (value.text.size() > 15 || value.text.find_first_of("eE") != Text::npos);
        const unsigned kind = 1u << static_cast<unsigned>(value.kind);
        if (!may_exceed_a_double) {
            if (sampled_kinds_ & kind) return;
            sampled_kinds_ |= kind;
        }
        (samples_ += samples_.empty() ? '[' : ',') += value.text;
    }

    // The new samples as a JSON array, or nothing.
    std::string drain_samples() { return samples_.empty() ? "" : std::exchange(samples_, "") + ']'; }

  private:
    bool is_own_cell(const json::Value& value) const {
        if (value.kind == json::Kind::String) return takes_any_ || is_fitting_decimal(value.text);
        return value.kind == json::Kind::Boolean ? takes_booleans_ : is_fitting_integer(value);
    }

    bool is_fitting_integer(const json::Value& value) const {
        if (value.kind != json::Kind::Integer) return false;
        const bool is_negative = value.text[0] == '-';
        const auto size = json::natural(value.text.substr(is_negative));
        if (!size) return false;
        const std::int64_t number = is_negative ? -*size : *size;
        return number >= least_ && number <= greatest_;
    }

    bool is_fitting_decimal(Text quoted) const {
        if (scale_ == 0 || quoted.size() < scale_ + 4) return false;
        const std::size_t start = quoted[1] == '-' ? 2 : 1, point = quoted.size() - 2 - scale_;
        const Text whole = quoted.substr(start, point - start), fraction = quoted.substr(point + 1, scale_);
        if (quoted[point] != '.' || whole.empty() || whole.size() > whole_digits_) return false;
        if (whole[0] == '0' && (whole.size() > 1 || start == 2)) return false;
        return std::all_of(whole.begin(), whole.end(), json::is_digit) &&
               std::all_of(fraction.begin(), fraction.end(), json::is_digit);
    }

    py::object cell_, key_part_;
    bool takes_any_, takes_booleans_;
    std::int64_t least_, greatest_;
    std::size_t whole_digits_, scale_;
    unsigned sampled_kinds_ = 0;
    std::string samples_;
};
