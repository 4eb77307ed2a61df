#pragma once

// What the elementwise ops share on their way from a call to a job.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "shoal/convert.hpp"
#include "src/call.hpp"
#include "src/elementwise/job.hpp"

namespace shoal {

/// "auto", and then each dtype's name.
inline constexpr auto kOutDTypeChoices = [] {
  std::array<std::string_view, kAllDTypes.size() + 1> names{"auto"};
  for (std::size_t i = 0; i < kAllDTypes.size(); ++i) names[i + 1] = name_of(kAllDTypes[i]);
  return names;
}();

/// The first option of every elementwise op.
constexpr OptionSpec out_dtype_spec(std::string_view help) {
  return {"out_dtype", help, std::int64_t{0}, kOutDTypeChoices};
}

OptionValue out_dtype_value(std::optional<DType> dtype);

/// The dtype that the first option asks for, which must be one of `allowed`, or else `usual`.
DType choose_out_dtype(const Op& op, const Options& options, std::span<const DType> allowed,
                       DType usual);

inline constexpr std::array kQuantizedDTypes{DType::int8, DType::uint8};
inline constexpr std::array kRealDTypes{DType::float32, DType::float64};

/// A quantisation is two options: a scale at `position`, and then a zero point.
void push_quantization(Options& options, const std::optional<Quantization>& quantization);
Quantizer quantizer_at(const Options& options, int position);
void check_quantization(const Op& op, const Options& options, int position, DType stored,
                        DType computed);

/// A number's bytes in a dtype, as Source::value holds them.
std::array<std::uint64_t, 2> bytes_of(std::string_view op, const Number& number, DType dtype);

/// A job that reads a call's inputs and writes its output. What to compute is left to set.
ElementwiseJob job_for(const Call& call);

void run_job(const Context& ctx, const ElementwiseJob& job);

/// For both backends. It needs no workspace.
template <ElementwiseJob (*Lower)(const Call&)>
inline constexpr Kernel kElementwiseKernel{[](const Call&) { return std::size_t{0}; },
                                           [](const Call& call, std::byte*) {
                                             if (call.outputs[0].count() > 0)
                                               run_job(call.ctx, Lower(call));
                                             return Failures();
                                           }};

}  // namespace shoal
