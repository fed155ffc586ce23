// Most texts differ from an earlier one only in their scalars. The rest, the outline, then need only be compared.
#pragma once

#include <deque>

#include "json.hpp"

namespace replay {

// The values of a valid text, which can be turned into those of any other with the same outline.
class Outline {
  public:
    Outline(Text text, const Value* values) : text_(text), values_(values, values + values->span) {
        const auto offset_of = [&](const char* at) { return static_cast<size_t>(at - text.data()); };
        std::vector<size_t> lead_starts{0};
        for (Value& value : values_) {
            if (!value.name.empty()) value.name = Text(text_).substr(offset_of(value.name.data()), value.name.size());
            if (value.is_container()) continue;
            const size_t start = offset_of(value.json.data());
            leads_.push_back(Text(text_).substr(lead_starts.back(), start - lead_starts.back()));
            lead_starts.push_back(start + value.json.size());
            scalars_.push_back(&value);
        }
        leads_.push_back(Text(text_).substr(lead_starts.back()));
        const auto place_of = [&](size_t offset) {
            const auto lead = std::upper_bound(lead_starts.begin(), lead_starts.end(), offset) - 1;
            return Place{static_cast<size_t>(lead - lead_starts.begin()), offset - *lead};
        };
        for (Value& value : values_) {
            const size_t start = offset_of(value.json.data());
            if (value.is_container())
                containers_.push_back({&value, place_of(start), place_of(start + value.json.size())});
        }
    }
    Outline(const Outline&) = delete;

    // What stands before each scalar, and after the last.
    const std::vector<Text>& leads() const { return leads_; }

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
    struct Place {
        size_t lead, offset;
    };

    struct Container {
        Value* value;
        Place start, end;
    };

    const std::string text_;
    std::vector<Value> values_;
    std::vector<Text> leads_;
    std::vector<Value*> scalars_;
    std::vector<Container> containers_;
};

// A tree of leads, in which outlines that start alike share a path.
class Outlines {
  public:
    // What `parse` gives, which is asked only about a text with an unknown outline. It holds until the next call.
    template <typename Parse>
    REPLAY_INLINE const Value* read(Text text, Parse parse) {
        if (const Value* known = match(text)) return known;
        const Value* values = parse();
        if (values) learn(text, values);
        return values;
    }

  private:
    // These bound the memory, and the time that is lost on texts which are all unalike.
    static constexpr size_t kMostLearnedBytes = 1 << 18, kMostBranches = 32;

    struct Step {
        Text lead;
        Step *next = nullptr, *other = nullptr;  // the first of the steps after it, and the next one to try instead
        Outline* ends = nullptr;
    };

    const Value* match(Text text) {
        const char *at = text.data(), *end = at + text.size();
        Value* scalar = scalars_.data();
        for (const Step* step = first_; step;) {
            Text rest = between(at, end);
            const char* after = nullptr;
            if (skip(rest, step->lead)) {
                if (step->ends) {
                    if (rest.empty()) return step->ends->filled(text.data(), scalars_.data());
                } else if (!rest.empty()) {
                    after = read_scalar(rest.data(), end, *scalar);
                }
            }
            if (after) {
                at = after, step = step->next, ++scalar;
            } else {
                step = step->other;
            }
        }
        return nullptr;
    }

    void learn(Text text, const Value* values) {
        if (text.size() > kMostLearnedBytes - learned_bytes_) return;
        learned_bytes_ += text.size();
        Outline& outline = outlines_.emplace_back(text, values);
        scalars_.resize(std::max(scalars_.size(), outline.leads().size()));
        Step **branch = &first_, *step = nullptr;
        for (Text lead : outline.leads()) {
            for (size_t tried = 1; *branch && !same((*branch)->lead, lead); branch = &(*branch)->other) {
                if (++tried > kMostBranches) return;
            }
            if (!*branch) *branch = &steps_.emplace_back(Step{lead});
            step = *branch;
            branch = &step->next;
        }
        step->ends = &outline;
    }

    std::deque<Outline> outlines_;
    std::deque<Step> steps_;
    Step* first_ = nullptr;
    std::vector<Value> scalars_;  // of the text at hand
    size_t learned_bytes_ = 0;
};

}  // namespace replay
