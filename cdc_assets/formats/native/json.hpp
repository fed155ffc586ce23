// A strict scanner of JSON text. Each step gives false for what is malformed, and also for what is merely rare.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "strings.hpp"

namespace json {

enum class Kind : std::uint8_t { Absent, Null, Boolean, Integer, Fraction, String, Container };

struct Value {
    Kind kind = Kind::Absent;
    bool is_canonical = true;
    Text text;

    bool is_missing() const { return kind == Kind::Absent || kind == Kind::Null; }

    // Whether it is an integer of at most 18 characters, which 64 bits hold.
    bool is_short_integer() const { return kind == Kind::Integer && text.size() <= 18; }

    bool is_natural() const { return is_short_integer() && text[0] != '-'; }

    // What stands between a string's quotes, if it has no escape. Otherwise nothing.
    Text plain() const { return kind == Kind::String && is_canonical ? text.substr(1, text.size() - 2) : Text(); }
};

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

inline bool are_digits(Text text) {
    bool are_all = true;
    for (char byte : text) are_all &= is_digit(byte);
    return are_all;
}

// Whether the text is at most 18 digits, without a leading zero.
inline bool is_natural(Text text) {
    return !text.empty() && text.size() <= 18 && (text[0] != '0' || text.size() == 1) && are_digits(text);
}

inline std::optional<std::int64_t> natural(Text text) {
    if (!is_natural(text)) return std::nullopt;
    std::int64_t number = 0;
    for (char digit : text) number = number * 10 + (digit - '0');
    return number;
}

class Scanner {
  public:
    // `levels` is how deep the text may nest.
    Scanner(Text text, int levels) : at_(text.data()), end_(at_ + text.size()), levels_(levels) {}

    // The next byte that is not white space, or zero.
    HOT char peek() {
        for (; at_ < end_; ++at_) {
            if (*at_ > ' ' || (*at_ != ' ' && *at_ != '\t' && *at_ != '\r')) return *at_;
        }
        return 0;
    }

    bool has_ended() { return peek() == 0 && at_ == end_; }

    // Passes over `known`, if that comes next.
    bool skip(Text known) {
        peek();
        if (rest().substr(0, known.size()) != known) return false;
        at_ += known.size();
        return true;
    }

    bool null() { return peek() == 'n' && word("null"); }

    bool read(Value& value) {
        const char first = peek();
        const char* start = at_;
        value.is_canonical = true;
        const bool is_valid = first == '"' ? string(value) : is_digit(first) ? number(value) : other(value, first);
        value.text = Text(start, at_ - start);
        return is_valid;
    }

    bool ignore() {
        Value ignored;
        return read(ignored);
    }

    // `read_member` is given each name, and must pass over its value.
    template <typename ReadMember>
    bool object(ReadMember&& read_member) {
        return series('{', '}', [&] {
            Value name;
            if (peek() != '"') return false;
            const char* start = at_ + 1;
            if (!string(name) || !name.is_canonical) return false;
            const Text text(start, at_ - 1 - start);
            return take(':') && read_member(text);
        });
    }

    template <typename ReadItem>
    bool array(ReadItem&& read_item) {
        return series('[', ']', read_item);
    }

  private:
    static constexpr std::ptrdiff_t kLongestNumber = 1000;

    Text rest() const { return Text(at_, end_ - at_); }

    HOT bool take(char byte) { return peek() == byte && (++at_, true); }

    HOT bool adjoins(char byte) { return at_ < end_ && *at_ == byte && (++at_, true); }

    template <std::size_t Size>
    bool word(const char (&literal)[Size]) {
        return is(rest().substr(0, Size - 1), literal) && (at_ += Size - 1, true);
    }

    template <typename ReadItem>
    bool series(char opening, char closing, ReadItem&& read_item) {
        if (!take(opening) || --levels_ < 0) return false;
        if (!take(closing)) {
            do {
                if (!read_item()) return false;
            } while (take(','));
            if (!take(closing)) return false;
        }
        ++levels_;
        return true;
    }

    HOT bool string(Value& value) {
        value.kind = Kind::String;
        at_ = first_special(at_ + 1, end_);
        return adjoins('"') || rest_of_string(value);
    }

    bool rest_of_string(Value& value) {
        for (; at_ < end_; at_ = first_special(at_, end_)) {
            if (adjoins('"')) return true;
            const bool is_escape = *at_ == '\\';
            const std::size_t size = is_escape ? read_escape(rest()).size : utf8_size(rest());
            if (size == 0) return false;
            value.is_canonical &= !is_escape;
            at_ += size;
        }
        return false;
    }

    HOT bool digits() {
        const char *start = at_, *at = at_;
        while (at < end_ && is_digit(*at)) ++at;
        return (at_ = at) > start;
    }

    bool number(Value& value) {
        const char* start = at_;
        value.kind = Kind::Integer;
        if (!adjoins('0') && !digits()) return false;
        if (adjoins('.')) {
            value.kind = Kind::Fraction;
            if (!digits()) return false;
        }
        if (adjoins('e') || adjoins('E')) {
            value.kind = Kind::Fraction;
            if (!adjoins('+')) adjoins('-');
            if (!digits()) return false;
        }
        return at_ - start <= kLongestNumber;
    }

    bool other(Value& value, char first) {
        if (first == '-') {
            const char* start = at_++;
            if (!number(value)) return false;
            value.is_canonical = Text(start, at_ - start) != "-0";
            return true;
        }
        if (first == '{' || first == '[') {
            value.kind = Kind::Container;
            value.is_canonical = false;
            return first == '{' ? object([&](Text) { return ignore(); }) : array([&] { return ignore(); });
        }
        value.kind = first == 'n' ? Kind::Null : Kind::Boolean;
        return first == 'n' ? word("null") : first == 't' ? word("true") : word("false");
    }

    const char* at_;
    const char* end_;
    int levels_;
};

}  // namespace json
