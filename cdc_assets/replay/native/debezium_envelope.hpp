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

template <typename Members>
std::optional<Members> gathered(const Value& object) {
    Members members;
    return gather(object, members) ? std::optional(members) : std::nullopt;
}

// The words that say what a record is and where it comes from.
inline bool is_steady(const Value& holder, const Value& member) {
    constexpr Text kOfSource[] = {"version", "connector", "name", "snapshot", "db", "schema", "table", "file"};
    const bool is_image = same(holder.name, "before") || same(holder.name, "after");
    if (!same(holder.name, "source")) return !is_image && same(member.name, "op");
    return std::find(std::begin(kOfSource), std::end(kOfSource), member.name) != std::end(kOfSource);
}

struct Envelope {
    const Value *before{}, *after{}, *source{}, *transaction{}, *op{}, *ts_ms{};
    const Value *status{}, *id{}, *event_count{}, *data_collections{};
    const Value *schema{}, *payload{}, *value{}, *key_or_topic{};
    const Value* unusual{};

    REPLAY_INLINE const Value** named(Text name) {
        if (same(name, "before")) return &before;
        if (same(name, "after")) return &after;
        if (same(name, "source")) return &source;
        if (same(name, "transaction")) return &transaction;
        if (same(name, "op")) return &op;
        if (same(name, "ts_ms")) return &ts_ms;
        if (same(name, "status")) return &status;
        if (same(name, "id")) return &id;
        if (same(name, "event_count")) return &event_count;
        if (same(name, "data_collections")) return &data_collections;
        if (same(name, "schema")) return &schema;
        if (same(name, "payload")) return &payload;
        if (same(name, "value")) return &value;
        if (same(name, "key") || same(name, "topic")) return &key_or_topic;
        if (same(name, "__op") || same(name, "__deleted") || same(name, "payload_error")) return &unusual;
        return nullptr;
    }
};

struct Source {
    const Value *connector{}, *name{}, *ts_ms{}, *ts_us{}, *snapshot{}, *db{}, *schema{}, *table{};
    const Value *sequence{}, *tx_id{}, *lsn{}, *gtid{}, *file{}, *pos{}, *row{};

    REPLAY_INLINE const Value** named(Text member) {
        if (same(member, "connector")) return &connector;
        if (same(member, "name")) return &name;
        if (same(member, "ts_ms")) return &ts_ms;
        if (same(member, "ts_us")) return &ts_us;
        if (same(member, "snapshot")) return &snapshot;
        if (same(member, "db")) return &db;
        if (same(member, "schema")) return &schema;
        if (same(member, "table")) return &table;
        if (same(member, "sequence")) return &sequence;
        if (same(member, "txId")) return &tx_id;
        if (same(member, "lsn")) return &lsn;
        if (same(member, "gtid")) return &gtid;
        if (same(member, "file")) return &file;
        if (same(member, "pos")) return &pos;
        if (same(member, "row")) return &row;
        return nullptr;
    }
};

struct TransactionBlock {
    const Value* id{};

    REPLAY_INLINE const Value** named(Text name) { return same(name, "id") ? &id : nullptr; }
};

struct Collection {
    const Value *name{}, *event_count{};
    size_t member_count = 0;

    REPLAY_INLINE const Value** named(Text member) {
        const Value** found = same(member, "data_collection") ? &name
                              : same(member, "event_count")   ? &event_count
                                                              : nullptr;
        member_count += found != nullptr;
        return found;
    }
};

// A member of another kind counts as absent, as it does in Python. Both give the empty text.
REPLAY_INLINE Text string_in(const Value* member, std::string& scratch) {
    return has_kind(member, Kind::string) ? member->plain_text(scratch) : Text{};
}

// Empty unless it is an integer that a position can hold.
inline Text digits_in(const Value* member) {
    const bool fits = has_kind(member, Kind::integer) && member->json[0] != '-';
    return fits && member->json.size() <= kLongestPositionNumber ? member->json : Text{};
}

// What `moments.time_of` gives.
REPLAY_INLINE std::optional<int64_t> time_of(const Value* millis, const Value* micros) {
    constexpr uint64_t kYear10000Millis = 253'402'300'800'000;
    const Text coarse = digits_in(millis), fine = digits_in(micros);
    const uint64_t time = coarse.size() <= 18 ? value_of(coarse) : 0;
    if (time == 0 || time >= kYear10000Millis) return {};
    const uint64_t exact = fine.size() <= 18 ? value_of(fine) : 0;
    return static_cast<int64_t>(exact / 1000 == time ? exact : time * 1000);
}

// The transaction and the LSN of an id such as `571:24023128`.
REPLAY_INLINE std::optional<std::pair<Text, Text>> two_numbers_in(Text id) {
    const Text transaction = take_digits(id);
    if (transaction.empty() || transaction.size() > kLongestPositionNumber) return {};
    if (!skip(id, ":") || !are_digits(id, kLongestPositionNumber)) return {};
    return std::pair(transaction, id);
}

}  // namespace replay
