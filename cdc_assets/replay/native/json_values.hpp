// A value of a JSON text, and how one that holds no others is read.
#pragma once

#include "json_strings.hpp"

namespace replay {

enum class Kind : uint8_t { null, boolean, integer, fraction, string, array, object };

// All that a value holds follows it in its document's list, so a loop over it gives its members or elements.
struct Value {
    Text name;  // as spelled, without quotes
    Text json;
    uint32_t span;  // how many values it is, with all that it holds
    Kind kind;
    bool has_escape = false, name_has_escape = false;
    // It stands at this address for every text of one outline, with the same members or, as a scalar, the same JSON.
    bool is_outlined = false;

    struct Iterator {
        const Value* at;
        const Value& operator*() const { return *at; }
        void operator++() { at += at->span; }
        bool operator!=(Iterator other) const { return at != other.at; }
    };
    Iterator begin() const { return {this + 1}; }
    Iterator end() const { return {this + span}; }

    bool is_container() const { return kind >= Kind::array; }
    bool is_number() const { return kind == Kind::integer || kind == Kind::fraction; }

    // What stands between the quotes of a string.
    Text content() const { return {json.data() + 1, json.size() - 2}; }

    // The plain text of a scalar, as docs/types.md defines it.
    REPLAY_INLINE Text plain_text(std::string& scratch) const {
        if (kind != Kind::string) return same(json, "-0") ? "0"sv : json;
        return has_escape ? unescaped(content(), scratch) : content();
    }

    Text plain_name(std::string& scratch) const { return name_has_escape ? unescaped(name, scratch) : name; }
};

inline bool is_null(const Value* value) { return !value || value->kind == Kind::null; }

inline bool has_kind(const Value* value, Kind kind) { return value && value->kind == kind; }

// Each function returns the end of what it read, or null to refuse the text.
namespace scalars {

constexpr size_t kLongestNumber = 400;

REPLAY_INLINE const char* digits(const char* at, const char* end) {
    const char* after = end_of_digits(at, end);
    return after == at ? nullptr : after;
}

REPLAY_INLINE const char* number(const char* at, const char* end, Kind& kind) {
    const char* start = at;
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : digits(at, end);
    const char* whole_end = at;
    if (at && at < end && *at == '.') at = digits(at + 1, end);
    if (at && at < end && (*at == 'e' || *at == 'E')) {
        at = digits(at + 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-')), end);
    }
    kind = at == whole_end ? Kind::integer : Kind::fraction;
    return at && static_cast<size_t>(at - start) <= kLongestNumber ? at : nullptr;
}

REPLAY_INLINE const char* word(const char* at, const char* end, Text expected) {
    Text rest = between(at, end);
    return skip(rest, expected) ? rest.data() : nullptr;
}

}  // namespace scalars

// Returns its end, or null if no strict one starts here. `at` is before `end`.
REPLAY_INLINE const char* read_scalar(const char* at, const char* end, Value& value) {
    const char* after;
    value.has_escape = false;
    if (*at == '"') {
        value.kind = Kind::string;
        after = closing_quote(at + 1, end, value.has_escape);
        after = after ? after + 1 : nullptr;
    } else if (*at <= '9') {
        after = scalars::number(at, end, value.kind);
    } else {
        value.kind = *at == 'n' ? Kind::null : Kind::boolean;
        after = *at == 'f' ? scalars::word(at, end, "false") : scalars::word(at, end, *at == 'n' ? "null" : "true");
    }
    if (after) value.json = between(at, after);
    return after;
}

}  // namespace replay
