// Reads a text by comparing it with the outlines of earlier ones, which is much quicker than parsing it.
#pragma once

#include <deque>

#include "json_outline.hpp"

namespace replay {

// A tree, in which outlines that start alike share a path.
class KnownOutlines {
  public:
    explicit KnownOutlines(IsSteady is_steady) : is_steady_(is_steady) {}

    // What `parse` gives, which is asked only about a text with an unknown outline. It holds until the next call.
    template <typename Parse>
    REPLAY_INLINE const Value* read(Text text, Parse parse) {
        if (const Value* known = match(text)) return known;
        const Value* values = parse();
        if (values) learn(text, values);
        return values;
    }

  private:
    // This bounds the memory, and the time that is lost on texts which are all unalike. No outline is ever dropped,
    // since what follows from one is remembered by its address.
    static constexpr size_t kMostLearnedBytes = 1 << 22, kBytesOfAValue = 128;

    // Some bytes, and what may follow them.
    struct Step {
        Text bytes;
        Step* branch = nullptr;   // more bytes
        Step* sibling = nullptr;  // to take instead of this one, and with another first byte
        Step* after_scalar = nullptr;
        Outline* ends = nullptr;
    };

    const Value* match(const Text text) {
        Text rest = text;
        Value* scalar = scalars_.data();
        for (Step* step = &root_; step && skip(rest, step->bytes);) {
            if (rest.empty()) return step->ends ? step->ends->filled(text.data(), scalars_.data()) : nullptr;
            if (Step* branch = branch_for(*step, rest[0])) {
                step = branch;
                continue;
            }
            const char* end = rest.data() + rest.size();
            const char* after = step->after_scalar ? read_scalar(rest.data(), end, *scalar++) : nullptr;
            if (!after) break;
            rest = between(after, end);
            step = step->after_scalar;
        }
        return nullptr;
    }

    REPLAY_INLINE static Step* branch_for(const Step& step, char first) {
        Step* branch = step.branch;
        while (branch && branch->bytes[0] != first) branch = branch->sibling;
        return branch;
    }

    void learn(Text text, const Value* values) {
        const size_t size = text.size() + kBytesOfAValue * values->span;
        if (size > kMostLearnedBytes - learned_bytes_) return;
        learned_bytes_ += size;
        Outline& outline = outlines_.emplace_back(text, values, is_steady_);
        const std::vector<Text>& leads = outline.leads();
        scalars_.resize(std::max(scalars_.size(), leads.size()));
        Step* step = &end_of_path(root_, leads[0]);
        for (size_t index = 1; index < leads.size(); ++index) {
            if (!step->after_scalar) step->after_scalar = &steps_.emplace_back(Step{leads[index]});
            step = &end_of_path(*step->after_scalar, leads[index]);
        }
        step->ends = &outline;
    }

    // Of the path that spells the lead, starting with the bytes of `first`. What it lacks is added.
    Step& end_of_path(Step& first, Text lead) {
        for (Step* step = &first;;) {
            const Text bytes = step->bytes;
            const size_t shared =
                std::mismatch(bytes.begin(), bytes.end(), lead.begin(), lead.end()).first - bytes.begin();
            if (shared < bytes.size()) {
                Step& tail = steps_.emplace_back(
                    Step{bytes.substr(shared), step->branch, nullptr, step->after_scalar, step->ends});
                *step = {bytes.substr(0, shared), &tail, step->sibling};
            }
            lead.remove_prefix(shared);
            if (lead.empty()) return *step;
            if (!branch_for(*step, lead[0])) step->branch = &steps_.emplace_back(Step{lead, nullptr, step->branch});
            step = branch_for(*step, lead[0]);
        }
    }

    IsSteady is_steady_;
    std::deque<Outline> outlines_;
    std::deque<Step> steps_;
    Step root_;
    std::vector<Value> scalars_;  // of the text at hand
    size_t learned_bytes_ = 0;
};

}  // namespace replay
