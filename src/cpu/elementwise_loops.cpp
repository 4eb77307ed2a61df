// The compiler vectorises these loops for each instruction set, from the arithmetic that the GPU
// runs too.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/elementwise_loops.cpp"
#include "src/cpu/elementwise_loops.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "src/cpu/instruction_set.hpp"
#include "src/cpu/vectorize.hpp"
#include "src/elementwise/shortcuts.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

constexpr int kCostlyBlock = 256;

template <Function F, class T>
[[gnu::flatten]] void binary_loop(const void* a, const void* b, void* to, Index count) {
  const auto* const left = static_cast<const T*>(a);
  const auto* const right = static_cast<const T*>(b);
  auto* const results = static_cast<ResultOf<F, T>*>(to);
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index i = 0; i < count; ++i) results[i] = evaluate<F>(left[i], right[i]);
}

/// Each pass takes two bits of every exponent, until none has any left.
template <class T>
HWY_INLINE void whole_powers(const T* left, const T* right, T* products, int count) {
  using Power = shortcut::WholePower<T>;
  std::array<T, kCostlyBlock> bases;
  std::array<T, kCostlyBlock> bits;
  T left_over = 0;
  const auto advance = [&](int i, Power power) {
    power = power.next().next();
    products[i] = power.product;
    bases[i] = power.base;
    bits[i] = power.bits;
    left_over |= power.bits;
  };
  for (int i = 0; i < count; ++i) advance(i, Power::start(left[i], right[i]));
  while (std::exchange(left_over, 0) != 0) {
    for (int i = 0; i < count; ++i) advance(i, {products[i], bases[i], bits[i]});
  }
}

/// Tries the shortcut on a whole block, and goes back for the values where it did not hold. So
/// `values` is neither of the sources.
template <Function F, class T>
HWY_INLINE void costly_block(const T* left, const T* right, T* __restrict values, int count) {
  using Flag = hwy::UnsignedFromSize<sizeof(T)>;

  std::array<Flag, kCostlyBlock> misses;
  Flag any = 0;
  const auto keep = [&](int i, shortcut::Attempt<T> attempt) {
    values[i] = attempt.value;
    misses[i] = attempt.holds ? 0 : 1;
    any |= misses[i];
  };
  if constexpr (F == Function::pow && std::is_floating_point_v<T>) {
    // In one loop, the chain of dependent steps would be too long for iterations to overlap.
    std::array<T, kCostlyBlock> highs;
    std::array<T, kCostlyBlock> lows;
#pragma GCC unroll 2
    for (int i = 0; i < count; ++i) {
      auto [high, low] = shortcut::log_of_power(left[i], right[i]);
      highs[i] = high;
      lows[i] = low;
    }
#pragma GCC unroll 2
    for (int i = 0; i < count; ++i) {
      keep(i, shortcut::positive_power(left[i], right[i], {highs[i], lows[i]}));
    }
    if (std::exchange(any, 0) != 0) {
      for (int i = 0; i < count; ++i) {
        keep(i, shortcut::signed_power(left[i], right[i], highs[i], values[i]));
      }
    }
  } else if constexpr (F == Function::pow) {
    whole_powers(left, right, values, count);
  } else {
    for (int i = 0; i < count; ++i) keep(i, shortcut::attempt<F>(left[i], right[i]));
  }
  for (int i = 0; any != 0 && i < count; ++i) {
    if (misses[i] != 0) values[i] = evaluate<F>(left[i], right[i]);
  }
}

/// Gives each result as value(a), and returns true, if all of b is one number and takes(a) holds.
template <class T, class Takes, class Value>
HWY_INLINE bool map_all(const T* left, const T* right, T* results, Index count, const Takes& takes,
                        const Value& value) {
  using Flag = hwy::UnsignedFromSize<sizeof(T)>;
  const T number = right[0];
  if (right[count - 1] != number) return false;
  Flag others = 0;
  for (Index i = 0; i < count; ++i) {
    others |= static_cast<Flag>(bits_as<Flag>(right[i]) ^ bits_as<Flag>(number));
    others |= takes(left[i]) ? 0 : 1;
  }
  if (others != 0) return false;
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index i = 0; i < count; ++i) results[i] = value(left[i]);
  return true;
}

/// Quicker routes to the same bits, for some numbers as b. Returns false if none applies.
template <std::floating_point T>
HWY_INLINE bool to_one_power(const T* left, const T* right, T* results, Index count) {
  const auto map = [&](const auto& takes, const auto& value)
                       HWY_ATTR { return map_all(left, right, results, count, takes, value); };
  const auto any = [](T) { return true; };
  if (right[0] == 2) return map(any, [](T a) { return arithmetic::power(a, T(2)); });
  if (right[0] == T(0.5)) return map(any, [](T a) { return arithmetic::power(a, T(0.5)); });
  return right[0] == 3 && map([](T a) { return shortcut::cube(a).holds; },
                              [](T a) { return shortcut::cube(a).value; });
}

template <Function F, class T>
[[gnu::flatten, gnu::noinline]] SHOAL_INTERLEAVES void costly_loop(const void* a, const void* b,
                                                                   void* to, Index count) {
  const auto* const left = static_cast<const T*>(a);
  const auto* const right = static_cast<const T*>(b);
  auto* const results = static_cast<T*>(to);
  if constexpr (F == Function::pow && std::is_floating_point_v<T>) {
    if (to_one_power(left, right, results, count)) return;
  }
  for (Index first = 0; first < count; first += kCostlyBlock) {
    const auto some = static_cast<int>(std::min<Index>(count - first, kCostlyBlock));
    alignas(kCacheLine) std::array<T, kCostlyBlock> spare;
    const bool in_place = to == a || to == b;
    costly_block<F>(left + first, right + first, in_place ? spare.data() : results + first, some);
    if (!in_place) continue;
    // Line by line, since a copy of unknown length becomes a string instruction that is slow to
    // start.
    constexpr int kPerLine = kCacheLine / sizeof(T);
    int i = 0;
    for (; i + kPerLine <= some; i += kPerLine)
      std::memcpy(results + first + i, &spare[i], kCacheLine);
    if (i < some) std::copy_n(&spare[i], some - i, results + first + i);
  }
}

/// For a b that is one number throughout the job.
template <Function F, std::integral T>
[[gnu::flatten]] void one_divisor_loop(const void* a, const void* b, void* to, Index count) {
  using Floats = shortcut::AsFloats<T>;
  const auto* const left = static_cast<const T*>(a);
  const T number = *static_cast<const T*>(b);
  std::uint64_t misses = number != 0 && Floats::fits(number) ? 0 : 1;
  for (Index i = 0; i < count; ++i) misses |= Floats::fits(left[i]) ? 0 : 1;
  if (misses != 0) return costly_loop<F, T>(a, b, to, count);
  auto* const results = static_cast<T*>(to);
  const auto divisor = Floats::from(number);
  const auto inverse = 1 / divisor;
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index i = 0; i < count; ++i)
    results[i] = shortcut::divide_by_inverse<F>(left[i], divisor, inverse);
}

/// Tests and combines in one pass, since memory is faster when both sources are read abreast.
template <Function F, class T>
[[gnu::flatten]] void logical_loop(const void* a, const void* b, void* to, Index count) {
  const auto* const left = static_cast<const T*>(a);
  const auto* const right = static_cast<const T*>(b);
  auto* const results = static_cast<std::uint8_t*>(to);
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index i = 0; i < count; ++i) {
    results[i] = evaluate<F>(is_nonzero(left[i]), is_nonzero(right[i]));
  }
}

template <Function F, class T>
BinaryLoop function_loop([[maybe_unused]] const Nest& nest) {
  // Without a fused multiply-add in hardware, the library's functions are faster.
  if constexpr (is_costly(F) && !kIsComplex<T> && HWY_TARGET != HWY_SCALAR &&
                HWY_TARGET != HWY_EMU128) {
    if constexpr (F != Function::pow && std::is_integral_v<T>) {
      const auto stays = [](const Nest::Axis& axis) {
        return axis.strides[ElementwiseJob::kB] == 0;
      };
      if (std::ranges::all_of(nest.axes, stays)) return one_divisor_loop<F, T>;
    }
    return costly_loop<F, T>;
  } else {
    return binary_loop<F, T>;
  }
}

/// Bytes are never widened or packed. With the right exponent above it, a byte within its word is a
/// float already, too large by a known excess.
template <Function F>
[[gnu::flatten]] void quantized_loop(const void* a, const void* b, void* to, Index count,
                                     const ElementwiseJob& job) {
  using Word = std::uint32_t;
  constexpr Word kOnes = 0x01010101;
  // Flipping the top bit turns int8 into uint8, whose zero point is 128 higher.
  const auto flip = [](DType dtype) -> Word { return dtype == DType::int8 ? 128 : 0; };
  const auto as_unsigned = [&](Quantizer quantizer, DType dtype) {
    return Quantizer{quantizer.scale, quantizer.zero_point + static_cast<int>(flip(dtype))};
  };
  const auto real = [](Word word, int byte, Quantizer quantizer) {
    const int excess = byte % 2 == 0 ? 1 << 23 : 1 << 15;
    const Word bits = word >> byte / 2 * 16 & 255U << byte % 2 * 8;
    quantizer.zero_point += excess;
    return quantizer.dequantize<float>(
        bits_as<float>(bits | bits_as<Word>(static_cast<float>(excess))));
  };
  const std::array flips{flip(job.a.dtype) * kOnes, flip(job.b.dtype) * kOnes,
                         flip(job.out_dtype) * kOnes};
  const std::array<Quantizer, 3> forms{as_unsigned(job.a.quantizer, job.a.dtype),
                                       as_unsigned(job.b.quantizer, job.b.dtype),
                                       as_unsigned(job.out_quantizer, job.out_dtype)};
  Rounding<float> rounding = forms[2].rounding<std::uint8_t, float>();
  rounding.lowest *= job.relu ? 0.0F : 1.0F;  // ReLU is saturation at the zero point.
  const auto compute = [&](Index at, std::size_t bytes) {
    Word left = 0;
    Word right = 0;
    std::memcpy(&left, static_cast<const std::byte*>(a) + at, bytes);
    std::memcpy(&right, static_cast<const std::byte*>(b) + at, bytes);
    Word result = forms[2].zero_point * kOnes;
#pragma GCC unroll 4
    for (int byte = 0; byte < 4; ++byte) {
      const float value = evaluate<F>(real(left ^ flips[0], byte, forms[0]),
                                      real(right ^ flips[1], byte, forms[1]));
      result += rounding.steps_of(value) << 8 * byte;
    }
    result ^= flips[2];
    std::memcpy(static_cast<std::byte*>(to) + at, &result, bytes);
  };
  SHOAL_INDEPENDENT_ITERATIONS
  for (Index word = 0; word < count / 4; ++word) compute(4 * word, 4);
  if (count % 4 != 0) compute(count - count % 4, count % 4);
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
    with_function<T>(job.function,
                     [&]<class F>(F) { loops.function = function_loop<F::value, T>(job.nest); });
    if constexpr (!kIsComplex<T>) loops.relu = job.relu ? unary_loop<Step::relu, T, T> : nullptr;
  });
  if (job.computed == DType::boolean && job.a.dtype == job.b.dtype) {
    with_kernel_type(job.a.dtype, [&]<class T>(T) {
      with_function<std::uint8_t>(job.function, [&]<class F>(F) {
        if constexpr (sizeof(T) > 1 && !kIsComplex<T> && F::value >= Function::bitwise_and &&
                      F::value <= Function::bitwise_xor) {
          loops = {.function = logical_loop<F::value, T>, .convert_result = loops.convert_result};
        }
      });
    });
  }
  if (job.a.quantizer.is_used() && job.b.quantizer.is_used() && job.out_quantizer.is_used() &&
      job.computed == DType::float32) {
    with_function<float>(job.function, [&]<class F>(F) {
      if constexpr (F::value >= Function::add && F::value <= Function::squared_difference) {
        loops = {.quantized = quantized_loop<F::value>};
      }
    });
  }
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
