// The members of a Debezium record that are read, as in `reading/debezium/envelope.py`. An absent one is null.
#pragma once

#include "json.hpp"
#include "positions.hpp"

namespace replay {

// Where a name comes twice the last counts. False if an escape may hide a name.
template <typename Members>
bool gather(const Value& object, Members& members) {
    for (const Value& value : object) {
        if (value.name_has_escape) return false;
        if (const Value** member = members.named(value.name)) *member = &value;
    }
    return true;
}

struct Envelope {
    const Value *before{}, *after{}, *source{}, *transaction{}, *op{}, *ts_ms{};
    const Value *status{}, *id{}, *event_count{}, *data_collections{};
    const Value *schema{}, *payload{}, *value{}, *key_or_topic{};
    const Value* unusual{};

    const Value** named(Text name) {
        if (name == "before"sv) return &before;
        if (name == "after"sv) return &after;
        if (name == "source"sv) return &source;
        if (name == "transaction"sv) return &transaction;
        if (name == "op"sv) return &op;
        if (name == "ts_ms"sv) return &ts_ms;
        if (name == "status"sv) return &status;
        if (name == "id"sv) return &id;
        if (name == "event_count"sv) return &event_count;
        if (name == "data_collections"sv) return &data_collections;
        if (name == "schema"sv) return &schema;
        if (name == "payload"sv) return &payload;
        if (name == "value"sv) return &value;
        if (name == "key"sv || name == "topic"sv) return &key_or_topic;
        if (name == "__op"sv || name == "__deleted"sv || name == "payload_error"sv) return &unusual;
        return nullptr;
    }
};

struct Source {
    const Value *connector{}, *name{}, *ts_ms{}, *ts_us{}, *snapshot{}, *db{}, *schema{}, *table{};
    const Value *sequence{}, *tx_id{}, *lsn{}, *gtid{}, *file{}, *pos{}, *row{};

    const Value** named(Text member) {
        if (member == "connector"sv) return &connector;
        if (member == "name"sv) return &name;
        if (member == "ts_ms"sv) return &ts_ms;
        if (member == "ts_us"sv) return &ts_us;
        if (member == "snapshot"sv) return &snapshot;
        if (member == "db"sv) return &db;
        if (member == "schema"sv) return &schema;
        if (member == "table"sv) return &table;
        if (member == "sequence"sv) return &sequence;
        if (member == "txId"sv) return &tx_id;
        if (member == "lsn"sv) return &lsn;
        if (member == "gtid"sv) return &gtid;
        if (member == "file"sv) return &file;
        if (member == "pos"sv) return &pos;
        if (member == "row"sv) return &row;
        return nullptr;
    }
};

struct TransactionBlock {
    const Value* id{};

    const Value** named(Text name) { return name == "id"sv ? &id : nullptr; }
};

struct Collection {
    const Value *name{}, *event_count{};
    size_t member_count = 0;

    const Value** named(Text member) {
        const Value** found = member == "data_collection"sv ? &name
                              : member == "event_count"sv   ? &event_count
                                                            : nullptr;
        member_count += found != nullptr;
        return found;
    }
};

// A member of another kind counts as absent, as it does in Python. Both give the empty text.
inline Text string_in(const Value* member, std::string& scratch) {
    return has_kind(member, Kind::string) ? member->plain_text(scratch) : Text{};
}

// Empty unless it is an integer that a position can hold.
inline Text digits_in(const Value* member) {
    const bool fits = has_kind(member, Kind::integer) && member->json[0] != '-';
    return fits && member->json.size() <= kLongestPositionNumber ? member->json : Text{};
}

// What `moments.time_of` gives.
inline std::optional<int64_t> time_of(const Value* millis, const Value* micros) {
    constexpr uint64_t kYear10000Millis = 253'402'300'800'000;
    const Text coarse = digits_in(millis), fine = digits_in(micros);
    const uint64_t time = coarse.size() <= 18 ? value_of(coarse) : 0;
    if (time == 0 || time >= kYear10000Millis) return {};
    const uint64_t exact = fine.size() <= 18 ? value_of(fine) : 0;
    return static_cast<int64_t>(exact / 1000 == time ? exact : time * 1000);
}

// The transaction and the LSN of an id such as `571:24023128`.
inline std::optional<std::pair<Text, Text>> two_numbers_in(Text id) {
    const Text transaction = take_digits(id);
    if (transaction.empty() || transaction.size() > kLongestPositionNumber) return {};
    if (!skip(id, ":") || !are_digits(id, kLongestPositionNumber)) return {};
    return std::pair(transaction, id);
}

}  // namespace replay
