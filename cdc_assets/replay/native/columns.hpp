// Reads and builds Arrow arrays in their own memory layout, without Arrow's library.
#pragma once

#include <stdexcept>

#include "python.hpp"

namespace replay {

inline bool bit_at(Text bits, size_t index) { return static_cast<unsigned char>(bits[index / 8]) >> index % 8 & 1; }

// A `pyarrow.Array` of text or bytes.
class TextColumn {
  public:
    explicit TextColumn(py::handle array) : size_(py::len(array)), first_(array.attr("offset").cast<size_t>()) {
        const py::list buffers = array.attr("buffers")();
        validity_ = Borrowed(buffers[0]), offsets_ = Borrowed(buffers[1]), data_ = Borrowed(buffers[2]);
        const bool has_bits = validity_.text().empty() || validity_.text().size() * 8 >= first_ + size_;
        if (size_ && !(has_bits && offsets_.count<int32_t>() > first_ + size_)) throw std::length_error("short array");
    }

    size_t size() const { return size_; }

    bool is_given(size_t row) const { return validity_.text().empty() || bit_at(validity_.text(), first_ + row); }

    Text operator[](size_t row) const {
        const size_t start = offsets_.item<uint32_t>(first_ + row), end = offsets_.item<uint32_t>(first_ + row + 1);
        if (start > end || end > data_.text().size()) throw std::length_error("offset outside its array");
        return {data_.text().data() + start, end - start};
    }

  private:
    size_t size_, first_;
    Borrowed validity_, offsets_, data_;
};

class Bits {
  public:
    size_t size() const { return size_; }

    void add(bool bit) {
        word_ |= uint64_t{bit} << size_ % 64;
        if (++size_ % 64 == 0) flush();
    }

    py::object hand_over() {
        flush();
        size_ = 0;
        return bytes_.hand_over();
    }

  private:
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
    void add(std::optional<bool> flag) {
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
    void add(std::optional<Number> number) {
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

    void add(Text text) {
        data_.append(text);
        close(true);
    }

    void add_null() { close(false); }

    void add_or_null(std::optional<Text> text) { text ? add(*text) : add_null(); }

    // For values that are never empty.
    void add_unless_empty(Text text) { text.empty() ? add_null() : add(text); }

    py::tuple hand_over() {
        py::tuple array = built(validity_, offsets_, data_);
        offsets_.push<int32_t>(0);
        return array;
    }

  private:
    void close(bool is_given) {
        if (data_.size() > INT32_MAX) throw std::overflow_error("the values do not fit in one array");
        validity_.add(is_given);
        offsets_.push(static_cast<int32_t>(data_.size()));
    }

    Bits validity_;
    Buffer offsets_, data_;
};

}  // namespace replay
