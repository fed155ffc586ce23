// Reads BEGIN and END records into columns, as `reading/debezium/markers.py` would.
#pragma once

#include "columns.hpp"
#include "debezium_envelope.hpp"
#include "packing.hpp"
#include "text_map.hpp"

namespace replay {

class MarkerReader {
  public:
    explicit MarkerReader(const std::vector<std::string>& scope) {
        for (const std::string& table : scope) scope_.add(table);
    }

    // False leaves the record to Python.
    bool read(const Envelope& record) {
        const Text status = string_in(record.status, scratch_);
        const bool is_end = same(status, "END");
        if (!is_end && !same(status, "BEGIN")) return false;
        Marker marker;
        if (!read_id(string_in(record.id, scratch_), marker) || (is_end && !read_counts(record, marker))) return false;
        is_end_.add(is_end);
        transaction_.add(marker.transaction);
        position_.add_unless_empty(marker.position);
        time_.add(time_of(record.ts_ms, nullptr));
        counts_.add_unless_empty(marker.counts);
        total_.add(marker.total);
        interleaved_.add(!marker.position.empty());
        fallback_.add_unless_empty(marker.fallback);
        series_.add_unless_empty(marker.series);
        number_.add(marker.number);
        return true;
    }

    py::dict hand_over() {
        using py::arg;
        return py::dict(arg("is_end") = is_end_.hand_over(), arg("transaction") = transaction_.hand_over(),
                        arg("position") = position_.hand_over(), arg("time") = time_.hand_over(),
                        arg("counts") = counts_.hand_over(), arg("total") = total_.hand_over(),
                        arg("interleaved") = interleaved_.hand_over(), arg("fallback") = fallback_.hand_over(),
                        arg("series") = series_.hand_over(), arg("number") = number_.hand_over());
    }

  private:
    // An empty text is null.
    struct Marker {
        Text transaction, position, counts, fallback, series;
        std::optional<int64_t> total;
        int64_t number = 0;
    };

    static bool is_gtid_series(Text text) {
        constexpr size_t kUuidSize = 36;
        if (text.size() < kUuidSize) return false;
        for (size_t index = 0; index < kUuidSize; ++index) {
            const bool is_dash = index == 8 || index == 13 || index == 18 || index == 23;
            if (is_dash ? text[index] != '-' : hex_digit(text[index]) < 0) return false;
        }
        text.remove_prefix(kUuidSize);
        const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
        const auto is_in_tag = [&](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
        return text.empty() || (skip(text, ":") && !text.empty() && std::all_of(text.begin(), text.end(), is_in_tag));
    }

    // Of PostgreSQL, MySQL or MariaDB. The last number of each id follows a separator that tells them apart.
    bool read_id(Text id, Marker& marker) {
        if (const auto numbers = two_numbers_in(id)) {
            marker.transaction = numbers->first;
            marker.position = lone_number(place_, without_leading_zeros(numbers->second));
            return true;
        }
        marker.transaction = id;
        const size_t separator = id.find_last_not_of("0123456789");
        if (separator == Text::npos || !are_digits(id.substr(separator + 1), 18)) return false;
        Text start = id.substr(0, separator);
        const Text last = id.substr(separator + 1);
        if (id[separator] == '=') {
            constexpr Text kBeforeOffset = ",pos";
            if (!skip(start, "file=") || start.size() < kBeforeOffset.size()) return false;
            const Text file = start.substr(0, start.size() - kBeforeOffset.size());
            marker.fallback = binlog_position(place_, file, without_leading_zeros(last), "1");
            return start.substr(file.size()) == kBeforeOffset;
        }
        marker.number = static_cast<int64_t>(value_of(last));
        if (id[separator] == ':') return is_gtid_series(marker.series = start);
        marker.series = take_digits(start);
        return id[separator] == '-' && are_digits(marker.series, 18) && skip(start, "-") && are_digits(start, 18);
    }

    static std::optional<int64_t> count_in(const Value* member) {
        const Text digits = digits_in(member);
        if (digits.empty() || digits.size() > 12) return {};
        return static_cast<int64_t>(value_of(digits));
    }

    bool read_counts(const Envelope& record, Marker& marker) {
        const bool has_list = has_kind(record.data_collections, Kind::array);
        by_table_.clear();
        if (has_list && !read_list(*record.data_collections)) return false;
        if (by_table_.empty()) {
            marker.total = count_in(record.event_count);
            if (!has_list || marker.total != 0) return marker.total.has_value();
            marker.total.reset();
        }
        packed_.clear();
        pack_array_start(packed_, by_table_.size());
        for (const auto& [table, count] : by_table_) {
            pack_array_start(packed_, 2);
            pack_string(packed_, table);
            pack_count(packed_, static_cast<uint64_t>(count));
        }
        marker.counts = packed_;
        return true;
    }

    // False if it names a table twice.
    bool read_list(const Value& list) {
        for (const Value& entry : list) {
            Collection collection;
            if (entry.kind != Kind::object || !gather(entry, collection) || collection.member_count != 2) return false;
            const auto count = count_in(collection.event_count);
            if (!count || !has_kind(collection.name, Kind::string) || collection.name->has_escape) return false;
            Text table = collection.name->content();
            if (table.empty()) return false;
            if (std::count(table.begin(), table.end(), '.') >= 2 && !scope_.find(table)) {
                table.remove_prefix(table.find('.') + 1);
            }
            by_table_.emplace_back(table, *count);
        }
        std::sort(by_table_.begin(), by_table_.end());
        const auto same_table = [](const auto& one, const auto& other) { return one.first == other.first; };
        return std::adjacent_find(by_table_.begin(), by_table_.end(), same_table) == by_table_.end();
    }

    TextMap<bool> scope_;
    Flags is_end_, interleaved_;
    Texts transaction_, position_, counts_, fallback_, series_;
    Numbers<int64_t> time_, total_, number_;

    // Of the record at hand.
    std::vector<std::pair<Text, int64_t>> by_table_;
    std::string scratch_, packed_;
    Buffer place_;
};

}  // namespace replay
