// The head of the rows that `columnar/row_form.py` describes.
#pragma once

#include "columns.hpp"

namespace replay {

// One column's place in the head of a row.
struct Field {
    enum class Kind { text, flag, byte, number } kind;
    size_t offset;
    uint32_t bit;
};

struct Head {
    explicit Head(const std::vector<std::string>& letters) {
        if (letters.size() > 32) throw py::value_error("too many columns");
        for (const std::string& letter : letters) {
            using Kind = Field::Kind;
            const Kind kind = letter == "u4"   ? Kind::text
                              : letter == "?"  ? Kind::flag
                              : letter == "u1" ? Kind::byte
                                               : Kind::number;
            fields.push_back({kind, size, uint32_t{1} << fields.size()});
            size += kind == Kind::text ? 4 : kind == Kind::number ? 8 : 1;
        }
    }

    std::vector<Field> fields;
    size_t size = sizeof(uint32_t);
};

// Rows are worked on a column at a time, in blocks that stay in the processor's cache.
constexpr size_t kBlockRows = 128;

}  // namespace replay
