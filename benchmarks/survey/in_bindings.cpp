#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

#include "benchmarks/survey/interfaces.hpp"
#include "bindings/c/tensors.hpp"
#include "bindings/fortran/arrays.hpp"

extern "C" int apply_in_fortran(const char* op, int length, const CFI_cdesc_t*, const CFI_cdesc_t*,
                                const CFI_cdesc_t*, const CFI_cdesc_t*, const CFI_cdesc_t*,
                                const CFI_cdesc_t*, const shoal::fortran::Option* options,
                                int option_count);

namespace survey {
namespace {

void check(int result) {
  if (result != SHOAL_SUCCESS) throw std::runtime_error(shoal_last_error());
}

std::vector<shoal::fortran::Option> options_of(const Workload& work) {
  std::vector<shoal::fortran::Option> options;
  for (const PlainOption& given : work.changed_options()) {
    shoal::fortran::Option& option = options.emplace_back();
    std::ranges::copy(given.name, option.name.begin());
    std::ranges::copy(given.choice, option.choice.begin());
    std::ranges::copy(given.list, option.list.begin());
    option.length = given.list.size();
    option.number = given.number;
  }
  return options;
}

/// What a Fortran compiler would pass for this operand.
class Descriptor {
 public:
  Descriptor(shoal::View operand, bool is_matrix) {
    // NOLINTNEXTLINE(readability-identifier-naming): GCC's macro uses it
    using _Bool [[maybe_unused]] = bool;
    constexpr std::array<CFI_type_t, 9> kTypes{
        CFI_type_Bool,    CFI_type_int8_t,        CFI_type_other,
        CFI_type_int32_t, CFI_type_int64_t,       CFI_type_float,
        CFI_type_double,  CFI_type_float_Complex, CFI_type_double_Complex};
    const int rank = operand.rank();
    if (is_matrix) operand = operand.swap_axes(rank - 2, rank - 1);
    fields_.base_addr = operand.data();
    fields_.elem_len = size_of(operand.dtype());
    fields_.version = CFI_VERSION;
    fields_.rank = static_cast<CFI_rank_t>(rank);
    fields_.attribute = CFI_attribute_other;
    fields_.type = kTypes.at(static_cast<std::size_t>(operand.dtype()));
    for (int axis = 0; axis < rank; ++axis) {
      const Index bytes = operand.strides()[axis] * static_cast<Index>(fields_.elem_len);
      fields_.dim[rank - 1 - axis] = {0, operand.shape()[axis], bytes};
    }
  }

  [[nodiscard]] const CFI_cdesc_t* get() const {
    return reinterpret_cast<const CFI_cdesc_t*>(&fields_);
  }

 private:
  CFI_CDESC_T(shoal::kMaxRank) fields_ = {};
};

}  // namespace

Run through_c(const Workload& work) {
  shoal_context_options one_thread{};
  one_thread.threads = 1;
  shoal_context* handle = nullptr;
  check(shoal_context_create(&handle, &one_thread));
  const std::shared_ptr<shoal_context> ctx(handle, shoal_context_destroy);

  std::vector<std::shared_ptr<DLManagedTensor>> owners;
  std::vector<const DLTensor*> tensors;
  tensors.reserve(work.operands.size());
  for (const shoal::View& operand : work.operands) {
    tensors.push_back(&owners.emplace_back(shoal::c::to_dlpack(shoal::Tensor(operand)))->dl_tensor);
  }
  const auto values = std::make_shared<std::vector<shoal::fortran::Option>>(options_of(work));
  std::vector<shoal_option> options;
  for (const auto& [name, choice, number, imaginary, list, length] : *values) {
    options.push_back({name.data(), choice[0] != 0 ? choice.data() : nullptr, number, 0,
                       length > 0 ? list.data() : nullptr, length});
  }
  options.emplace_back();
  return [&work, name = std::string(work.op.name), ctx, owners, tensors, values, options] {
    const auto inputs = static_cast<int>(work.inputs.size());
    check(shoal_apply(ctx.get(), name.c_str(), tensors.data(), inputs, tensors.data() + inputs,
                      static_cast<int>(work.outputs.size()), nullptr, options.data()));
  };
}

Run through_fortran(const Workload& work) {
  if (std::ranges::count(work.operands, shoal::DType::uint8, &shoal::View::dtype) > 0) return {};
  std::vector<Descriptor> arrays;
  arrays.reserve(work.operands.size());
  for (const shoal::View& operand : work.operands) {
    arrays.emplace_back(operand, work.spec(arrays.size()).axes.size() == 2);
  }
  return [name = work.op.name, arrays, options = options_of(work)] {
    const auto a = [&](std::size_t i) { return i < arrays.size() ? arrays[i].get() : nullptr; };
    check(apply_in_fortran(name.data(), static_cast<int>(name.size()), a(0), a(1), a(2), a(3), a(4),
                           a(5), options.data(), static_cast<int>(options.size())));
  };
}

}  // namespace survey
