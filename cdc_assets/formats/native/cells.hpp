// From one column's JSON values to cells and key parts. Python reads each value that is not in its usual form.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>

#include "canonical.hpp"
#include "forms.hpp"

namespace py = pybind11;

// As `types.usual_forms.Form` numbers them.
enum class Form { None, Plain, Integer, Boolean, Double, Decimal, Base64Decimal, Days, Millis, Micros, UtcMoment };

// Made from a `native_plans.NativeColumn`.
class Column {
  public:
    explicit Column(py::handle column)
        : member(column.attr("member").cast<std::optional<std::size_t>>()),
          is_untyped(column.attr("is_untyped").cast<bool>()),
          cell_(column.attr("cell")),
          key_part_(column.attr("key_part")) {
        const py::object usual = column.attr("usual");
        form_ = static_cast<Form>(usual.attr("form").cast<int>());
        std::tie(least_, greatest_) = usual.attr("bounds").cast<std::pair<std::int64_t, std::int64_t>>();
        std::tie(whole_digits_, scale_) = usual.attr("digits").cast<std::pair<std::size_t, std::size_t>>();
    }

    std::optional<std::size_t> member;  // its place in the image, if it has one
    bool is_untyped;

    // Each takes a canonical value that is neither null nor unavailable, and gives false for a misfit.
    bool append_cell(const json::Value& value, Buffer& out) const {
        if (is_own_cell(value)) {
            out << value.text;
        } else if (!append_usual(value, out)) {
            const py::object text = cell_(py::bytes(value.text));
            if (text.is_none()) return false;
            json::append_quoted(text.cast<Text>(), out);
        }
        return true;
    }

    bool append_key_part(const json::Value& value, Buffer& out) const {
        if (is_fitting_integer(value)) {
            out << value.text;
        } else if (form_ == Form::Plain && value.kind == json::Kind::String) {
            json::append_unquoted(value.text, out);
        } else {
            const py::object text = key_part_(py::bytes(value.text));
            if (text.is_none()) return false;
            out << text.cast<Text>();
        }
        return true;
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
    static constexpr std::int64_t kAboveShort = 1'000'000'000'000'000'000;

    bool is_own_cell(const json::Value& value) const {
        if (value.kind == json::Kind::Boolean) return form_ == Form::Plain || form_ == Form::Boolean;
        if (value.kind != json::Kind::String) return is_fitting_integer(value);
        return form_ == Form::Plain ||
               (form_ == Form::Decimal && forms::is_decimal(value.plain(), whole_digits_, scale_));
    }

    bool is_fitting_integer(const json::Value& value) const {
        if (!value.is_short_integer() || (form_ != Form::Plain && form_ != Form::Integer)) return false;
        if (least_ <= -kAboveShort && greatest_ >= kAboveShort) return true;
        const std::int64_t number = *forms::integer(value);
        return number >= least_ && number <= greatest_;
    }

    bool append_usual(const json::Value& value, Buffer& out) const {
        switch (form_) {
            case Form::Double:
                if (value.kind != json::Kind::Fraction || !forms::is_shortest_double(value.text)) return false;
                [[fallthrough]];
            case Form::Plain:
                json::append_quoted(value.text, out);
                return true;
            case Form::Base64Decimal:
                return forms::append_base64_decimal(value.plain(), whole_digits_, scale_, out);
            case Form::Days:
                return forms::append_date(json::natural(value.text), out);
            case Form::Millis:
                return forms::append_timestamp(json::natural(value.text), 1000, out);
            case Form::Micros:
                return forms::append_timestamp(json::natural(value.text), forms::kMicrosPerSecond, out);
            case Form::UtcMoment:
                return forms::append_utc_moment(value.plain(), out);
            default:
                return false;
        }
    }

    py::object cell_, key_part_;
    Form form_;
    std::int64_t least_, greatest_;
    std::size_t whole_digits_, scale_;
    unsigned sampled_kinds_ = 0;
    std::string samples_;
};
