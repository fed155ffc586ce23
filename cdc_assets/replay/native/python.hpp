// What crosses over to Python: memory, and its lock.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdlib>
#include <new>
#include <utility>

#include "text.hpp"

namespace replay {

namespace py = pybind11;

// Lets other threads run until the work first calls Python. To let go again would cost a wait at every call.
class Unlocked {
  public:
    Unlocked() { released_.emplace(); }
    void lock() { released_.reset(); }

  private:
    std::optional<py::gil_scoped_release> released_;
};

inline py::bytes as_bytes(Text text) { return {text.empty() ? "" : text.data(), text.size()}; }

inline py::str as_str(Text text) { return {text.empty() ? "" : text.data(), text.size()}; }

// The memory of a Python object, which stays in place while this lives. None has no bytes.
class Borrowed {
  public:
    Borrowed() = default;
    explicit Borrowed(py::handle owner) {
        if (!owner.is_none() && PyObject_GetBuffer(owner.ptr(), &view_, PyBUF_SIMPLE)) throw py::error_already_set();
    }
    Borrowed(Borrowed&& other) noexcept : view_(std::exchange(other.view_, {})) {}
    Borrowed& operator=(Borrowed&& other) noexcept {
        std::swap(view_, other.view_);
        return *this;
    }
    ~Borrowed() { PyBuffer_Release(&view_); }

    Text text() const { return {static_cast<const char*>(view_.buf), static_cast<size_t>(view_.len)}; }

    template <typename Item>
    size_t count() const {
        return text().size() / sizeof(Item);
    }

    template <typename Item>
    Item item(size_t index) const {
        return load<Item>(text().data() + index * sizeof(Item));
    }

  private:
    Py_buffer view_{};
};

// Growing memory, which Python takes over without a copy.
class Buffer {
  public:
    Buffer() = default;
    Buffer(Buffer&& other) noexcept
        : data_(std::exchange(other.data_, nullptr)),
          size_(std::exchange(other.size_, 0)),
          room_(std::exchange(other.room_, 0)) {}
    ~Buffer() { std::free(data_); }

    char* data() const { return data_; }
    size_t size() const { return size_; }
    Text text() const { return {data_, size_}; }
    void clear() { size_ = 0; }

    // Returns the new bytes, which the caller must fill.
    REPLAY_INLINE char* extend(size_t count) {
        if (!data_ || count > room_ - size_) reserve(std::max(size_ + count, 2 * room_));
        return data_ + std::exchange(size_, size_ + count);
    }

    REPLAY_INLINE void append(Text text) { copy(extend(text.size()), text); }

    template <typename Item>
    REPLAY_INLINE void push(Item item) {
        store(extend(sizeof item), item);
    }

    void reserve(size_t room) {
        room = std::max({room, room_, size_t{64}});
        void* moved = std::realloc(data_, room);
        if (!moved) throw std::bad_alloc();
        data_ = static_cast<char*>(moved);
        room_ = room;
    }

    // Leaves this one empty.
    py::object hand_over() {
        extend(0);
        return py::cast(Buffer(std::move(*this)));
    }

  private:
    char* data_ = nullptr;
    size_t size_ = 0, room_ = 0;
};

}  // namespace replay
