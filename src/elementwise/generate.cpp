#include "src/elementwise/generate.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "src/elementwise/lowering.hpp"
#include "src/fail.hpp"
#include "src/tiling.hpp"

namespace shoal {
namespace {

using Wide = __int128;

Source constant(std::string_view op, const Number& value, DType dtype) {
  return {Source::Kind::constant, dtype, nullptr, bytes_of(op, value, dtype)};
}

template <class T>
Source sequence(T start, T step) {
  return {Source::Kind::sequence, kDTypeOf<T>, nullptr,
          bits_as<std::array<std::uint64_t, 2>>(Sequence<T>{start, step})};
}

template <class T>
T as(const Number& number) {
  const auto value = bits_as<T>(bytes_of("arange", number, kDTypeOf<T>));
  if (!std::isfinite(value)) fail("arange", "its arguments must be finite, but one is {}", value);
  return value;
}

Source steps(const Rule& rule, DType dtype, Index count) {
  const Index last = std::max<Index>(count - 1, 0);
  if (is_floating(dtype)) {
    const Sequence<double> values{as<double>(rule.first), as<double>(rule.second)};
    for (const double end : {values.start, values.at(last)})
      bytes_of("arange", as<double>(end), dtype);
    return sequence(values.start, values.step);
  }
  const auto first = as<Index>(rule.first);
  const auto stride = as<Index>(rule.second);
  for (const Wide end : {Wide{first}, first + Wide{stride} * last}) {
    const auto narrow = static_cast<Index>(end);
    if (narrow != end) fail("arange", "int64 cannot hold the number {}", static_cast<double>(end));
    bytes_of("arange", narrow, dtype);
  }
  return sequence(first, stride);
}

Source even_spaces(const Rule& rule, DType dtype, Index count) {
  constexpr std::string_view kOp = "linspace";
  if (!is_floating(dtype)) fail(kOp, "out is {}, but must be floating", name_of(dtype));
  const auto start = bits_as<double>(bytes_of(kOp, rule.first, DType::float64));
  const auto stop = bits_as<double>(bytes_of(kOp, rule.second, DType::float64));
  if (!std::isfinite(stop - start))
    fail(kOp, "the distance from {} to {} is not finite", start, stop);
  for (const double end : {start, stop}) bytes_of(kOp, end, dtype);
  const Index intervals = std::max<Index>(count - (rule.endpoint ? 1 : 0), 1);
  return sequence(start, (stop - start) / static_cast<double>(intervals));
}

Source source_of(const Rule& rule, DType dtype, Index count) {
  if (rule.kind == Rule::Kind::fill) return constant(rule.name(), rule.first, dtype);
  return rule.kind == Rule::Kind::arange ? steps(rule, dtype, count)
                                         : even_spaces(rule, dtype, count);
}

}  // namespace

std::string_view Rule::name() const {
  return std::array{"fill", "arange", "linspace"}.at(static_cast<std::size_t>(kind));
}

std::string to_string(const Number& number) {
  if (const auto* whole = std::get_if<std::int64_t>(&number.value())) return fmt::to_string(*whole);
  const auto value = std::get<std::complex<double>>(number.value());
  return fmt::format("{}{:+}j", value.real(), value.imag());
}

std::string to_string(const Rule& rule) {
  if (rule.kind == Rule::Kind::fill) return "value " + to_string(rule.first);
  return fmt::format("start {}, {} {}{}", to_string(rule.first),
                     rule.kind == Rule::Kind::arange ? "step" : "stop", to_string(rule.second),
                     rule.endpoint ? "" : ", no endpoint");
}

Index arange_count(DType dtype, const Number& start, const Number& stop, const Number& step) {
  if (as<double>(step) == 0) fail("arange", "the step is 0");
  double count = std::ceil((as<double>(stop) - as<double>(start)) / as<double>(step));
  if (!is_floating(dtype)) {  // Doubles cannot tell large integers apart.
    const Wide stride = as<Index>(step);
    const Wide distance = Wide{as<Index>(stop)} - as<Index>(start);
    const Wide steps = (distance + stride - (stride > 0 ? 1 : -1)) / stride;
    count = static_cast<double>(steps);
  }
  if (count > 0x1p53) fail("arange", "it would have {} elements", count);
  return count > 0 ? static_cast<Index>(count) : 0;
}

void check_rule(const Rule& rule, DType dtype, const Shape& whole) {
  source_of(rule, dtype, whole.count());
}

void generate(Context& ctx, const Rule& rule, const View& part, const Shape& whole,
              const Shape& origin) {
  ElementwiseJob job;
  job.a = job.b = source_of(rule, part.dtype(), whole.count());
  check_destination(ctx, rule.name(), part);
  if (part.count() == 0) return;
  job.computed = job.out_dtype = part.dtype();
  job.out = part.data();
  Index step = rule.kind == Rule::Kind::fill ? 0 : 1;
  for (int axis = part.rank() - 1; axis >= 0; step *= whole[axis--]) {
    job.nest.add({part.shape()[axis], {part.strides()[axis], step}});
    job.nest.origin[ElementwiseJob::kA] += origin[axis] * step;
  }
  job.nest = job.nest.ordered_by(ElementwiseJob::kOut);
  run_job(ctx, job);

  if (rule.kind != Rule::Kind::linspace || !rule.endpoint || whole.count() < 2) return;
  if (index_in_whole(whole, {origin, part.shape()}, part.count() - 1) < whole.count() - 1) return;
  View last = part;
  for (int axis = 0; axis < part.rank(); ++axis)
    last = last.slice(axis, part.shape()[axis] - 1, part.shape()[axis]);
  fill(ctx, last, rule.second);
}

void generate(Context& ctx, const Rule& rule, const View& out) {
  generate(ctx, rule, out, out.shape(), whole_box(out.shape()).origin);
}

void fill(Context& ctx, const View& out, const Number& value) {
  generate(ctx, {Rule::Kind::fill, value}, out);
}

void arange(Context& ctx, const View& out, const Number& start, const Number& step) {
  generate(ctx, {Rule::Kind::arange, start, step}, out);
}

Tensor arange(Context& ctx, DType dtype, const Number& start, const Number& stop,
              const Number& step) {
  Tensor out(ctx, dtype, Shape(arange_count(dtype, start, stop, step)));
  arange(ctx, out, start, step);
  return out;
}

void linspace(Context& ctx, const View& out, double start, double stop, bool endpoint) {
  generate(ctx, {Rule::Kind::linspace, start, stop, endpoint}, out);
}

Tensor linspace(Context& ctx, DType dtype, double start, double stop, std::int64_t count,
                bool endpoint) {
  Tensor out(ctx, dtype, Shape(count));
  linspace(ctx, out, start, stop, endpoint);
  return out;
}

}  // namespace shoal
