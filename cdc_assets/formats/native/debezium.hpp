// Usual events and markers. It takes only what `debezium/reader.py` would read in just the same way.
#pragma once

#include <set>
#include <string>

#include "images.hpp"
#include "normal.hpp"
#include "places.hpp"
#include "records.hpp"

class DebeziumReader {
  public:
    DebeziumReader(py::object plan_of, std::vector<std::string> placeholders, py::object digest, int nesting)
        : images(std::move(plan_of), std::move(placeholders)), scanner_(nesting), digest_(std::move(digest)) {}

    ImageReader images;
    EventColumns events;
    MarkColumns marks;
    std::set<std::string, std::less<>> log_names;

    bool read(Text line, std::int64_t record_id) {
        if (!scanner_.read(line)) return false;
        Record& record = scanner_.record;
        return record.has_source ? read_event(record, record_id) : read_marker(record, record_id);
    }

  private:
    static constexpr std::int64_t kYear10000Millis = 253'402'300'800'000, kCountLimit = std::int64_t{1} << 53;

    bool read_event(Record& record, std::int64_t record_id) {
        const Text operation = operation_of(record.op.plain(), record.source.snapshot.plain());
        if (operation.empty() || !event_.read(record, is(operation, "snapshot"))) return false;
        digested_.clear() << '[';
        event_.transaction_id.empty() ? digested_ << "null," : digested_ << '"' << event_.transaction_id << "\",";
        const Origin origin{event_.connector, event_.table, record.schema, scanner_.schemas.text(record.schema)};
        if (!images.read(record, origin, is(operation, "delete"), digested_)) return false;

        events.content.add(static_cast<std::int64_t>(digest(digested_ << ']') >> 4));
        events.shape_id.add(images.accept(record, is(operation, "update")));
        events.record_id.add(record_id);
        events.table_name.add(event_.table);
        events.operation.add(operation);
        events.position.add(event_.position);
        events.key.add(images.key);
        events.transaction_id.add_unless_empty(event_.transaction_id);
        events.framing.add(event_.framing);
        events.commits_later.add(event_.commits_later);
        events.previous_commit.add_unless_empty(event_.previous_commit);
        events.committed_at.add(read_time(record.source.ts_ms, record.source.ts_us));
        events.image.add(images.cells);
        if (log_names.find(Text(event_.log_name)) == log_names.end()) log_names.emplace(event_.log_name);
        return true;
    }

    bool read_marker(Record& record, std::int64_t record_id) {
        const bool is_end = is(record.status.plain(), "END");
        if ((!is_end && !is(record.status.plain(), "BEGIN")) || !marker_.read(record.id.plain())) return false;
        const auto time = read_time(record.ts_ms, {});
        digested_.clear() << "[0," << record.id.text << ',';  // as `marker_says` spells it
        if (is_end && !append_counts(record.counts, digested_)) return false;
        const auto says = static_cast<std::int64_t>(digest(digested_ << (is_end ? "]" : "null]")));

        for (std::size_t row = 0; row < (is_end ? record.counts.size() : 1); ++row) {
            marks.record_id.add(record_id);
            marks.is_record.add(row == 0);
            marks.digest.add(says);
            marks.kind.add(is_end ? "end" : "begin");
            marks.transaction_id.add(marker_.transaction_id);
            marks.position.add_unless_empty(marker_.position);
            marks.fallback_position.add_unless_empty(marker_.fallback_position);
            marks.series.add_unless_empty(marker_.series);
            marks.series_number.add(marker_.series_number);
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
        const std::int64_t millis = json::natural(ts_ms.text).value_or(0);
        const std::int64_t micros = json::natural(ts_us.text).value_or(0);
        if (millis == 0 || millis >= kYear10000Millis) return std::nullopt;
        return micros / 1000 == millis ? micros : millis * 1000;
    }

    std::uint64_t digest(Text text) const { return digest_(py::bytes(text)).cast<std::uint64_t>(); }

    RecordScanner scanner_;
    py::object digest_;
    EventPlace event_;
    MarkerPlace marker_;
    Buffer digested_;
};
