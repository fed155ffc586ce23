// Read an event's images as `images.py` would, where the event has no fault and keeps its key.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "cells.hpp"
#include "records.hpp"

struct Origin {
    Text connector, table;
    std::size_t schema_number;
    Text schema;
};

// How to read the images that have one origin and one list of members.
struct Plan {
    std::vector<std::size_t> order;  // of the members, by name
    py::object source;               // a `native_plans.NativePlan`, or None for a table out of scope
    std::vector<Column> columns;
    std::vector<std::optional<std::size_t>> key;  // indices of `columns`; nothing for one that the image lacks
    std::map<std::pair<bool, std::vector<std::size_t>>, std::int64_t> shape_ids;
    bool are_names_noted = false;
};

class ImageReader {
  public:
    ImageReader(py::object plan_of, std::vector<std::string> placeholders)
        : plan_of_(std::move(plan_of)), placeholders_(std::move(placeholders)) {
        for (Text text : placeholders_) shortest_placeholder_ = std::min(shortest_placeholder_, text.size());
    }

    // What `read` found. An event has neither if its table is out of scope, and a removal has no cells.
    std::optional<Text> key, cells;

    // Appends the canonical JSON of both images to `content`. It notes nothing until `accept` is called.
    bool read(Record& record, const Origin& origin, bool is_removal, Buffer& content) {
        key = cells = std::nullopt;
        respelled_.clear();
        if (!prepare(record.before, before_, origin, content)) return false;
        if (!prepare(record.after, after_, origin, content << ',')) return false;
        const Plan* keyed = is_removal ? before_ : after_;
        if (keyed == nullptr) return false;
        if (keyed->source.is_none()) return true;
        if (is_removal) return read_key(*before_, record.before.members);
        return read_key(*after_, record.after.members) && keeps_key(record) && read_cells(record.after.members);
    }

    // Notes what the event that was last read shows. Gives the id of its shape, if it has cells.
    std::optional<std::int64_t> accept(const Record& record, bool is_update) {
        for (Plan* plan : {before_, after_}) {
            if (plan && !plan->source.is_none() && !std::exchange(plan->are_names_noted, true)) {
                plan->source.attr("note_names")();
            }
        }
        if (!cells) return std::nullopt;
        for (Column* column : untyped_) column->sample(record.after.members[*column->member].value);
        shape_.first = is_update;
        if (const auto known = after_->shape_ids.find(shape_); known != after_->shape_ids.end()) return known->second;
        return after_->shape_ids[shape_] = after_->source.attr("accept")(is_update, shape_.second).cast<std::int64_t>();
    }

    void note_kinds() {
        for (auto& [signature, plan] : plans_) {
            for (std::size_t index = 0; index < plan.columns.size(); ++index) {
                const std::string samples = plan.columns[index].drain_samples();
                if (!samples.empty()) plan.source.attr("note_kinds")(index, py::bytes(samples));
            }
        }
    }

  private:
    static constexpr std::size_t kMostPlannedColumns = 50'000;

    // Finds the image's plan, and leaves its values canonical.
    bool prepare(Image& image, Plan*& plan, const Origin& origin, Buffer& content) {
        plan = nullptr;
        if (!image.is_given) return content << "null", true;
        signature_.clear().pack(origin.schema_number) << origin.connector << '"' << origin.table;
        for (json::Member& member : image.members) {
            signature_ << '"' << member.name;
            if (member.value.is_canonical) continue;
            if (!json::append_canonical(member.value, respelled_.emplace_back())) return false;
            member.value = {member.value.kind, true, respelled_.back()};
        }
        const auto known = plans_.find(signature_);
        plan = known != plans_.end() ? &known->second : new_plan(image.members, origin);
        return plan && json::append_object(image.members, plan->order, content);
    }

    Plan* new_plan(const json::Members& members, const Origin& origin) {
        auto order = planned_columns_ < kMostPlannedColumns ? json::order_of(members) : std::nullopt;
        if (!order) return nullptr;
        std::vector<Text> names;
        for (const json::Member& member : members) names.push_back(member.name);
        Plan plan;
        plan.order = std::move(*order);
        plan.source = plan_of_(origin.connector, origin.table, py::bytes(origin.schema), names);
        if (!plan.source.is_none()) {
            for (py::handle column : plan.source.attr("columns")) plan.columns.emplace_back(column);
            plan.key = plan.source.attr("key").cast<decltype(plan.key)>();
        }
        planned_columns_ += 1 + std::max(members.size(), plan.columns.size());
        return &plans_.emplace(signatures_.emplace_back(signature_), std::move(plan)).first->second;
    }

    bool is_unavailable(const json::Value& value) const {
        return value.text.size() >= shortest_placeholder_ &&
               std::find(placeholders_.begin(), placeholders_.end(), value.text) != placeholders_.end();
    }

    static const json::Value* key_value(const Plan& plan, std::size_t part, const json::Members& members) {
        return plan.key[part] ? &members[*plan.columns[*plan.key[part]].member].value : nullptr;
    }

    bool read_key(const Plan& plan, const json::Members& members) {
        const bool is_composite = plan.key.size() > 1;
        key_.clear();
        for (std::size_t part = 0; part < plan.key.size(); ++part) {
            const json::Value* value = key_value(plan, part, members);
            if (!value || value->is_missing() || is_unavailable(*value)) return false;
            key_part_.clear();
            if (!plan.columns[*plan.key[part]].append_key_part(*value, is_composite ? key_part_ : key_)) return false;
            if (is_composite) json::append_quoted(key_part_, key_ << (part ? ',' : '['));
        }
        key = is_composite ? key_ << ']' : key_;
        return true;
    }

    bool keeps_key(const Record& record) const {
        for (std::size_t part = 0; before_ && part < before_->key.size(); ++part) {
            const json::Value* old = key_value(*before_, part, record.before.members);
            if (old && old->text != key_value(*after_, part, record.after.members)->text) return false;
        }
        return true;
    }

    bool read_cells(const json::Members& members) {
        cells_.clear();
        untyped_.clear();
        shape_.second.clear();
        for (std::size_t index = 0; index < after_->columns.size(); ++index) {
            Column& column = after_->columns[index];
            const json::Value value = column.member ? members[*column.member].value : json::Value();
            cells_ << (index ? ',' : '[');
            if (value.is_missing()) {
                cells_ << "null";
            } else if (is_unavailable(value)) {
                cells_ << "null";
                shape_.second.push_back(index);
            } else if (!column.append_cell(value, cells_)) {
                return false;
            } else if (column.is_untyped) {
                untyped_.push_back(&column);
            }
        }
        cells = cells_ << ']';
        return true;
    }

    py::object plan_of_;
    std::vector<std::string> placeholders_;
    std::size_t shortest_placeholder_ = Text::npos;
    std::unordered_map<Text, Plan> plans_;
    std::deque<std::string> signatures_;  // the keys of `plans_`
    std::size_t planned_columns_ = 0;

    // Of the event that is being read.
    Plan *before_ = nullptr, *after_ = nullptr;
    Buffer signature_, key_, key_part_, cells_;
    std::deque<Buffer> respelled_;
    std::vector<Column*> untyped_;                     // those that have a value
    std::pair<bool, std::vector<std::size_t>> shape_;  // whether it is an update, and its unavailable columns
};
