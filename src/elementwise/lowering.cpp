#include "src/elementwise/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "src/fail.hpp"

namespace shoal {
namespace {

Source source_of(const Context& ctx, const ConstView& input) {
  Source source{Source::Kind::memory, input.dtype(), input.data()};
  if (!ctx.device().can_access(input.device())) {  // A host scalar goes with the launch.
    source.kind = Source::Kind::constant;
    std::memcpy(source.value.data(), input.data(), size_of(input.dtype()));
  }
  return source;
}

template <class T>
bool holds(std::complex<double> value) {
  if (!kIsComplex<T> && value.imag() != 0) return false;
  if constexpr (std::is_integral_v<T>) {
    return value.real() < 0x1p63 && static_cast<double>(convert<T>(value.real())) == value.real();
  } else {
    const auto stays_finite = [](double part) {
      return std::isfinite(static_cast<Real<T>>(part)) == std::isfinite(part);
    };
    return stays_finite(value.real()) && stays_finite(value.imag());
  }
}

}  // namespace

OptionValue out_dtype_value(std::optional<DType> dtype) {
  return dtype ? static_cast<std::int64_t>(*dtype) + 1 : 0;
}

DType choose_out_dtype(const Op& op, const Options& options, std::span<const DType> allowed,
                       DType usual) {
  const std::int64_t choice = integer_option(options, 0);
  const DType dtype = choice == 0 ? usual : kAllDTypes.at(choice - 1);
  if (std::ranges::count(allowed, dtype) == 0) {
    std::vector<std::string_view> names;
    for (const DType each : allowed) names.push_back(name_of(each));
    fail(op.name, "{} is {}, but must be {}", op.outputs[0].name, name_of(dtype),
         fmt::join(names, " or "));
  }
  return dtype;
}

void push_quantization(Options& options, const std::optional<Quantization>& quantization) {
  options.values.push_back(quantization ? OptionValue(std::complex(quantization->scale))
                                        : OptionValue(std::monostate()));
  options.values.push_back(std::int64_t{quantization ? quantization->zero_point : 0});
}

Quantizer quantizer_at(const Options& options, int position) {
  if (!is_given(options, position)) return {};
  return {scalar_option(options, position).real(),
          static_cast<std::int32_t>(integer_option(options, position + 1))};
}

void check_quantization(const Op& op, const Options& options, int position, DType stored,
                        DType computed) {
  const std::string_view scale_name = op.options[position].name;
  const std::string_view zero_name = op.options[position + 1].name;
  const std::int64_t zero_point = integer_option(options, position + 1);
  if (!is_given(options, position)) {
    if (zero_point != 0)
      fail(op.name, "{} is {}, but {} is not given", zero_name, zero_point, scale_name);
    return;
  }
  const double scale = scalar_option(options, position).real();
  if (!(scale > 0 && std::isfinite(scale))) {
    fail(op.name, "{} is {}, but must be positive and finite", scale_name, scale);
  }
  if (computed == DType::float32 && !std::isnormal(static_cast<float>(scale))) {
    fail(op.name, "{} is {}, which is outside the range of float32", scale_name, scale);
  }
  const int lowest = stored == DType::int8 ? -128 : 0;
  if (zero_point < lowest || zero_point > lowest + 255) {
    fail(op.name, "{} is {}, but {} holds {} to {}", zero_name, zero_point, name_of(stored), lowest,
         lowest + 255);
  }
}

std::array<std::uint64_t, 2> bytes_of(std::string_view op, const Number& number, DType dtype) {
  const auto* const integer = std::get_if<std::int64_t>(&number.value());
  const std::complex<double> value = integer != nullptr
                                         ? static_cast<double>(*integer)
                                         : std::get<std::complex<double>>(number.value());
  std::array<std::uint64_t, 2> bytes = {};
  const bool fits = with_kernel_type(dtype, [&]<class T>(T converted) {
    converted = integer != nullptr ? convert<T>(*integer)
                                   : convert<T>(Complex<double>(value.real(), value.imag()));
    std::memcpy(bytes.data(), &converted, sizeof converted);
    return (integer != nullptr && dtype == DType::int64) || holds<T>(value);
  });
  if (!fits || (dtype == DType::boolean && value.real() > 1)) {
    fail(op, "{} cannot hold the number {}{}", name_of(dtype), value.real(),
         value.imag() == 0 ? "" : fmt::format("{:+}j", value.imag()));
  }
  return bytes;
}

ElementwiseJob job_for(const Call& call) {
  const View& out = call.outputs[0];
  ElementwiseJob job;
  job.a = source_of(call.ctx, call.inputs.front());
  job.b = source_of(call.ctx, call.inputs.back());
  job.out = out.data();
  job.out_dtype = out.dtype();
  for (int axis = out.rank() - 1; axis >= 0; --axis) {
    Nest::Axis shared{out.shape()[axis], {out.strides()[axis]}};
    for (int i = 0; i < std::ssize(call.inputs); ++i) {
      const ConstView& input = call.inputs[i];
      const int own =
          axis - call.geometry.batch.rank() + input.rank() - call.geometry.input_core_ranks[i];
      if (own >= 0 && own < input.rank() && input.shape()[own] > 1) {
        shared.strides[ElementwiseJob::kA + i] = input.strides()[own];
      }
    }
    job.nest.add(shared);
  }
  job.nest = job.nest.ordered_by(ElementwiseJob::kOut);
  return job;
}

void run_job(const Context& ctx, const ElementwiseJob& job) {
  if (ctx.device().kind == DeviceKind::cpu) {
    cpu::run(ctx, job);
  } else {
    cuda::run(ctx, job);
  }
}

}  // namespace shoal
