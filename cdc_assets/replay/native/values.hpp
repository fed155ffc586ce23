// Reads the values that plainly fit their column. Whether any other does is for the casts in Python to say.
#pragma once

#include <cfloat>
#include <cmath>

#include "json.hpp"
#include "moments.hpp"
#include "numerals.hpp"
#include "python.hpp"

namespace replay {

// `reading/values/plain_forms.py` says what each means.
enum class Form {
    other,
    text,
    boolean,
    integer,
    count,
    floating,
    single,
    numeric,
    decimal,
    unscaled,
    base64,
    date,
    clock,
    timestamp,
    zoned,
};

// A value that was read. Its form decides which member holds it.
struct Cell {
    int64_t integer = 0;
    double floating = 0;
    Wide decimal;
    Text text;
};

class ValueReader {
  public:
    // From a `PlainForm`.
    explicit ValueReader(py::handle plain)
        : form_(form_named(plain.attr("name").cast<std::string>())),
          least_(plain.attr("least").cast<int64_t>()),
          greatest_(plain.attr("greatest").cast<int64_t>()),
          factor_(plain.attr("factor").cast<int64_t>()),
          precision_(plain.attr("precision").cast<size_t>()),
          scale_(plain.attr("scale").cast<size_t>()),
          limit_(Wide::power_of_ten(precision_)) {
        if ((form_ != Form::integer && form_ != Form::count) || least_ > 0) return;
        for (int64_t rest = greatest_; rest >= 10; rest /= 10) ++safe_digits_;
    }

    Form form() const { return form_; }

    // What `read` returns. Most numbers need not be worked out for that, since their length shows it.
    REPLAY_INLINE bool fits(const Value& value, Cell& cell) {
        if (form_ == Form::decimal && !value.is_container()) {
            const auto number = FixedPoint::in(value.plain_text(unescaped_));
            return number && number->fits(precision_, scale_);
        }
        const bool is_short = value.kind == Kind::integer && value.json.size() <= safe_digits_ && value.json[0] != '-';
        return is_short || (value.kind == Kind::boolean && form_ == Form::boolean) || read(value, cell);
    }

    // The value is not null. The cell's text holds until the next call.
    bool read(const Value& value, Cell& cell) {
        if (value.is_container()) return false;
        const Text text = value.plain_text(unescaped_);
        const bool is_string = value.kind == Kind::string;
        switch (form_) {
            case Form::other:
                return false;
            case Form::text:
                cell.text = text;
                return true;
            case Form::boolean:
                cell.integer = same(text, "true") || same(text, "t") || same(text, "1");
                return cell.integer || same(text, "false") || same(text, "f") || same(text, "0");
            case Form::integer:
                return read_integer(text, cell);
            case Form::count:
                return !is_string && read_integer(text, cell);
            case Form::floating:
                return set(cell.floating, double_in(text));
            case Form::single:
                return set(cell.floating, double_in(text)) && std::fabs(cell.floating) <= FLT_MAX;
            case Form::numeric:
                return read_numeric(text, cell);
            case Form::decimal:
                return read_decimal(text, cell);
            case Form::unscaled:
                return is_string && decode_base64(text, bytes_) && set(cell.decimal, wide_in(bytes_, limit_));
            case Form::base64:
                return is_string && read_base64(text, cell);
            case Form::date:
                return read_moment(take_date, text, cell);
            case Form::clock:
                return read_moment(take_clock, text, cell);
            case Form::timestamp:
                return read_moment(take_timestamp, text, cell);
            case Form::zoned:
                return read_moment(take_zoned_timestamp, text, cell);
        }
        return false;
    }

  private:
    static Form form_named(Text name) {
        constexpr Text kNames[] = {"other",    "text",   "boolean", "integer",   "count",
                                   "floating", "single", "numeric", "decimal",   "unscaled",
                                   "base64",   "date",   "clock",   "timestamp", "zoned"};
        const Text* found = std::find(std::begin(kNames), std::end(kNames), name);
        if (found == std::end(kNames)) throw py::value_error("unknown form");
        return static_cast<Form>(found - kNames);
    }

    template <typename Item>
    static bool set(Item& member, std::optional<Item> item) {
        if (item) member = *item;
        return item.has_value();
    }

    REPLAY_INLINE bool read_integer(Text text, Cell& cell) const {
        const auto number = integer_in(text);
        if (!number || *number < least_ || *number > greatest_) return false;
        cell.integer = *number * factor_;
        return true;
    }

    static bool read_numeric(Text text, Cell& cell) {
        const auto number = FixedPoint::in(text);
        cell.text = text;
        return number && !number->is_negative_zero();
    }

    bool read_decimal(Text text, Cell& cell) const {
        const auto number = FixedPoint::in(text);
        return number && set(cell.decimal, number->unscaled(precision_, scale_));
    }

    bool read_base64(Text text, Cell& cell) {
        if (!decode_base64(text, bytes_)) return false;
        cell.text = bytes_;
        return true;
    }

    static bool read_moment(std::optional<int64_t> (*take)(Text&), Text text, Cell& cell) {
        return set(cell.integer, take(text)) && text.empty();
    }

    Form form_;
    int64_t least_, greatest_, factor_;
    size_t precision_, scale_;
    Wide limit_;
    size_t safe_digits_ = 0;  // every natural number of so many fits
    std::string unescaped_, bytes_;
};

}  // namespace replay
