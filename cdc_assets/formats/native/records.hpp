// Take a Debezium record out of its wrappers, and find the members that `debezium/record.py` names.
#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "canonical.hpp"

// The distinct embedded schemas. A record's is most of its text, and seldom differs from a recent one.
class Schemas {
  public:
    Schemas() { texts_.emplace_back(); }

    static constexpr std::size_t kNone = 0;

    const std::string& text(std::size_t number) const { return texts_[number]; }

    bool read(json::Scanner& scanner, int levels, std::size_t& number) {
        for (std::size_t recent : recent_) {
            if (scanner.skip(texts_[recent])) return number = recent, true;
        }
        json::Value schema;
        if (!scanner.read(schema)) return false;
        if (schema.kind == json::Kind::Null) return number = kNone, true;
        auto known = numbers_.find(schema.text);
        if (known == numbers_.end()) {
            // It may come again inside both wrappers, where fewer levels are left for it.
            if (schema.text[0] != '{' || !json::Scanner(schema.text, levels - 2).ignore()) return false;
            if ((bytes_ += schema.text.size()) > kMostBytes) return false;
            const Text kept = texts_.emplace_back(schema.text);
            known = numbers_.emplace(kept, texts_.size() - 1).first;
        }
        if (recent_.size() == kMostRecent) recent_.pop_back();
        recent_.push_front(number = known->second);
        return true;
    }

  private:
    static constexpr std::size_t kMostRecent = 16, kMostBytes = 1 << 24;

    std::deque<std::string> texts_;
    std::unordered_map<Text, std::size_t> numbers_;
    std::deque<std::size_t> recent_;
    std::size_t bytes_ = 0;
};

struct Source {
    json::Value connector, name, db, schema, table, snapshot, ts_ms, ts_us, tx_id, lsn, sequence, file, pos, row, gtid;
};

struct Image {
    bool is_given = false;
    json::Members members;
};

struct Count {
    json::Value data_collection, event_count;
};

// Where a name comes twice, the last value stands.
struct Record {
    bool has_source = false;
    Source source;
    Image before, after;
    json::Value op, transaction_id, status, id, ts_ms;
    std::vector<Count> counts;
    std::size_t schema = Schemas::kNone;

    void clear() {
        has_source = before.is_given = after.is_given = false;
        op = transaction_id = status = id = ts_ms = {};
        counts.clear();
        schema = Schemas::kNone;
    }
};

class RecordScanner {
  public:
    explicit RecordScanner(int nesting) : levels_(std::min(nesting, json::kMostLevels)) {}

    Schemas schemas;
    Record record;  // of the last line; it points into that, and into this scanner

    bool read(Text line) {
        record.clear();
        return read_whole(line, 0);
    }

  private:
    static constexpr int kMostWrappers = 2;

    struct Wrapper {
        bool has_payload = false, has_value = false, names_topic_or_key = false, has_own_members = false;
        std::size_t schema = Schemas::kNone;
    };

    bool read_whole(Text text, int wrappers) {
        json::Scanner scanner(text, levels_);
        return read_object(scanner, wrappers) && scanner.has_ended();
    }

    bool read_object(json::Scanner& scanner, int wrappers) {
        Wrapper wrapper;
        if (!scanner.object([&](Text name) { return read_member(scanner, name, wrapper, wrappers); })) return false;
        if (!wrapper.has_payload && !wrapper.has_value) return is_schema_settled_ = false, true;
        if (wrapper.has_payload && !is_schema_settled_) record.schema = wrapper.schema, is_schema_settled_ = true;
        return !wrapper.has_own_members && (wrapper.has_payload || wrapper.names_topic_or_key);
    }

    bool read_member(json::Scanner& scanner, Text name, Wrapper& wrapper, int wrappers) {
        if (is(name, "payload") || is(name, "value")) {
            if (wrapper.has_payload || wrapper.has_value || wrappers == kMostWrappers) return false;
            (is(name, "payload") ? wrapper.has_payload : wrapper.has_value) = true;
            return read_content(scanner, wrappers);
        }
        if (is(name, "schema")) return schemas.read(scanner, levels_, wrapper.schema);
        if (is(name, "topic") || is(name, "key")) return wrapper.names_topic_or_key = true, scanner.ignore();
        if (const auto is_valid = read_own_member(scanner, name)) return wrapper.has_own_members = true, *is_valid;
        return !is(name, "__op") && !is(name, "__deleted") && !is(name, "payload_error") && scanner.ignore();
    }

    bool read_content(json::Scanner& scanner, int wrappers) {
        if (scanner.peek() != '"') return read_object(scanner, wrappers + 1);
        json::Value quoted;
        if (!scanner.read(quoted)) return false;
        json::append_unquoted(quoted.text, unquoted_[wrappers].clear());
        return read_whole(unquoted_[wrappers], wrappers + 1);
    }

    // Nothing for a name that no event or marker has.
    std::optional<bool> read_own_member(json::Scanner& scanner, Text name) {
        if (is(name, "before")) return read_image(scanner, record.before);
        if (is(name, "after")) return read_image(scanner, record.after);
        if (is(name, "source")) return read_source(scanner);
        if (is(name, "transaction")) return read_transaction(scanner);
        if (is(name, "op")) return scanner.read(record.op);
        if (is(name, "ts_ms")) return scanner.read(record.ts_ms);
        if (is(name, "status")) return scanner.read(record.status);
        if (is(name, "id")) return scanner.read(record.id);
        if (is(name, "data_collections")) return read_counts(scanner);
        return std::nullopt;
    }

    static bool read_image(json::Scanner& scanner, Image& image) {
        image.is_given = scanner.peek() == '{';
        return image.is_given ? json::read_members(scanner, image.members) : scanner.null();
    }

    bool read_source(json::Scanner& scanner) {
        Source& source = record.source = {};
        record.has_source = true;
        return scanner.object([&](Text name) {
            if (is(name, "connector")) return scanner.read(source.connector);
            if (is(name, "name")) return scanner.read(source.name);
            if (is(name, "schema")) return scanner.read(source.schema);
            if (is(name, "table")) return scanner.read(source.table);
            if (is(name, "snapshot")) return scanner.read(source.snapshot);
            if (is(name, "ts_ms")) return scanner.read(source.ts_ms);
            if (is(name, "ts_us")) return scanner.read(source.ts_us);
            if (is(name, "txId")) return scanner.read(source.tx_id);
            if (is(name, "db")) return scanner.read(source.db);
            if (is(name, "file")) return scanner.read(source.file);
            if (is(name, "pos")) return scanner.read(source.pos);
            if (is(name, "row")) return scanner.read(source.row);
            if (is(name, "gtid")) return scanner.read(source.gtid);
            if (is(name, "lsn")) return scanner.read(source.lsn);
            return is(name, "sequence") ? scanner.read(source.sequence) : scanner.ignore();
        });
    }

    bool read_transaction(json::Scanner& scanner) {
        record.transaction_id = {};
        return scanner.null() || scanner.object([&](Text name) {
            return is(name, "id") ? scanner.read(record.transaction_id) : scanner.ignore();
        });
    }

    bool read_counts(json::Scanner& scanner) {
        record.counts.clear();
        return scanner.null() || scanner.array([&] {
            Count& count = record.counts.emplace_back();
            return scanner.object([&](Text name) {
                if (is(name, "data_collection")) return scanner.read(count.data_collection);
                return is(name, "event_count") ? scanner.read(count.event_count) : scanner.ignore();
            });
        });
    }

    int levels_;
    bool is_schema_settled_ = false;  // the innermost wrapper with a payload gives the schema
    Buffer unquoted_[kMostWrappers];
};
