// Reads Debezium's events into columns, with their images judged.
#pragma once

#include <map>

#include "debezium_changes.hpp"
#include "json_outline.hpp"
#include "verdicts.hpp"

namespace replay {

// An embedded schema, and its number among those of a batch.
struct Schema {
    Text json;
    size_t number = 0;
};

class EventReader {
  public:
    // `_native.pyi` describes the two functions.
    EventReader(py::object find_origin, py::object content_digest)
        : find_origin_(std::move(find_origin)), content_digest_(std::move(content_digest)) {}

    // False leaves the record to Python.
    bool read(const Envelope& record, Schema schema, Unlocked& unlocked) {
        KnownSource& known = sources_.of(*record.source, [&] { return KnownSource{gathered<Source>(*record.source)}; });
        Change change;
        if (!known.members || !changes_.read(record, *known.members, change)) return false;
        if (!known.origin || known.schema != schema.number) {
            known.origin = origin_of(*known.members, change.is_postgresql, schema, unlocked);
            known.schema = schema.number;
        }
        const Origin* origin = known.origin;
        if (!origin) return false;
        const Value* before = has_kind(record.before, Kind::object) ? record.before : nullptr;
        const Value* after = has_kind(record.after, Kind::object) ? record.after : nullptr;
        Verdict verdict;
        if (origin->judge && !origin->judge->judge(change.operation, before, after, verdict, unlocked)) return false;
        const Text old_image = before ? before->json : Text{}, new_image = after ? after->json : Text{};
        variant_.add_unless_empty(origin->judge ? Text{} : digest(change.transaction, old_image, new_image, unlocked));
        verdicts_.add(verdict, new_image);
        table_.add(origin->table);
        operation_.add(change.operation);
        position_.add(change.position);
        transaction_.add_unless_empty(change.transaction);
        framing_.add(change.framing);
        time_.add(change.time);
        link_.add_unless_empty(change.link);
        before_.add(old_image);
        interleaved_.add(change.is_postgresql);
        return true;
    }

    py::dict hand_over() {
        using py::arg;
        return py::dict(**verdicts_.hand_over(), arg("table") = table_.hand_over(),
                        arg("operation") = operation_.hand_over(), arg("position") = position_.hand_over(),
                        arg("transaction") = transaction_.hand_over(), arg("framing") = framing_.hand_over(),
                        arg("time") = time_.hand_over(), arg("link") = link_.hand_over(),
                        arg("before") = before_.hand_over(), arg("interleaved") = interleaved_.hand_over(),
                        arg("variant") = variant_.hand_over());
    }

    py::list used_plans() {
        py::list used;
        for (auto& [layout, judge] : judges_) judge.report(used);
        return used;
    }

  private:
    struct Origin {
        std::string table;
        ImageJudge* judge;  // null out of scope
    };

    // All the members that `origin_of` reads are steady, so the origin follows from the outline and the schema.
    struct KnownSource {
        std::optional<Source> members;
        const Origin* origin = nullptr;
        size_t schema = 0;
    };

    // Null if the event does not name its table.
    const Origin* origin_of(const Source& source, bool is_postgresql, Schema schema, Unlocked& unlocked) {
        Text space = string_in(source.schema, scratch_[0]);
        if (space.empty()) space = string_in(source.db, scratch_[0]);
        const Text table = string_in(source.table, scratch_[1]), name = string_in(source.name, scratch_[2]);
        const Text file = is_postgresql ? Text{} : string_in(source.file, scratch_[3]);
        if (space.empty() || table.empty()) return nullptr;
        origin_key_.clear();
        origin_key_.push(schema.number * 2 + is_postgresql);
        for (Text part : {space, table, name, file}) {
            origin_key_.append(part);
            origin_key_.push('\xff');  // UTF-8 never has it
        }
        if (const auto* known = origins_.find(origin_key_.text())) return &known->second;
        unlocked.lock();
        const py::tuple found = find_origin_(is_postgresql, as_str(space), as_str(table), as_str(name), as_str(file),
                                             as_bytes(schema.json));
        const py::object layout = found[1];
        ImageJudge* judge = layout.is_none() ? nullptr : &judges_.try_emplace(layout.ptr(), layout).first->second;
        return &origins_.add(origin_key_.text(), Origin{found[0].cast<std::string>(), judge}).second;
    }

    Text digest(Text transaction, Text before, Text after, Unlocked& unlocked) {
        unlocked.lock();
        const py::object id = transaction.empty() ? py::object(py::none()) : py::object(as_str(transaction));
        return digest_ = content_digest_(id, as_bytes(before), as_bytes(after)).cast<std::string>();
    }

    py::object find_origin_, content_digest_;
    ChangeReader changes_;
    Memo<KnownSource> sources_;
    TextMap<Origin> origins_;
    std::map<PyObject*, ImageJudge> judges_;  // each keeps its layout alive

    VerdictColumns verdicts_;
    Texts table_, position_, transaction_, link_, before_, variant_;
    Numbers<Operation> operation_;
    Numbers<Framing> framing_;
    Numbers<int64_t> time_;
    Flags interleaved_;

    // Of the record at hand.
    std::string scratch_[4], digest_;
    Buffer origin_key_;
};

}  // namespace replay
