// fill, arange and linspace.

#include <array>
#include <cmath>
#include <limits>

#include "shoal/convert.hpp"
#include "src/elementwise/lowering.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

using Wide = __int128;

/// Writes a constant or a sequence, whose index runs in row-major order.
void generate(Context& ctx, std::string_view op, const View& out, const Source& source) {
  check_destination(ctx, op, out);
  if (out.count() == 0) return;
  ElementwiseJob job;
  job.computed = job.out_dtype = out.dtype();
  job.a = job.b = source;
  job.out = out.data();
  Index step = source.kind == Source::Kind::sequence ? 1 : 0;
  for (int axis = out.rank() - 1; axis >= 0; step *= out.shape()[axis--]) {
    job.nest.add({out.shape()[axis], {out.strides()[axis], step}});
  }
  job.nest = job.nest.ordered_by(ElementwiseJob::kOut);
  run_job(ctx, job);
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

Index steps_before(DType dtype, const Number& start, const Number& stop, const Number& step) {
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

}  // namespace

void fill(Context& ctx, const View& out, const Number& value) {
  generate(ctx, "fill", out,
           {Source::Kind::constant, out.dtype(), nullptr, bytes_of("fill", value, out.dtype())});
}

void arange(Context& ctx, const View& out, const Number& start, const Number& step) {
  if (is_floating(out.dtype())) {
    generate(ctx, "arange", out, sequence(as<double>(start), as<double>(step)));
    return;
  }
  const auto first = as<Index>(start);
  const auto stride = as<Index>(step);
  for (const Wide end : {Wide{first}, first + Wide{stride} * std::max<Index>(out.count() - 1, 0)}) {
    const auto narrow = static_cast<Index>(end);
    if (narrow != end) fail("arange", "int64 cannot hold the number {}", static_cast<double>(end));
    bytes_of("arange", narrow, out.dtype());
  }
  generate(ctx, "arange", out, sequence(first, stride));
}

Tensor arange(Context& ctx, DType dtype, const Number& start, const Number& stop,
              const Number& step) {
  Tensor out(ctx, dtype, Shape(steps_before(dtype, start, stop, step)));
  arange(ctx, out, start, step);
  return out;
}

void linspace(Context& ctx, const View& out, double start, double stop, bool endpoint) {
  if (!is_floating(out.dtype()))
    fail("linspace", "out is {}, but must be floating", name_of(out.dtype()));
  if (!std::isfinite(stop - start)) {
    fail("linspace", "the distance from {} to {} is not finite", start, stop);
  }
  for (const double end : {start, stop}) bytes_of("linspace", end, out.dtype());
  const Index intervals = std::max<Index>(out.count() - (endpoint ? 1 : 0), 1);
  generate(ctx, "linspace", out, sequence(start, (stop - start) / static_cast<double>(intervals)));
  if (!endpoint || out.count() < 2) return;
  View last = out;
  for (int axis = 0; axis < out.rank(); ++axis)
    last = last.slice(axis, out.shape()[axis] - 1, out.shape()[axis]);
  fill(ctx, last, stop);
}

Tensor linspace(Context& ctx, DType dtype, double start, double stop, std::int64_t count,
                bool endpoint) {
  Tensor out(ctx, dtype, Shape(count));
  linspace(ctx, out, start, stop, endpoint);
  return out;
}

}  // namespace shoal
