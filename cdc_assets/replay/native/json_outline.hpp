// The outline of a JSON text is all of it but its scalars. Most records have the outline of an earlier one.
#pragma once

#include <vector>

#include "hashing.hpp"
#include "json_values.hpp"

namespace replay {

// Whether a scalar takes so few values that it may count as part of the outline.
using IsSteady = bool (*)(const Value& holder, const Value& member);

// The values of a valid text, which can be turned into those of any other with the same outline.
class Outline {
  public:
    Outline(Text text, const Value* values, IsSteady is_steady) : text_(text), values_(values, values + values->span) {
        for (Value& value : values_) {
            value.name = own_copy(value.name, text);
            value.json = own_copy(value.json, text);
        }
        for (Value& holder : values_) {
            holder.is_outlined |= holder.is_container();
            for (const Value& member : holder) {
                values_[&member - values_.data()].is_outlined = is_steady(holder, member);
            }
        }
        find_leads();
        for (Value& value : values_) {
            if (!value.is_container()) continue;
            const char* start = value.json.data();
            containers_.push_back({&value, place_of(start), place_of(start + value.json.size())});
        }
    }
    Outline(const Outline&) = delete;

    // What stands before each scalar that is not steady, and after the last.
    const std::vector<Text>& leads() const { return leads_; }

    // The values of the text that starts here and has these scalars.
    const Value* filled(const char* start, const Value* scalars) {
        const Value* next = scalars;
        for (Value* value : scalars_) {
            value->json = next->json, value->kind = next->kind, value->has_escape = next->has_escape;
            ++next;
        }
        const auto at = [&](Place place) {
            const Value* last = place.lead ? &scalars[place.lead - 1] : nullptr;
            return (last ? last->json.data() + last->json.size() : start) + place.offset;
        };
        for (const Container& each : containers_) each.value->json = between(at(each.start), at(each.end));
        return values_.data();
    }

  private:
    // In a text, as an offset into one of its leads.
    struct Place {
        size_t lead, offset;
    };

    struct Container {
        Value* value;
        Place start, end;
    };

    Text own_copy(Text part, Text whole) const {
        return part.empty() ? Text{} : Text(text_).substr(part.data() - whole.data(), part.size());
    }

    void find_leads() {
        const char* start = text_.data();
        for (Value& value : values_) {
            if (value.is_outlined) continue;
            leads_.push_back(between(start, value.json.data()));
            scalars_.push_back(&value);
            start = value.json.data() + value.json.size();
        }
        leads_.push_back(between(start, text_.data() + text_.size()));
    }

    Place place_of(const char* at) const {
        const auto starts_later = [](const char* place, Text lead) { return place < lead.data(); };
        const auto lead = std::upper_bound(leads_.begin(), leads_.end(), at, starts_later) - 1;
        return {static_cast<size_t>(lead - leads_.begin()), static_cast<size_t>(at - lead->data())};
    }

    const std::string text_;
    std::vector<Value> values_;
    std::vector<Text> leads_;
    std::vector<Value*> scalars_;
    std::vector<Container> containers_;
};

// Something that follows from the outline of an object. It may be forgotten at any time.
template <typename Item>
class Memo {
  public:
    // The result holds until the next call.
    template <typename Make>
    REPLAY_INLINE Item& of(const Value& object, Make make) {
        const uint64_t address = object.is_outlined ? reinterpret_cast<uintptr_t>(&object) : 0;
        Entry& entry = entries_[scattered(address) >> (64 - kBits)];
        if (!address || entry.address != address) entry = {address, make()};
        return entry.item;
    }

  private:
    static constexpr int kBits = 9;

    struct Entry {
        uint64_t address = 0;
        Item item;
    };

    std::vector<Entry> entries_{size_t{1} << kBits};
};

}  // namespace replay
