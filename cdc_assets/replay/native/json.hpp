// Checks that a text is one strict JSON object, and lists its values in the order in which they start.
#pragma once

#include <vector>

#include "json_values.hpp"

namespace replay {

class Document {
  public:
    // These bound the stack and the list. A text that is refused may still be valid.
    static constexpr int kDeepest = 100;
    static constexpr size_t kMostValues = 1 << 19;

    explicit Document(int nesting = kDeepest) : nesting_(std::min(nesting, kDeepest)) {}

    // Null if the text is refused. The result holds until the next call.
    const Value* parse(Text text) { return !text.empty() && text[0] == '{' ? parse_container(text) : nullptr; }

    // Like `parse`, but an array will do too.
    const Value* parse_container(Text text) {
        const char *at = text.data(), *end = at + text.size();
        count_ = 0;
        if (at == end || !has_room()) return nullptr;
        list_next();
        at = *at == '{' ? container<'}'>(at, end, 1) : *at == '[' ? container<']'>(at, end, 1) : nullptr;
        return at && skip_space(at, end) == end ? values_.data() : nullptr;
    }

    // Like `parse`, for an object whose first members are known to be valid. `rest` follows the comma after them.
    const Value* parse_rest(Text rest) {
        const char *at = rest.data(), *end = at + rest.size();
        count_ = 0;
        if (!has_room()) return nullptr;
        list_next();
        at = entries<'}'>(at, end, 1);
        values_[0] = {{}, rest, static_cast<uint32_t>(count_), Kind::object};
        return at && skip_space(at, end) == end ? values_.data() : nullptr;
    }

  private:
    // Each step returns the end of what it read, or null to refuse the text.

    REPLAY_INLINE static const char* skip_space(const char* at, const char* end) {
        while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) ++at;
        return at;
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
            } else {
                at = read_scalar(at, end, value);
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
