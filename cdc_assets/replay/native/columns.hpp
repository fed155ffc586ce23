// Reads and builds Arrow arrays in their own memory layout, without Arrow's library.
#pragma once

#include <stdexcept>
#include <vector>

#include "python.hpp"

namespace replay {

REPLAY_INLINE bool bit_at(const char* bits, size_t index) {
    return static_cast<unsigned char>(bits[index / 8]) >> index % 8 & 1;
}

// Keeps the buffers of a `pyarrow.Array` in place.
class Array {
  public:
    explicit Array(py::handle array)
        : size(py::len(array)),
          first(array.attr("offset").cast<size_t>()),
          null_count(array.attr("null_count").cast<size_t>()) {
        for (py::handle buffer : array.attr("buffers")()) buffers_.emplace_back(buffer);
    }

    Text buffer(size_t index, size_t least_bits) const {
        const Text found = buffers_.at(index).text();
        if (size && found.size() * 8 < least_bits) throw std::length_error("a buffer is too short");
        return found;
    }

    const size_t size, first, null_count;

  private:
    std::vector<Borrowed> buffers_;
};

// A view of an array, which must outlive it. Loops take a copy, which stays in registers while they write bytes.
class Column {
  public:
    size_t size() const { return size_; }
    bool has_nulls() const { return null_count_ != 0; }
    bool is_all_null() const { return null_count_ == size_; }
    REPLAY_INLINE bool is_given(size_t row) const { return !null_count_ || bit_at(validity_, first_ + row); }

  protected:
    explicit Column(const Array& array)
        : size_(array.size),
          first_(array.first),
          null_count_(array.null_count),
          validity_(array.buffer(0, null_count_ ? first_ + size_ : 0).data()) {}

    size_t size_, first_, null_count_;

  private:
    const char* validity_;
};

// Of text or bytes.
class TextColumn : public Column {
  public:
    explicit TextColumn(const Array& array)
        : Column(array), offsets_(array.buffer(1, (first_ + size_ + 1) * 32).data()), data_(array.buffer(2, 0)) {}
    explicit TextColumn(Array&&) = delete;

    bool has_bytes() const { return size_ && offset(0) != offset(size_); }

    // It means nothing for a row that is null.
    REPLAY_INLINE Text operator[](size_t row) const {
        const size_t start = offset(row), end = offset(row + 1);
        if (start > end || end > data_.size()) throw std::length_error("an offset lies outside its array");
        return {data_.data() + start, end - start};
    }

  private:
    REPLAY_INLINE size_t offset(size_t row) const { return load<uint32_t>(offsets_ + (first_ + row) * 4); }

    const char* offsets_;
    Text data_;
};

// Of numbers or flags.
class FixedColumn : public Column {
  public:
    FixedColumn(const Array& array, size_t bits)
        : Column(array), values_(array.buffer(1, (first_ + size_) * bits).data()) {}
    FixedColumn(Array&&, size_t) = delete;

    REPLAY_INLINE bool flag(size_t row) const { return bit_at(values_, first_ + row); }

    template <typename Item>
    REPLAY_INLINE Item item(size_t row) const {
        return load<Item>(values_ + (first_ + row) * sizeof(Item));
    }

  private:
    const char* values_;
};

class Bits {
  public:
    size_t size() const { return size_; }

    // `test` is asked about each index below the count.
    template <typename Test>
    void add_each(size_t count, Test test) {
        add_words(count, [&](size_t start, size_t length) {
            uint64_t word = 0;
            for (size_t place = 0; place < length; ++place) word |= uint64_t{test(start + place)} << place;
            return word;
        });
    }

    void add_many(bool bit, size_t count) {
        add_words(count, [bit](size_t, size_t length) { return bit ? UINT64_MAX >> (64 - length) : 0; });
    }

    REPLAY_INLINE void add(bool bit) {
        word_ |= uint64_t{bit} << size_ % 64;
        if (++size_ % 64 == 0) flush();
    }

    py::object hand_over() {
        flush();
        size_ = 0;
        return bytes_.hand_over();
    }

  private:
    template <typename WordOf>
    REPLAY_INLINE void add_words(size_t count, WordOf word_of) {
        for (size_t start = 0; start < count;) {
            const size_t length = std::min(count - start, 64 - size_ % 64);
            word_ |= word_of(start, length) << size_ % 64;
            start += length;
            if ((size_ += length) % 64 == 0) flush();
        }
    }

    void flush() {
        char* bytes = bytes_.extend(8);
        for (int index = 0; index < 8; ++index) bytes[index] = static_cast<char>(word_ >> 8 * index);
        word_ = 0;
    }

    Buffer bytes_;
    uint64_t word_ = 0;
    size_t size_ = 0;
};

// Each builder hands over the length and the buffers of an array, as `buffers.of_built` takes them.
template <typename... Buffers>
py::tuple built(Bits& validity, Buffers&... buffers) {
    const size_t length = validity.size();
    return py::make_tuple(length, py::make_tuple(validity.hand_over(), buffers.hand_over()...));
}

class Flags {
  public:
    REPLAY_INLINE void add(std::optional<bool> flag) {
        validity_.add(flag.has_value());
        values_.add(flag.value_or(false));
    }

    py::tuple hand_over() { return built(validity_, values_); }

  private:
    Bits validity_, values_;
};

template <typename Number>
class Numbers {
  public:
    REPLAY_INLINE void add(std::optional<Number> number) {
        validity_.add(number.has_value());
        values_.push(number.value_or(Number{}));
    }

    py::tuple hand_over() { return built(validity_, values_); }

  private:
    Bits validity_;
    Buffer values_;
};

class Texts {
  public:
    Texts() { offsets_.push<int32_t>(0); }

    REPLAY_INLINE void add(Text text) {
        data_.append(text);
        close(true);
    }

    REPLAY_INLINE void add_null() { close(false); }

    REPLAY_INLINE void add_or_null(std::optional<Text> text) { text ? add(*text) : add_null(); }

    // For values that are never empty.
    REPLAY_INLINE void add_unless_empty(Text text) { text.empty() ? add_null() : add(text); }

    py::tuple hand_over() {
        py::tuple array = built(validity_, offsets_, data_);
        offsets_.push<int32_t>(0);
        return array;
    }

  private:
    REPLAY_INLINE void close(bool is_given) {
        if (data_.size() > INT32_MAX) throw std::overflow_error("the values do not fit in one array");
        validity_.add(is_given);
        offsets_.push(static_cast<int32_t>(data_.size()));
    }

    Bits validity_;
    Buffer offsets_, data_;
};

}  // namespace replay
