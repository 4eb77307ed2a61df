// The compiler vectorises these loops for each instruction set, from the arithmetic that the GPU
// runs too.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/elementwise_loops.cpp"
#include "src/cpu/elementwise_loops.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "src/cpu/instruction_set.hpp"
#include "src/cpu/vectorize.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

template <Function F, class T>
[[gnu::flatten]] void binary_loop(const void* a, const void* b, void* to, Index count) {
  const auto* const left = static_cast<const T*>(a);
  const auto* const right = static_cast<const T*>(b);
  auto* const results = static_cast<ResultOf<F, T>*>(to);
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index i = 0; i < count; ++i) results[i] = evaluate<F>(left[i], right[i]);
}

enum class Step : std::uint8_t { convert, test, dequantize, quantize, relu };

template <Step S, class From, class To>
[[gnu::flatten]] void unary_loop(const void* from, void* to, Index count,
                                 [[maybe_unused]] Quantizer quantizer) {
  const auto* const values = static_cast<const From*>(from);
  auto* const results = static_cast<To*>(to);
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index i = 0; i < count; ++i) {
    if constexpr (S == Step::convert) results[i] = convert<To>(values[i]);
    if constexpr (S == Step::test) results[i] = is_nonzero(values[i]);
    if constexpr (S == Step::dequantize) results[i] = quantizer.dequantize<To>(values[i]);
    if constexpr (S == Step::quantize) results[i] = quantizer.quantize<To>(values[i]);
    if constexpr (S == Step::relu) results[i] = relu(values[i]);
  }
}

template <class From, class To>
UnaryLoop typed_conversion(bool is_quantized) {
  if constexpr (sizeof(From) == 1 && std::is_floating_point_v<To>) {
    if (is_quantized) return unary_loop<Step::dequantize, From, To>;
  } else if constexpr (sizeof(To) == 1 && std::is_floating_point_v<From>) {
    if (is_quantized) return unary_loop<Step::quantize, From, To>;
  }
  if constexpr (std::is_same_v<From, To>) {
    return nullptr;
  } else {
    return unary_loop<Step::convert, From, To>;
  }
}

UnaryLoop conversion(DType from, DType to, const Quantizer& quantizer) {
  if (from == to) return nullptr;
  return with_kernel_type(from, [&]<class From>(From) -> UnaryLoop {
    if (to == DType::boolean) return unary_loop<Step::test, From, std::uint8_t>;
    return with_kernel_type(
        to, [&]<class To>(To) { return typed_conversion<From, To>(quantizer.is_used()); });
  });
}

void choose_loops(const ElementwiseJob& job, ElementwiseLoops& loops) {
  loops.convert_a = conversion(job.a.dtype, job.computed, job.a.quantizer);
  loops.convert_b = conversion(job.b.dtype, job.computed, job.b.quantizer);
  loops.convert_result = conversion(job.result_dtype(), job.out_dtype, job.out_quantizer);
  with_kernel_type(job.computed, [&]<class T>(T) {
    with_function<T>(job.function, [&]<class F>(F) { loops.function = binary_loop<F::value, T>; });
    if constexpr (!kIsComplex<T>) loops.relu = job.relu ? unary_loop<Step::relu, T, T> : nullptr;
  });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(choose_loops);

ElementwiseLoops loops_for(InstructionSet set, const ElementwiseJob& job) {
  ElementwiseLoops loops = {};
  HWY_DISPATCH_TABLE(choose_loops)[dispatch_index(set)](job, loops);
  return loops;
}

}  // namespace shoal::cpu
#endif
