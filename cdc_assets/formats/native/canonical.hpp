// Canonical JSON, as `types.plain.canonical_json` spells it.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "json.hpp"

namespace json {

inline constexpr int kMostLevels = 32;

struct Member {
    Text name;
    Value value;
};

using Members = std::vector<Member>;

inline bool read_members(Scanner& scanner, Members& members) {
    members.clear();
    return scanner.object([&](Text name) {
        members.push_back({name, {}});
        return scanner.read(members.back().value);
    });
}

// The indices of the members in the order of their names. Nothing if two share a name.
inline std::optional<std::vector<std::size_t>> order_of(const Members& members) {
    std::vector<std::size_t> order(members.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](auto a, auto b) { return members[a].name < members[b].name; });
    const auto are_namesakes = [&](auto a, auto b) { return members[a].name == members[b].name; };
    if (std::adjacent_find(order.begin(), order.end(), are_namesakes) != order.end()) return std::nullopt;
    return order;
}

inline bool append_canonical(const Value& value, Buffer& out);

inline bool append_object(const Members& members, const std::vector<std::size_t>& order, Buffer& out) {
    out << '{';
    for (std::size_t index : order) {
        const auto& [name, value] = members[index];
        if (index != order.front()) out << ',';
        if (value.is_canonical && value.text.data() == name.data() + name.size() + 2) {  // as it came, in one piece
            out << Text(name.data() - 1, name.size() + 3 + value.text.size());
            continue;
        }
        out << Text(name.data() - 1, name.size() + 2) << ':';  // a name lies between its quotes, and has no escape
        if (!append_canonical(value, out)) return false;
    }
    out << '}';
    return true;
}

inline bool append_container(Text text, Buffer& out) {
    Scanner scanner(text, kMostLevels);
    if (text[0] == '{') {
        Members members;
        if (!read_members(scanner, members)) return false;
        const auto order = order_of(members);
        return order && append_object(members, *order, out);
    }
    const std::size_t start = (out << '[').size();
    const bool is_valid = scanner.array([&] {
        Value item;
        if (out.size() > start) out << ',';
        return scanner.read(item) && append_canonical(item, out);
    });
    out << ']';
    return is_valid;
}

inline bool append_canonical(const Value& value, Buffer& out) {
    if (value.is_canonical) {
        out << value.text;
    } else if (value.kind == Kind::Container) {
        return append_container(value.text, out);
    } else if (value.kind == Kind::String) {
        Buffer text;
        append_unquoted(value.text, text);
        append_quoted(text, out);
    } else {
        out << '0';  // for -0
    }
    return true;
}

}  // namespace json
