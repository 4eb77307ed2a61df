#include "bindings/fortran/arrays.hpp"

#include <algorithm>
#include <utility>

#include "bindings/c/ops.hpp"
#include "bindings/c/tensors.hpp"
#include "src/fail.hpp"

namespace shoal::fortran {
namespace {

DType dtype_of(std::string_view op, std::string_view name, CFI_type_t type) {
  // NOLINTNEXTLINE(readability-identifier-naming): GCC's macro uses it
  using _Bool [[maybe_unused]] = bool;
  // Not a switch, since a compiler may give two of these names one value.
  constexpr std::array<std::pair<CFI_type_t, DType>, 11> kTypes{
      {{CFI_type_double, DType::float64},
       {CFI_type_float, DType::float32},
       {CFI_type_double_Complex, DType::complex128},
       {CFI_type_float_Complex, DType::complex64},
       {CFI_type_int32_t, DType::int32},
       {CFI_type_int, DType::int32},
       {CFI_type_int64_t, DType::int64},
       {CFI_type_long_long, DType::int64},
       {CFI_type_int8_t, DType::int8},
       {CFI_type_signed_char, DType::int8},
       {CFI_type_Bool, DType::boolean}}};
  for (const auto& [known, dtype] : kTypes) {
    if (type == known) return dtype;
  }
  fail(op,
       "{} must be real or complex of kind real32 or real64, integer of kind int8, int32 or int64, "
       "or logical of kind c_bool",
       name);
}

/// Reads `axis` as dimensions, and any other list as one value for each dimension in turn.
void reorder(std::string_view op, Option& option) {
  const std::string_view name = option.name.data();
  if (option.length < 0 || option.length > kMaxRank) return;  // The C API refuses it.
  const std::span list = std::span(option.list).first(static_cast<std::size_t>(option.length));
  if (name == "axis") {
    if (list.empty() ? option.number < 1 : std::ranges::min(list) < 1) {
      fail(op, "axis names dimensions, which count from 1");
    }
    option.number = -option.number;
    for (std::int64_t& dimension : list) dimension = -dimension;
    return;
  }
  std::ranges::reverse(list);
  // The zeros before the dimensions stay ahead of those after them.
  if (name == "pad") std::ranges::rotate(list, list.begin() + option.length / 2);
}

}  // namespace

void Array::assign(std::string_view op, std::string_view name, const CFI_cdesc_t* array,
                   Device device, bool is_matrix) {
  present_ = array != nullptr;
  if (!present_) return;
  const int rank = static_cast<unsigned char>(array->rank);
  if (rank > kMaxRank) fail(op, "{} has rank {}, but the limit is {}", name, rank, kMaxRank);
  const DType dtype = dtype_of(op, name, array->type);
  is_matrix_ = is_matrix && rank >= 2;
  tensor_ = {array->base_addr, c::to_dlpack(device), rank, c::to_dlpack(dtype),
             shape_.data(),    strides_.data(),      0};
  const auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (int dimension = 1; dimension <= rank; ++dimension) {
    const CFI_dim_t& given = array->dim[dimension - 1];
    if (given.extent == -1 && dimension == rank) {
      fail(op, "{} is assumed-size; pass a section that gives its last extent", name);
    }
    if (given.extent > 1 && given.sm % bytes != 0) {
      fail(op, "{} has elements of {} bytes that are {} bytes apart, which is no multiple of that",
           name, bytes, given.sm);
    }
    const int axis = axis_of(op, dimension);
    shape_[axis] = std::max<std::int64_t>(given.extent, 0);
    strides_[axis] = given.sm / bytes;
  }
}

int Array::axis_of(std::string_view op, int dimension) const {
  const int rank = tensor_.ndim;
  if (dimension < 1 || dimension > rank) {
    fail(op, "an array of rank {} has no dimension {}", rank, dimension);
  }
  return rank - (is_matrix_ && dimension <= 2 ? 3 - dimension : dimension);
}

ConvertedCall::ConvertedCall(const Arguments& given, Device device) {
  const Op& op = c::op_named(given.op);
  std::array arrays = given.operands;
  const auto count =
      static_cast<int>(std::remove(arrays.begin(), arrays.end(), nullptr) - arrays.begin());
  output_count = std::min(static_cast<int>(op.outputs.size()), count);
  input_count = count - output_count;
  c::check_counts(op, true, input_count, true, output_count);
  for (int i = 0; i < count; ++i) {
    const OperandSpec& spec = i < input_count ? op.inputs[i] : op.outputs[i - input_count];
    const bool is_number = spec.may_be_host_scalar && arrays[i]->rank == 0;
    operands[i].assign(op.name, spec.name, arrays[i], is_number ? Device::cpu() : device,
                       spec.axes.size() == 2);
  }
  status.assign(op.name, "status", given.status, device);
  if (given.options == nullptr) return;
  for (std::int64_t i = 0; i < given.options->dim[0].extent; ++i) {
    reorder(op.name, reordered_options.emplace_back(element<Option>(*given.options, i)));
  }
  for (const Option& option : reordered_options) {
    c_options.push_back({option.name.data(), option.choice[0] != 0 ? option.choice.data() : nullptr,
                         option.number, option.imaginary,
                         option.length != 0 ? option.list.data() : nullptr, option.length});
  }
  c_options.emplace_back();
}

}  // namespace shoal::fortran
