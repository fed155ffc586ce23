// The columns that judging images gives events, and the judging of a frame that Python has read.
#pragma once

#include "columns.hpp"
#include "images.hpp"

namespace replay {

class VerdictColumns {
  public:
    void add(const Verdict& verdict, Text new_image) {
        key_.add_or_null(verdict.key);
        old_key_.add_or_null(verdict.old_key);
        shape_.add(verdict.shape);
        unavailable_.add_unless_empty(verdict.unavailable);
        after_.add(verdict.terse_image.empty() ? new_image : verdict.terse_image);
    }

    py::dict hand_over() {
        using py::arg;
        return py::dict(arg("key") = key_.hand_over(), arg("old_key") = old_key_.hand_over(),
                        arg("shape") = shape_.hand_over(), arg("unavailable") = unavailable_.hand_over(),
                        arg("after") = after_.hand_over());
    }

  private:
    Texts key_, old_key_, unavailable_, after_;
    Numbers<int64_t> shape_;
};

// An event that is left to Python has no key.
inline py::tuple judge_images(py::object layout, py::handle operations, py::handle befores, py::handle afters) {
    const Borrowed codes(operations);
    const Array old_array(befores), new_array(afters);
    const TextColumn old_images(old_array), new_images(new_array);
    if (codes.count<Operation>() != old_images.size() || new_images.size() != old_images.size()) {
        throw py::value_error("the columns differ in length");
    }
    ImageJudge judge(std::move(layout));
    VerdictColumns columns;
    {
        Unlocked unlocked;
        Document old_document, new_document;
        for (size_t row = 0; row < old_images.size(); ++row) {
            const Value *before = old_document.parse(old_images[row]), *after = new_document.parse(new_images[row]);
            Verdict verdict;
            const bool is_usual = (before || old_images[row].empty()) &&
                                  judge.judge(codes.item<Operation>(row), before, after, verdict, unlocked);
            columns.add(is_usual ? verdict : Verdict{}, new_images[row]);
        }
    }
    py::list used;
    judge.report(used);
    return py::make_tuple(columns.hand_over(), used);
}

}  // namespace replay
