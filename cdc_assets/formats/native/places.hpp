// Where PostgreSQL's and MySQL's records stand, as `debezium/connectors.py` and `markers.py` place them.
#pragma once

#include "forms.hpp"
#include "records.hpp"

// Appends digits as `positions.sortable_number` spells them.
inline Buffer& append_sortable(Text digits, Buffer& out) {
    return out << static_cast<char>(64 + digits.size()) << digits;
}

// The two numbers of an id such as "766:26766000", or else nothing.
inline std::pair<Text, Text> split_id(Text id) {
    const std::size_t colon = id.find(':');
    if (colon == Text::npos || !json::is_natural(id.substr(0, colon)) || !json::is_natural(id.substr(colon + 1)))
        return {};
    return {id.substr(0, colon), id.substr(colon + 1)};
}

inline bool append_binlog_position(Text file, Text offset, Text row, Buffer& out) {
    const std::size_t dot = file.rfind('.');
    if (dot == Text::npos || dot == 0 || !json::is_natural(offset) || !json::is_natural(row)) return false;
    Text number = file.substr(dot + 1);
    if (number.size() > 18) return false;
    while (number.size() > 1 && number[0] == '0') number.remove_prefix(1);
    if (!json::is_natural(number)) return false;
    for (Text part : {number, offset, row}) append_sortable(part, out);
    out << '}' << file << "\x03\x04" << file << ':' << offset << ':' << row;
    return true;
}

// In both of these, an empty text stands for null.
struct EventPlace {
    Text connector, transaction_id, framing;
    Buffer table, position, previous_commit, log_name;
    bool commits_later = false;

    bool read(const Record& record, bool is_snapshot) {
        const Source& source = record.source;
        const Text named = source.connector.plain();
        const Text qualifier = (source.schema.is_missing() ? source.db : source.schema).plain();
        if (qualifier.empty() || source.table.plain().empty() || source.name.plain().empty()) return false;
        table.clear() << qualifier << '.' << source.table.plain();
        log_name.clear() << source.name.plain();
        position.clear();
        previous_commit.clear();
        transaction_id = {};
        framing = is_snapshot ? "alone" : record.transaction_id.is_missing() ? "loose" : "framed";
        if (is(named, "postgresql")) return read_postgresql(record, is_snapshot);
        return (is(named, "mysql") || is(named, "mariadb")) && read_mysql(record, is_snapshot);
    }

  private:
    bool read_postgresql(const Record& record, bool is_snapshot) {
        connector = "postgresql";
        commits_later = !is_snapshot;
        if (!record.source.lsn.is_natural()) return false;
        append_sortable(record.source.lsn.text, position);
        if (is_snapshot) return true;
        transaction_id =
            is(framing, "loose") ? record.source.tx_id.text : split_id(record.transaction_id.plain()).first;
        return json::is_natural(transaction_id) &&
               (record.source.sequence.is_missing() || read_link(record.source.sequence.text));
    }

    // A sequence is "[\"990\",\"1040\"]", or "[null,\"1040\"]" before the first commit.
    bool read_link(Text rest) {
        const auto take = [&](Text known) {
            if (rest.substr(0, known.size()) != known) return false;
            rest.remove_prefix(known.size());
            return true;
        };
        const auto take_number = [&](Text& digits) {
            if (!take("\\\"")) return false;
            digits = rest.substr(0, rest.find('\\'));
            return json::is_natural(digits) && take(digits) && take("\\\"");
        };
        Text previous, own;
        if (!take("\"[") || !(take("null") || take_number(previous)) || !take(",") || !take_number(own)) return false;
        if (!previous.empty()) append_sortable(previous, previous_commit);
        return is(rest, "]\"");
    }

    bool read_mysql(const Record& record, bool is_snapshot) {
        const Source& source = record.source;
        const Text file = source.file.plain();
        connector = "mysql";
        commits_later = false;
        if (!append_binlog_position(file, source.pos.text, source.row.text, position)) return false;
        log_name << '/' << file.substr(0, file.rfind('.'));
        if (is_snapshot || (is(framing, "loose") && source.gtid.is_missing())) return true;
        transaction_id = (is(framing, "loose") ? source.gtid : record.transaction_id).plain();
        return transaction_id.find_first_not_of("0123456789:") != Text::npos;  // or else it reads as PostgreSQL's
    }
};

struct MarkerPlace {
    Text transaction_id, series;
    std::optional<std::int64_t> series_number;
    Buffer position, fallback_position;

    bool read(Text id) {
        transaction_id = id;
        series = {};
        series_number.reset();
        position.clear();
        fallback_position.clear();
        if (const auto [transaction, lsn] = split_id(id); !lsn.empty()) {
            transaction_id = transaction;
            append_sortable(lsn, position);
            return true;
        }
        return is(id.substr(0, 5), "file=") ? read_offset(id.substr(5)) : read_gtid(id);
    }

  private:
    bool read_offset(Text text) {
        const std::size_t comma = text.rfind(",pos=");
        return comma != Text::npos &&
               append_binlog_position(text.substr(0, comma), text.substr(comma + 5), "1", fallback_position);
    }

    bool read_gtid(Text id) {
        constexpr Text kPattern = "00000000-0000-0000-0000-000000000000:";
        if (id.size() <= kPattern.size()) return false;
        for (std::size_t at = 0; at < kPattern.size(); ++at) {
            if (kPattern[at] == '0' ? json::kHexDigits.find(id[at]) == Text::npos : id[at] != kPattern[at])
                return false;
        }
        series = id.substr(0, kPattern.size() - 1);
        return (series_number = json::natural(id.substr(kPattern.size()))).has_value();
    }
};
