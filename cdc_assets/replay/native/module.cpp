// The replay's compiled module. `_native.pyi` says what each name does.
#include "block_reader.hpp"
#include "block_writer.hpp"
#include "debezium.hpp"
#include "encoding.hpp"
#include "image_columns.hpp"
#include "ranking.hpp"
#include "vectors.hpp"

PYBIND11_MODULE(_native, module) {
    using namespace replay;

    py::class_<Buffer>(module, "Buffer", py::buffer_protocol(), py::module_local()).def_buffer([](Buffer& buffer) {
        return py::buffer_info(reinterpret_cast<uint8_t*>(buffer.data()), static_cast<py::ssize_t>(buffer.size()));
    });
    py::class_<DebeziumReader>(module, "DebeziumReader", py::module_local())
        .def(py::init<const std::vector<std::string>&, size_t, int, py::object, py::object>())
        .def("take_lines", &DebeziumReader::take_lines)
        .def("take_records", &DebeziumReader::take_records)
        .def("hand_over", &DebeziumReader::hand_over);
    module.def("judge_images", &judge_images);
    module.def("read_columns", &read_columns);
    module.def("as_blocks", &as_blocks);
    module.def("as_columns", &as_columns);
    module.def("encode_texts", &encode_texts);
    module.def("encode_numbers", &encode_numbers);
    module.def("ranks", &ranks);
    module.def("take_texts", &take_texts);
    module.def("hashes", &hashes);
}
