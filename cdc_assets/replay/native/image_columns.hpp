// From new images to the arrays of published columns. A value that is not plain is set aside for Python's casts.
#pragma once

#include "columns.hpp"
#include "text_map.hpp"
#include "values.hpp"

namespace replay {

class PublishedColumn {
  public:
    explicit PublishedColumn(py::handle form) : reader_(form) {}

    void add(const Value* value, int64_t row) {
        const bool is_read = !is_null(value) && reader_.read(*value, cell_);
        if (!is_read && !is_null(value)) {
            other_rows_.push(row);
            others_.add(value->json);
        }
        switch (storage()) {
            case Storage::texts:
                return is_read ? texts_.add(cell_.text) : texts_.add_null();
            case Storage::flags:
                return flags_.add(if_read(is_read, cell_.integer != 0));
            case Storage::doubles:
                return doubles_.add(if_read(is_read, cell_.floating));
            case Storage::decimals:
                return decimals_.add(if_read(is_read, in_machine_order(cell_.decimal)));
            case Storage::integers:
                return integers_.add(if_read(is_read, cell_.integer));
        }
    }

    py::tuple hand_over() {
        const Storage kept = storage();
        const py::tuple plain = kept == Storage::texts      ? texts_.hand_over()
                                : kept == Storage::flags    ? flags_.hand_over()
                                : kept == Storage::doubles  ? doubles_.hand_over()
                                : kept == Storage::decimals ? decimals_.hand_over()
                                                            : integers_.hand_over();
        return py::make_tuple(plain, other_rows_.hand_over(), others_.hand_over());
    }

  private:
    enum class Storage { texts, flags, doubles, decimals, integers };

    Storage storage() const {
        const Form form = reader_.form();
        if (form == Form::text || form == Form::numeric || form == Form::base64) return Storage::texts;
        if (form == Form::floating || form == Form::single) return Storage::doubles;
        if (form == Form::decimal || form == Form::unscaled) return Storage::decimals;
        return form == Form::boolean ? Storage::flags : Storage::integers;
    }

    template <typename Item>
    static std::optional<Item> if_read(bool is_read, Item item) {
        return is_read ? std::optional(item) : std::nullopt;
    }

    static Wide in_machine_order(Wide number) {
        const uint16_t one = 1;
        return *reinterpret_cast<const char*>(&one) ? number : Wide{number.high, number.low};
    }

    ValueReader reader_;
    Cell cell_;
    Texts texts_, others_;
    Flags flags_;
    Numbers<double> doubles_;
    Numbers<Wide> decimals_;
    Numbers<int64_t> integers_;
    Buffer other_rows_;
};

// The column, if any, of each value of a terse image.
using Members = std::vector<std::optional<size_t>>;

// Finds the value of each column in an image.
class MemberFinder {
  public:
    explicit MemberFinder(const std::vector<std::string>& names) : names_(names), values_(names.size()) {
        for (size_t index = 0; index < names.size(); ++index) indexes_.add(names[index], index);
    }

    std::vector<const Value*>& find(const Value& image, const Members& members) {
        std::fill(values_.begin(), values_.end(), nullptr);
        image.kind == Kind::array ? find_by_place(image, members) : find_by_name(image);
        return values_;
    }

  private:
    void find_by_place(const Value& image, const Members& members) {
        size_t place = 0;
        for (const Value& value : image) {
            if (const auto column = members.at(place++)) values_.at(*column) = &value;
        }
    }

    void find_by_name(const Value& image) {
        size_t next = 0;  // members mostly come in the order of the columns
        for (const Value& value : image) {
            const Text name = value.plain_name(scratch_);
            if (next == names_.size() || !same(name, names_[next])) {
                const auto* found = indexes_.find(name);
                if (!found) continue;
                next = found->second;
            }
            values_[next++] = &value;
        }
    }

    const std::vector<std::string>& names_;
    TextMap<size_t> indexes_;
    std::vector<const Value*> values_;
    std::string scratch_;
};

inline py::object read_columns(py::handle afters, const std::vector<std::string>& names, const py::list& forms,
                               py::handle shape_codes, const std::vector<Members>& members, py::handle gap_codes,
                               const std::vector<std::vector<size_t>>& gaps) {
    const Array array(afters);
    const TextColumn images(array);
    const Borrowed shapes(shape_codes), codes(gap_codes);
    if (shapes.count<int64_t>() != images.size() || codes.count<int64_t>() != images.size() ||
        forms.size() != names.size()) {
        throw py::value_error("the columns differ in length");
    }
    std::deque<PublishedColumn> columns;
    for (py::handle form : forms) columns.emplace_back(form);
    size_t row = 0;
    {
        Unlocked unlocked;
        Document document;
        MemberFinder finder(names);
        for (const Value* image; row < images.size() && (image = document.parse_container(images[row])); ++row) {
            std::vector<const Value*>& values = finder.find(*image, members.at(shapes.item<uint64_t>(row)));
            for (size_t column : gaps.at(static_cast<size_t>(codes.item<int64_t>(row)))) values.at(column) = nullptr;
            auto value = values.begin();
            for (PublishedColumn& column : columns) column.add(*value++, static_cast<int64_t>(row));
        }
    }
    if (row < images.size()) return py::none();
    py::list arrays;
    for (PublishedColumn& column : columns) arrays.append(column.hand_over());
    return arrays;
}

}  // namespace replay
