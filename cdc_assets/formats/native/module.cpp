// The module `cdc_assets.formats._native`. `_native.pyi` says what it offers.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "debezium.hpp"

class Sieve {
  public:
    Sieve(py::object plan_of, std::vector<std::string> placeholders, py::object digest, std::size_t longest,
          int nesting)
        : reader_(std::move(plan_of), std::move(placeholders), std::move(digest), nesting),
          longest_(std::min(longest, kLongestLine)) {}

    py::tuple sift(Text block, std::int64_t first_id) {
        Buffer left, left_indices;
        std::int32_t count = 0;
        for (std::size_t feed; (feed = block.find('\n')) != Text::npos; block.remove_prefix(feed + 1), ++count) {
            if (feed <= longest_ && size() < kMostBytes && reader_.read(block.substr(0, feed), first_id + count)) {
                ++records_;
                waiting_bytes_ += feed;
            } else {
                left << block.substr(0, feed + 1);
                left_indices.pack(count);
            }
        }
        return py::make_tuple(count, drained(left), drained(left_indices));
    }

    std::size_t size() const { return reader_.events.image.size() + reader_.events.key.size(); }

    py::tuple drain() {
        reader_.images.note_kinds();
        waiting_bytes_ = 0;
        return py::make_tuple(std::exchange(records_, 0), reader_.events.drain(), reader_.marks.drain(),
                              reader_.log_names);
    }

    std::size_t waiting_bytes() const { return waiting_bytes_; }

  private:
    // Arrow's offsets have 32 bits, and a cell can be thousands of times as long as its value.
    static constexpr std::size_t kLongestLine = 1 << 20, kMostBytes = 1 << 28;

    DebeziumReader reader_;
    std::size_t longest_, records_ = 0, waiting_bytes_ = 0;
};

PYBIND11_MODULE(_native, module) {
    py::class_<Sieve>(module, "Sieve", py::module_local())
        .def(py::init<py::object, std::vector<std::string>, py::object, std::size_t, int>())
        .def("sift", &Sieve::sift)
        .def("drain", &Sieve::drain)
        .def_property_readonly("waiting_bytes", &Sieve::waiting_bytes);
}
