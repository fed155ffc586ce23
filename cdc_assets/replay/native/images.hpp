// Gives an event without a fault its key, its shape and its unavailable columns, as `reading/images.py` would.
#pragma once

#include "image_values.hpp"
#include "json_outline.hpp"
#include "packing.hpp"
#include "text_map.hpp"

namespace replay {

// In the order of `records.Operation`.
enum class Operation : uint8_t { snapshot, insert, update, upsert, remove, truncate, update_before, update_after };

// Its texts hold until the next event is judged.
struct Verdict {
    std::optional<Text> key, old_key;
    int64_t shape = 0;
    Text unavailable;  // packed, and empty if there are none
    Text terse_image;  // empty if the new image stays as it is
};

// What new images with the same members share. From a `usual_images.Plan`, or None if they are never usual.
struct ImagePlan {
    explicit ImagePlan(py::object given) : plan(std::move(given)) {
        if (plan.is_none()) return;
        shape = plan.attr("shape").attr("id").cast<int64_t>();
        for (py::handle member : plan.attr("members")) members.emplace_back(member);
        key = plan.attr("key").cast<std::vector<size_t>>();
        absent = plan.attr("absent").cast<std::vector<std::string>>();
        is_terse = plan.attr("is_terse").cast<bool>();
        findings.resize(members.size());
    }

    bool is_for(const Value& image) const {
        size_t index = 0;
        for (const Value& value : image) {
            if (index == spellings.size() || !same(value.name, spellings[index++])) return false;
        }
        return index == spellings.size();
    }

    py::object plan;
    int64_t shape = 0;
    std::vector<std::string> spellings, absent;
    std::vector<MemberJudge> members;
    std::vector<size_t> key;
    std::vector<unsigned> findings;  // by member, over all events that were taken
    bool is_terse = false, is_used = false;
};

// For the events of one layout. From a `usual_images.UsualLayout`.
class ImageJudge {
  public:
    explicit ImageJudge(py::object layout) : layout_(std::move(layout)), placeholders_(layout_.attr("placeholders")) {
        for (py::handle member : layout_.attr("old_key")) old_key_.emplace_back(member);
        reads_keys_alike_ = layout_.attr("reads_keys_alike").cast<bool>();
    }

    // Each image is an object, or null. False leaves the event to Python.
    bool judge(Operation operation, const Value* before, const Value* after, Verdict& verdict, Unlocked& unlocked) {
        verdict = {};
        if (operation == Operation::remove || operation == Operation::update_before) {
            return before && find_old_key(*before) && (verdict.key = read_old_key(unlocked));
        }
        if (!after || operation == Operation::truncate || operation > Operation::update_after) return false;
        ImagePlan* plan = plan_for(*after, unlocked);
        if (!plan || !plan->shape || !judge_values(*plan, *after, unlocked)) return false;
        if (!(verdict.key = read_key(*plan, unlocked))) return false;
        if (operation == Operation::update && before && find_old_key(*before) && !has_same_key(*plan)) {
            if (!(verdict.old_key = read_old_key(unlocked))) return false;
            if (verdict.old_key == verdict.key) verdict.old_key.reset();
        }
        verdict.shape = plan->shape;
        if (plan->is_terse) verdict.terse_image = spell_terse(*after);
        verdict.unavailable = pack_unavailable(*plan, operation == Operation::update);
        for (size_t index = 0; index < findings_.size(); ++index) plan->findings[index] |= findings_[index];
        return plan->is_used = true;
    }

    // Adds each plan that was used, with its findings.
    void report(py::list& used) {
        for (auto& [names, plan] : plans_) {
            if (plan.is_used) used.append(py::make_tuple(plan.plan, plan.findings));
        }
    }

  private:
    static constexpr size_t kMostPlannedMembers = 20'000;

    ImagePlan* plan_for(const Value& image, Unlocked& unlocked) {
        return outlined_plans_.of(image, [&] { return find_plan(image, unlocked); });
    }

    ImagePlan* find_plan(const Value& image, Unlocked& unlocked) {
        if (last_plan_ && last_plan_->is_for(image)) return last_plan_;
        names_ = "[";
        for (const Value& value : image) names_.append(names_.size() > 1 ? ",\"" : "\"").append(value.name) += '"';
        names_ += ']';
        if (auto* known = plans_.find(names_)) return last_plan_ = &known->second;
        if (planned_members_ >= kMostPlannedMembers) return nullptr;
        unlocked.lock();
        ImagePlan& plan = plans_.add(names_, layout_.attr("plan")(as_bytes(names_))).second;
        for (const Value& value : image) plan.spellings.emplace_back(value.name);
        planned_members_ += plan.spellings.size();
        return last_plan_ = &plan;
    }

    bool judge_values(ImagePlan& plan, const Value& image, Unlocked& unlocked) {
        values_.clear();
        findings_.clear();
        for (const Value& value : image) {
            MemberJudge& member = plan.members.at(values_.size());
            values_.push_back(&value);
            findings_.push_back(value.kind == Kind::null ? kFits : member.judge(value, placeholders_, unlocked));
            if (findings_.back() == kMisfit) return false;
        }
        return true;
    }

    static void add_key_part(std::string& key, Text part, size_t index, size_t count) {
        if (index == 0) key.clear();
        if (count == 1) {
            key += part;
            return;
        }
        key += index ? ',' : '[';
        append_canonical_string(key, part);
        if (index + 1 == count) key += ']';
    }

    std::optional<Text> read_key(ImagePlan& plan, Unlocked& unlocked) {
        for (size_t index = 0; index < plan.key.size(); ++index) {
            const size_t place = plan.key[index];
            if (is_null(values_.at(place)) || findings_[place] == kPlaceholder) return {};
            add_key_part(key_, plan.members[place].key_part(*values_[place], unlocked), index, plan.key.size());
        }
        return key_;
    }

    // Whether the image has every key column, none of them null.
    bool find_old_key(const Value& image) {
        old_values_.assign(old_key_.size(), nullptr);
        for (const Value& value : image) {
            const Text name = value.plain_name(names_);
            for (size_t index = 0; index < old_key_.size(); ++index) {
                if (same(name, old_key_[index].name)) old_values_[index] = &value;
            }
        }
        return std::none_of(old_values_.begin(), old_values_.end(), is_null);
    }

    bool has_same_key(const ImagePlan& plan) const {
        for (size_t index = 0; index < old_values_.size(); ++index) {
            if (!same(old_values_[index]->json, values_[plan.key.at(index)]->json)) return false;
        }
        return reads_keys_alike_;
    }

    std::optional<Text> read_old_key(Unlocked& unlocked) {
        for (size_t index = 0; index < old_key_.size(); ++index) {
            const Value& value = *old_values_[index];
            if (old_key_[index].judge(value, placeholders_, unlocked) & (kPlaceholder | kMisfit)) return {};
            add_key_part(old_key_text_, old_key_[index].key_part(value, unlocked), index, old_key_.size());
        }
        return old_key_text_;
    }

    // What `terse.py` gives. The array is never longer than it.
    Text spell_terse(const Value& image) {
        terse_.clear();
        char *const start = terse_.extend(image.json.size()), *next = start;
        *next++ = '[';
        for (const Value* value : values_) {
            if (value != values_[0]) *next++ = ',';
            next = copy(next, value->json);
        }
        *next++ = ']';
        return between(start, next);
    }

    // An update also lacks the columns that its schema describes and its image leaves out.
    Text pack_unavailable(const ImagePlan& plan, bool is_update) {
        const size_t absent_count = is_update ? plan.absent.size() : 0;
        const auto count = absent_count + std::count(findings_.begin(), findings_.end(), kPlaceholder);
        if (!count) return {};
        unavailable_.clear();
        pack_array_start(unavailable_, count);
        for (size_t index = 0; index < findings_.size(); ++index) {
            if (findings_[index] == kPlaceholder) pack_string(unavailable_, plan.members[index].name);
        }
        for (size_t index = 0; index < absent_count; ++index) pack_string(unavailable_, plan.absent[index]);
        return unavailable_;
    }

    py::object layout_;
    Placeholders placeholders_;
    std::vector<MemberJudge> old_key_;
    bool reads_keys_alike_;
    TextMap<ImagePlan> plans_;
    Memo<ImagePlan*> outlined_plans_;
    ImagePlan* last_plan_ = nullptr;
    size_t planned_members_ = 0;

    // Of the event at hand.
    std::vector<const Value*> values_, old_values_;
    std::vector<unsigned> findings_;
    std::string names_, key_, old_key_text_, unavailable_;
    Buffer terse_;
};

}  // namespace replay
