// PostgreSQL's usual events and markers. It takes only what `debezium/reader.py` would read in just the same way.
#pragma once

#include <set>
#include <string>

#include "columns.hpp"
#include "images.hpp"
#include "records.hpp"

class PostgresReader {
  public:
    PostgresReader(py::object plan_of, std::vector<std::string> placeholders, py::object digest, int nesting)
        : scanner_(nesting), images(std::move(plan_of), std::move(placeholders)), digest_(std::move(digest)) {}

    bool read(Text line, std::int64_t record_id) {
        if (!scanner_.read(line)) return false;
        Record& record = scanner_.record;
        return record.has_source ? read_event(record, record_id) : read_marker(record, record_id);
    }

  private:
    RecordScanner scanner_;

  public:
    ImageReader images;
    EventColumns events;
    MarkColumns marks;
    std::set<std::string, std::less<>> log_names;

  private:
    static constexpr std::int64_t kYear10000Millis = 253'402'300'800'000, kCountLimit = std::int64_t{1} << 53;

    struct Chain {
        std::optional<Text> transaction_id;
        Text framing = "alone", previous_commit;
    };

    bool read_event(Record& record, std::int64_t record_id) {
        const Source& source = record.source;
        const Text operation = operation_of(record.op.plain(), source.snapshot.plain()), log_name = source.name.plain();
        const auto time = read_time(source.ts_ms, source.ts_us);
        if (!is(source.connector.plain(), "postgresql") || operation.empty() || log_name.empty()) return false;
        if (source.schema.plain().empty() || source.table.plain().empty()) return false;
        if (!json::natural(source.lsn.text) || !time) return false;
        Chain chain;
        if (!is(operation, "snapshot") && !(read_link(source.sequence, chain) && read_id(record, chain))) return false;

        table_.clear() << source.schema.plain() << '.' << source.table.plain();
        digested_.clear();
        chain.transaction_id ? digested_ << "[\"" << *chain.transaction_id << "\"," : digested_ << "[null,";
        if (!images.read(record, table_, scanner_.schemas, is(operation, "delete"), digested_)) return false;

        events.content.add(static_cast<std::int64_t>(digest(digested_ << ']') >> 4));
        events.shape_id.add(images.accept(record, is(operation, "update")));
        events.record_id.add(record_id);
        events.table_name.add(table_);
        events.operation.add(operation);
        events.position.add_position(source.lsn.text);
        events.key.add(images.key);
        events.transaction_id.add(chain.transaction_id);
        events.framing.add(chain.framing);
        events.commits_later.add(!is(operation, "snapshot"));
        events.previous_commit.add_position(chain.previous_commit);
        events.committed_at.add(time);
        events.image.add(images.cells);
        if (log_names.find(log_name) == log_names.end()) log_names.emplace(log_name);
        return true;
    }

    bool read_marker(Record& record, std::int64_t record_id) {
        const bool is_end = is(record.status.plain(), "END");
        const auto [transaction_id, lsn] = split_id(record.id);
        const auto time = read_time(record.ts_ms, {});
        if ((!is_end && !is(record.status.plain(), "BEGIN")) || transaction_id.empty()) return false;
        if (!time && !record.ts_ms.is_missing()) return false;
        digested_.clear() << "[0," << record.id.text << ',';  // as `marker_says` spells it
        if (is_end && !append_counts(record.counts, digested_)) return false;
        const auto says = static_cast<std::int64_t>(digest(digested_ << (is_end ? "]" : "null]")));

        for (std::size_t row = 0; row < (is_end ? record.counts.size() : 1); ++row) {
            marks.record_id.add(record_id);
            marks.is_record.add(row == 0);
            marks.digest.add(says);
            marks.kind.add(is_end ? "end" : "begin");
            marks.transaction_id.add(transaction_id);
            marks.position.add_position(lsn);
            marks.committed_at.add(time);
            marks.needs_begin.add(false);
            marks.table_name.add(is_end ? std::optional(record.counts[row].data_collection.plain()) : std::nullopt);
            marks.event_count.add(is_end ? json::natural(record.counts[row].event_count.text) : std::nullopt);
        }
        return true;
    }

    // Sorts the counts. Each table must be named once, and without a database before it.
    static bool append_counts(std::vector<Count>& counts, Buffer& out) {
        const auto by_name = [](auto& a, auto& b) { return a.data_collection.plain() < b.data_collection.plain(); };
        std::sort(counts.begin(), counts.end(), by_name);
        Text previous;
        for (const Count& count : counts) {
            const Text name = count.data_collection.plain();
            if (name == previous || name.find('.') != name.rfind('.')) return false;
            if (json::natural(count.event_count.text).value_or(kCountLimit) >= kCountLimit) return false;
            out << (previous.empty() ? '{' : ',') << count.data_collection.text << ':' << count.event_count.text;
            previous = name;
        }
        out << '}';
        return !counts.empty();
    }

    static Text operation_of(Text op, Text snapshot) {
        if (is(op, "r") && (is(snapshot, "true") || is(snapshot, "false"))) return "snapshot";
        if (!is(snapshot, "false")) return {};
        return is(op, "u") ? "update" : is(op, "c") ? "insert" : is(op, "d") ? "delete" : Text();
    }

    static std::optional<std::int64_t> read_time(const json::Value& ts_ms, const json::Value& ts_us) {
        const std::int64_t millis = json::natural(ts_ms.text).value_or(0),
                           micros = json::natural(ts_us.text).value_or(0);
        if (millis == 0 || millis >= kYear10000Millis) return std::nullopt;
        return micros / 1000 == millis ? micros : millis * 1000;
    }

    // The two numbers of an id such as "766:26766000", or else nothing.
    static std::pair<Text, Text> split_id(const json::Value& id) {
        const Text text = id.plain();
        const std::size_t colon = text.find(':');
        if (colon == Text::npos || !json::natural(text.substr(0, colon)) || !json::natural(text.substr(colon + 1)))
            return {};
        return {text.substr(0, colon), text.substr(colon + 1)};
    }

    static bool read_id(const Record& record, Chain& chain) {
        const bool is_loose = record.transaction_id.is_missing();
        chain.framing = is_loose ? "loose" : "framed";
        chain.transaction_id = is_loose ? record.source.tx_id.text : split_id(record.transaction_id).first;
        return json::natural(*chain.transaction_id).has_value();
    }

    // A sequence is "[\"990\",\"1040\"]", or "[null,\"1040\"]" before the first commit.
    static bool read_link(const json::Value& sequence, Chain& chain) {
        if (sequence.is_missing()) return true;
        Text rest = sequence.text;
        const auto take = [&](Text known) {
            return rest.substr(0, known.size()) == known && (rest.remove_prefix(known.size()), true);
        };
        const auto take_number = [&](Text& digits) {
            if (!take("\\\"")) return false;
            digits = rest.substr(0, rest.find('\\'));
            return json::natural(digits) && take(digits) && take("\\\"");
        };
        Text own;
        return take("\"[") && (take("null") || take_number(chain.previous_commit)) && take(",") && take_number(own) &&
               is(rest, "]\"");
    }

    std::uint64_t digest(Text text) const { return digest_(py::bytes(text)).cast<std::uint64_t>(); }

    py::object digest_;
    Buffer table_, digested_;
};
