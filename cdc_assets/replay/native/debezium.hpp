// Takes the usual records of one batch out of their lines and wrappers, and gives the other records back.
#pragma once

#include <set>

#include "debezium_events.hpp"
#include "debezium_markers.hpp"
#include "known_outlines.hpp"

namespace replay {

// The distinct embedded schemas. Most of a wrapped record is its schema, which need be checked only once.
class Schemas {
  public:
    Schema of(Text json) {
        if (json.empty()) return {};
        auto* entry = known_.find(json);
        if (!entry) entry = &known_.add(json, known_.size() + 1);
        return {entry->first, entry->second};
    }

    // Note a schema that was found valid as a member of a whole record.
    void note_checked(Text json) {
        if (checked_.find(json)) return;
        checked_.add(json, of(json));
        if (lengths_.size() < kMostLengths) lengths_.insert(json.size());
    }

    // If the record starts with such a schema, takes that and its comma off.
    REPLAY_INLINE std::optional<Schema> take_checked(Text& record) {
        Text rest = record;
        if (!skip(rest, "{\"schema\":")) return {};
        skip(rest, " ");
        for (size_t length : lengths_) {
            if (length + 1 >= rest.size()) break;
            Text after = rest.substr(length);
            if (!skip(after, ",\"payload\"") && !skip(after, ", \"payload\"")) continue;
            if (const auto* entry = checked_.find(rest.substr(0, length))) {
                record = rest.substr(length + 1);
                return entry->second;
            }
        }
        return {};
    }

  private:
    static constexpr size_t kMostLengths = 256;

    TextMap<size_t> known_;
    TextMap<Schema> checked_;
    std::set<size_t> lengths_;
};

class DebeziumReader {
  public:
    DebeziumReader(const std::vector<std::string>& scope, size_t record_size, int nesting, py::object find_origin,
                   py::object content_digest)
        : record_size_(record_size),
          document_(nesting),
          events_(std::move(find_origin), std::move(content_digest)),
          markers_(scope) {}

    py::tuple take_lines(const py::bytes& lines) {
        Text rest = lines;
        Buffer left;
        size_t taken = 0;
        {
            Unlocked unlocked;
            while (!rest.empty()) {
                const size_t length = std::min(rest.find('\n'), rest.size());
                const Text line = rest.substr(0, length + 1);
                if (length <= record_size_ && take(line.substr(0, length), {}, unlocked)) {
                    ++taken;
                } else {
                    left.append(line);
                }
                rest.remove_prefix(line.size());
            }
        }
        return py::make_tuple(taken, as_bytes(left.text()));
    }

    std::vector<py::bytes> take_records(const std::vector<py::bytes>& records, const py::bytes& schema_of_file) {
        const Schema schema = schemas_.of(schema_of_file);
        const std::vector<Text> texts(records.begin(), records.end());
        std::vector<size_t> indexes;
        {
            Unlocked unlocked;
            for (size_t index = 0; index < texts.size(); ++index) {
                if (!take(texts[index], schema, unlocked)) indexes.push_back(index);
            }
        }
        std::vector<py::bytes> left;
        for (size_t index : indexes) left.push_back(records[index]);
        return left;
    }

    py::tuple hand_over() { return py::make_tuple(events_.hand_over(), markers_.hand_over(), events_.used_plans()); }

  private:
    static constexpr int kMostWrappers = 2;

    // A file's own schema counts as a wrapper.
    bool take(Text text, Schema of_file, Unlocked& unlocked) {
        const std::optional<Schema> leading = schemas_.take_checked(text);
        const Value* record = leading ? after_schema_.read(text, [&] { return document_.parse_rest(text); })
                                      : whole_.read(text, [&] { return document_.parse(text); });
        Schema schema = of_file;
        for (int wrappers = of_file.number != 0; has_kind(record, Kind::object); ++wrappers) {
            const auto& found = envelopes_.of(*record, [&] { return gathered<Envelope>(*record); });
            if (!found || found->unusual) return false;
            const Envelope& envelope = *found;
            if (!is_null(envelope.source)) {
                return envelope.source->kind == Kind::object && events_.read(envelope, schema, unlocked);
            }
            if (envelope.status) return markers_.read(envelope);
            if (wrappers == kMostWrappers) return false;
            if (envelope.payload) schema = schema_in(envelope, wrappers == (of_file.number != 0), leading);
            record = envelope.payload ? envelope.payload : envelope.key_or_topic ? envelope.value : nullptr;
        }
        return false;
    }

    Schema schema_in(const Envelope& wrapper, bool is_outermost, std::optional<Schema> leading) {
        if (!wrapper.schema) return is_outermost ? leading.value_or(Schema{}) : Schema{};
        if (is_outermost) schemas_.note_checked(wrapper.schema->json);
        return schemas_.of(wrapper.schema->json);
    }

    size_t record_size_;
    Document document_;
    KnownOutlines whole_{is_steady}, after_schema_{is_steady};
    Memo<std::optional<Envelope>> envelopes_;
    Schemas schemas_;
    EventReader events_;
    MarkerReader markers_;
};

}  // namespace replay
