// Says what an event of PostgreSQL or MySQL is and where it stands, as `reading/debezium/records.py` would.
#pragma once

#include "debezium_envelope.hpp"
#include "images.hpp"

namespace replay {

// In the order of `records.Framing`.
enum class Framing : uint8_t { framed, alone, loose };

// An event, but for its images. An empty text is null.
struct Change {
    bool is_postgresql = false;
    Operation operation = Operation::snapshot;
    Framing framing = Framing::alone;
    Text transaction, position, link;
    std::optional<int64_t> time;
};

class ChangeReader {
  public:
    // False leaves the record to Python. The texts hold until the next call.
    bool read(const Envelope& record, const Source& source, Change& change) {
        const Text connector = string_in(source.connector, scratch_);
        change.is_postgresql = same(connector, "postgresql");
        if (!change.is_postgresql && !same(connector, "mysql") && !same(connector, "mariadb")) return false;
        if (!read_operation(record, source, change)) return false;
        bool may_link = change.operation != Operation::snapshot;
        if (may_link && change.operation != Operation::upsert && !read_transaction(record, source, change, may_link)) {
            return false;
        }
        change.time = time_of(source.ts_ms, source.ts_us);
        return change.is_postgresql ? place_in_wal(source, may_link, change) : place_in_binlog(source, change);
    }

  private:
    // A row with a snapshot mark is left.
    bool read_operation(const Envelope& record, const Source& source, Change& change) {
        const Text op = string_in(record.op, scratch_);
        if (same(op, "u") || same(op, "d")) {
            change.operation = same(op, "u") ? Operation::update : Operation::remove;
            return true;
        }
        if (!same(op, "r") && !same(op, "c")) return false;
        const bool is_read = same(op, "r");
        const Text snapshot = is_null(source.snapshot) ? "false"sv : source.snapshot->plain_text(scratch_);
        if (same(snapshot, "incremental")) {
            change.operation = Operation::upsert;
            return true;
        }
        change.operation = is_read || same(snapshot, "true") ? Operation::snapshot : Operation::insert;
        return same(snapshot, "true") || same(snapshot, "false");
    }

    bool read_transaction(const Envelope& record, const Source& source, Change& change, bool& may_link) {
        TransactionBlock block;
        if (has_kind(record.transaction, Kind::object) && !gather(*record.transaction, block)) return false;
        change.transaction = string_in(block.id, transaction_);
        change.framing = change.transaction.empty() ? Framing::loose : Framing::framed;
        if (change.framing == Framing::loose) {
            change.transaction = change.is_postgresql ? digits_in(source.tx_id) : string_in(source.gtid, transaction_);
            return !change.is_postgresql || !change.transaction.empty() || is_null(source.tx_id);
        }
        const auto numbers = two_numbers_in(change.transaction);
        if (numbers) change.transaction = numbers->first;
        may_link = numbers.has_value();
        return true;
    }

    // `null` leaves the digits empty.
    REPLAY_INLINE static bool take_sequence_item(Text& content, Text& digits) {
        if (skip(content, "null")) return true;
        if (!skip(content, "\\\"")) return false;
        digits = take_digits(content);
        if (digits.empty() || digits.size() > kLongestPositionNumber) return false;
        digits = without_leading_zeros(digits);
        return skip(content, "\\\"");
    }

    // The last commit and the event's own LSN, from JSON inside a string.
    REPLAY_INLINE static bool read_sequence(const Value* member, Text& last_commit, Text& own) {
        if (!has_kind(member, Kind::string)) return true;
        Text content = member->content();
        return skip(content, "[") && take_sequence_item(content, last_commit) && skip(content, ",") &&
               take_sequence_item(content, own) && same(content, "]");
    }

    bool place_in_wal(const Source& source, bool may_link, Change& change) {
        Text lsn = digits_in(source.lsn);
        if (may_link) {
            Text last_commit, own;
            if (!read_sequence(source.sequence, last_commit, own)) return false;
            if (!last_commit.empty()) change.link = lone_number(link_, last_commit);
            if (change.operation == Operation::upsert && is_null(source.lsn)) lsn = own.empty() ? last_commit : own;
        }
        change.position = lone_number(position_, lsn);
        return !lsn.empty();
    }

    bool place_in_binlog(const Source& source, Change& change) {
        const Text offset = digits_in(source.pos), row = is_null(source.row) ? "0"sv : digits_in(source.row);
        if (offset.empty() || row.empty()) return false;
        change.position = binlog_position(position_, string_in(source.file, scratch_), offset, row);
        return !change.position.empty();
    }

    std::string scratch_, transaction_;
    Buffer position_, link_;
};

}  // namespace replay
