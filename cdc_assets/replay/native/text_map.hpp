// A map that owns its keys, and is searched with a view.
#pragma once

#include <deque>
#include <unordered_map>
#include <utility>

#include "text.hpp"

namespace replay {

template <typename Item>
class TextMap {
  public:
    using Entry = std::pair<std::string, Item>;

    TextMap() = default;
    TextMap(const TextMap&) = delete;

    Entry* find(Text key) {
        const auto found = index_.find(key);
        return found == index_.end() ? nullptr : found->second;
    }

    // Entries never move.
    template <typename... Arguments>
    Entry& add(Text key, Arguments&&... arguments) {
        Entry& entry = entries_.emplace_back(std::piecewise_construct, std::forward_as_tuple(key),
                                             std::forward_as_tuple(std::forward<Arguments>(arguments)...));
        index_[entry.first] = &entry;
        return entry;
    }

    size_t size() const { return entries_.size(); }
    auto begin() { return entries_.begin(); }
    auto end() { return entries_.end(); }

  private:
    std::deque<Entry> entries_;
    std::unordered_map<Text, Entry*> index_;
};

}  // namespace replay
