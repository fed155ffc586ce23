// Judges one value of an image: whether it is a placeholder, whether it fits, and what it is as part of a key.
#pragma once

#include "values.hpp"

namespace replay {

// A need is the type that an untyped value needs. `usual_images.py` has the same numbers.
enum Finding : unsigned {
    kFits = 0,
    kNeedsBoolean = 1,
    kNeedsSmallInteger = 2,
    kNeedsBigint = 4,
    kNeedsDouble = 8,
    kNeedsVarchar = 16,
    kPlaceholder = 32,
    kMisfit = 64,
};

// From a `Placeholders`.
class Placeholders {
  public:
    explicit Placeholders(py::handle given)
        : strings_(texts_in(given.attr("strings"))), leads_(texts_in(given.attr("leads"))) {}

    REPLAY_INLINE bool has_string(const Value& value) { return has(strings_, value.plain_text(scratch_)); }

    bool may_have_container(const Value& value) {
        if (value.span == 1) return has(leads_, "");
        const Value& first = *value.begin();
        if (value.kind == Kind::object) return has(leads_, first.plain_name(scratch_));
        return !first.is_container() && has(leads_, first.plain_text(scratch_));
    }

  private:
    static std::vector<std::string> texts_in(py::handle texts) {
        return py::list(py::iter(texts)).cast<std::vector<std::string>>();
    }

    REPLAY_INLINE static bool has(const std::vector<std::string>& texts, Text text) {
        for (const std::string& each : texts) {
            if (same(each, text)) return true;
        }
        return false;
    }

    std::vector<std::string> strings_, leads_;
    std::string scratch_;
};

// From a `usual_images.Member`, which is asked about every value that is not plain.
class MemberJudge {
  public:
    explicit MemberJudge(py::handle member)
        : name(member.attr("name").cast<std::string>()),
          member_(py::reinterpret_borrow<py::object>(member)),
          reader_(member.attr("form")),
          is_untyped_(member.attr("is_untyped").cast<bool>()),
          takes_anything_(member.attr("takes_anything").cast<bool>()) {}

    // The value is not null.
    REPLAY_INLINE unsigned judge(const Value& value, Placeholders& placeholders, Unlocked& unlocked) {
        if (value.kind == Kind::string && placeholders.has_string(value)) return kPlaceholder;
        if (!value.is_container() || !placeholders.may_have_container(value)) {
            if (takes_anything_) return kFits;
            if (const unsigned need = is_untyped_ ? plain_need(value) : kFits) return need;
            if (reader_.fits(value, cell_)) return kFits;
        }
        return ask_python(value, unlocked);
    }

    // Of a value that fits. The result holds until the next call.
    Text key_part(const Value& value, Unlocked& unlocked) {
        const Form form = reader_.form();
        const bool is_own_text = is_untyped_
                                     ? !value.is_container() && value.kind != Kind::fraction
                                     : (form == Form::text || form == Form::integer) && reader_.fits(value, cell_);
        if (is_own_text) return value.plain_text(part_);
        unlocked.lock();
        return part_ = member_.attr("key_part")(as_bytes(value.json)).cast<std::string>();
    }

    std::string name;

  private:
    unsigned ask_python(const Value& value, Unlocked& unlocked) {
        unlocked.lock();
        return member_.attr("judge")(as_bytes(value.json)).cast<unsigned>();
    }

    // kFits if it is not plain.
    static unsigned plain_need(const Value& value) {
        if (value.kind == Kind::boolean) return kNeedsBoolean;
        if (!value.is_number()) return kNeedsVarchar;
        if (value.kind == Kind::fraction) {
            const auto number = FixedPoint::in(value.json);
            return number && number->whole.size() + number->fraction.size() <= DBL_DIG ? kNeedsDouble : kFits;
        }
        const auto number = integer_in(value.json);
        return !number ? kFits : std::abs(*number) <= int64_t{1} << 53 ? kNeedsSmallInteger : kNeedsBigint;
    }

    py::object member_;
    ValueReader reader_;
    bool is_untyped_, takes_anything_;
    Cell cell_;
    std::string part_;
};

}  // namespace replay
