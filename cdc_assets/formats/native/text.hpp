// Text that is looked at, and text that is built. Most pieces are a few bytes, for which a library call costs most.
#pragma once

#include <cstring>
#include <memory>
#include <string_view>

using Text = std::string_view;

// For what runs dozens of times in each record, and is too large for a compiler to inline unasked.
#if defined(__GNUC__)
#define HOT inline __attribute__((always_inline))
#else
#define HOT inline
#endif

template <std::size_t Size>
HOT bool is(Text text, const char (&literal)[Size]) {
    return text.size() == Size - 1 && std::memcmp(text.data(), literal, Size - 1) == 0;
}

class Buffer {
  public:
    operator Text() const { return Text(bytes_.get(), size_); }

    std::size_t size() const { return size_; }

    Buffer& clear() {
        size_ = 0;
        return *this;
    }

    HOT Buffer& operator<<(char byte) {
        *grow(1) = byte;
        return *this;
    }

    // `text` must lie outside this buffer.
    HOT Buffer& operator<<(Text text) {
        const std::size_t size = text.size();
        char* to = grow(size);
        if (size > 32) {
            std::memcpy(to, text.data(), size);
        } else if (size >= 16) {
            copy_both_ends<16>(text, to);
        } else if (size >= 8) {
            copy_both_ends<8>(text, to);
        } else if (size >= 4) {
            copy_both_ends<4>(text, to);
        } else {
            for (char byte : text) *to++ = byte;
        }
        return *this;
    }

    // Appends the number as it lies in memory.
    template <typename Number>
    HOT Buffer& pack(Number number) {
        std::memcpy(grow(sizeof number), &number, sizeof number);
        return *this;
    }

  private:
    template <std::size_t Size>
    static void copy_both_ends(Text text, char* to) {
        std::memcpy(to, text.data(), Size);
        std::memcpy(to + text.size() - Size, text.data() + text.size() - Size, Size);
    }

    HOT char* grow(std::size_t more) {
        if (size_ + more > capacity_) reserve(2 * (size_ + more));
        size_ += more;
        return bytes_.get() + size_ - more;
    }

    void reserve(std::size_t capacity) {
        std::unique_ptr<char[]> larger(new char[capacity]);
        if (size_ > 0) std::memcpy(larger.get(), bytes_.get(), size_);
        bytes_ = std::move(larger);
        capacity_ = capacity;
    }

    std::unique_ptr<char[]> bytes_;
    std::size_t size_ = 0, capacity_ = 0;
};
