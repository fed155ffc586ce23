// Checks that a text is one strict JSON object, and lists its values in the order in which they start.
#pragma once

#include <vector>

#include "json_strings.hpp"

namespace replay {

enum class Kind : uint8_t { null, boolean, integer, fraction, string, array, object };

// All that a value holds follows it in its document's list, so a loop over it gives its members or elements.
struct Value {
    Text name;  // as spelled, without quotes
    Text json;
    uint32_t span;  // how many values it is, with all that it holds
    Kind kind;
    bool has_escape, name_has_escape;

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

class Document {
  public:
    // These bound the stack and the list. A text that is refused may still be valid.
    static constexpr int kDeepest = 100;
    static constexpr size_t kMostValues = 1 << 19, kLongestNumber = 400;

    explicit Document(int nesting = kDeepest) : nesting_(std::min(nesting, kDeepest)) {}

    // Null if the text is refused. The result holds until the next call.
    const Value* parse(Text text) {
        const char *at = text.data(), *end = at + text.size();
        count_ = 0;
        if (at == end || *at != '{' || !has_room()) return nullptr;
        list_next();
        at = container<'}'>(at, end, 1);
        return at && skip_space(at, end) == end ? values_.data() : nullptr;
    }

    // Like `parse`, for an object whose first members are known to be valid. `rest` follows the comma after them.
    const Value* parse_rest(Text rest) {
        const char *at = rest.data(), *end = at + rest.size();
        count_ = 0;
        if (!has_room()) return nullptr;
        list_next();
        at = entries<'}'>(at, end, 1);
        values_[0] = {{}, rest, static_cast<uint32_t>(count_), Kind::object, false, false};
        return at && skip_space(at, end) == end ? values_.data() : nullptr;
    }

  private:
    // Each step returns the end of what it read, or null to refuse the text.

    REPLAY_INLINE static const char* skip_space(const char* at, const char* end) {
        while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) ++at;
        return at;
    }

    REPLAY_INLINE static const char* digits(const char* at, const char* end) {
        const char* start = at;
        for (; end - at >= 8; at += 8) {
            const uint64_t offsets = eight_bytes(at) ^ strings::kOnes * '0';
            if (const uint64_t others = ((offsets + strings::kOnes * 0x76) | offsets) & strings::kHighBits) {
                at += strings::first_marked_byte(others);
                return at == start ? nullptr : at;
            }
        }
        while (at < end && is_digit(*at)) ++at;
        return at == start ? nullptr : at;
    }

    REPLAY_INLINE static const char* number(const char* at, const char* end, Kind& kind) {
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

    REPLAY_INLINE static const char* word(const char* at, const char* end, Text expected) {
        Text rest = between(at, end);
        return skip(rest, expected) ? rest.data() : nullptr;
    }

    REPLAY_INLINE static const char* scalar(const char* at, const char* end, Value& value) {
        if (*at == '"') {
            value.kind = Kind::string;
            at = closing_quote(at + 1, end, value.has_escape);
            return at ? at + 1 : nullptr;
        }
        if (*at <= '9') return number(at, end, value.kind);
        value.kind = *at == 'n' ? Kind::null : Kind::boolean;
        return *at == 'n' ? word(at, end, "null") : *at == 't' ? word(at, end, "true") : word(at, end, "false");
    }

    // With its colon.
    REPLAY_INLINE static const char* name(const char* at, const char* end, Value& value) {
        const char* quote = at < end && *at == '"' ? closing_quote(at + 1, end, value.name_has_escape) : nullptr;
        if (!quote) return nullptr;
        value.name = between(at + 1, quote);
        at = skip_space(quote + 1, end);
        return at < end && *at == ':' ? skip_space(at + 1, end) : nullptr;
    }

    // Fills in the value that was listed last.
    template <char kCloser>
    const char* container(const char* start, const char* end, int depth) {
        const size_t index = count_ - 1;
        if (depth > nesting_) return nullptr;
        const char* at = skip_space(start + 1, end);
        at = at < end && *at == kCloser ? at + 1 : entries<kCloser>(at, end, depth);
        if (!at) return nullptr;
        Value& value = values_[index];
        value.json = between(start, at);
        value.span = static_cast<uint32_t>(count_ - index);
        value.kind = kCloser == '}' ? Kind::object : Kind::array;
        return at;
    }

    // One or more, and the closing bracket.
    template <char kCloser>
    const char* entries(const char* at, const char* end, int depth) {
        while (has_room()) {
            Value& value = list_next();
            at = skip_space(at, end);
            if (kCloser == '}') at = name(at, end, value);
            if (!at || at == end) return nullptr;
            if (*at == '{') {
                at = container<'}'>(at, end, depth + 1);
            } else if (*at == '[') {
                at = container<']'>(at, end, depth + 1);
            } else if (const char* start = at; (at = scalar(start, end, value))) {
                value.json = between(start, at);
            }
            if (!at || (at = skip_space(at, end)) == end) return nullptr;
            if (*at != ',') return *at == kCloser ? at + 1 : nullptr;
            ++at;
        }
        return nullptr;
    }

    // There must be room. Setting members is much quicker than assigning a whole value.
    REPLAY_INLINE Value& list_next() {
        Value& value = values_[count_++];
        value.span = 1;
        value.name = {};
        value.has_escape = value.name_has_escape = false;
        return value;
    }

    bool has_room() { return count_ < room_ || grow(); }

    bool grow() {
        if (room_ >= kMostValues) return false;
        values_.resize(room_ = std::max<size_t>(64, 2 * room_));
        return true;
    }

    int nesting_;
    std::vector<Value> values_;
    size_t count_ = 0, room_ = 0;
};

}  // namespace replay
