#include "tests/tensor/support.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/support/device.hpp"

namespace shoal::test {
namespace {

constexpr std::uint8_t kPattern = 0xff;

template <class Function>
auto with_part_type(DType dtype, const Function& function) {
  if (dtype == DType::int8) return function(std::int8_t{});
  if (dtype == DType::int32) return function(std::int32_t{});
  if (dtype == DType::int64) return function(std::int64_t{});
  if (real_of(dtype) == DType::float32) return function(float{});
  if (real_of(dtype) == DType::float64) return function(double{});
  return function(std::uint8_t{});
}

void write(DType dtype, Value value, std::uint8_t* to) {
  with_part_type(dtype, [&]<class T>(T) {
    std::array<T, 2> parts = {};
    if constexpr (std::is_integral_v<T>) {
      parts[0] = static_cast<T>(static_cast<__int128>(value.real()));
    } else {
      parts = {static_cast<T>(value.real()), static_cast<T>(value.imag())};
    }
    std::memcpy(to, parts.data(), size_of(dtype));
  });
}

Value read(DType dtype, const std::uint8_t* from) {
  return with_part_type(dtype, [&]<class T>(T) {
    std::array<T, 2> parts = {};
    std::memcpy(parts.data(), from, size_of(dtype));
    return Value(parts[0], parts[1]);
  });
}

/// In bytes from the lowest.
std::vector<Index> byte_offsets(DType dtype, const Layout& layout) {
  std::vector<Index> offsets = offsets_of(layout.shape(), layout.strides());
  const Index lowest = offsets.empty() ? 0 : std::ranges::min(offsets);
  for (Index& offset : offsets) offset = (offset - lowest) * static_cast<Index>(size_of(dtype));
  return offsets;
}

bool is_close(Wide got, Wide expected, Wide tolerance) {
  if (std::isnan(expected)) return std::isnan(got);
  return got == expected || (std::isfinite(expected) && std::abs(got - expected) <= tolerance);
}

}  // namespace

Value stored_as(DType dtype, Value value) {
  if (dtype == DType::boolean) return value == Value(0) ? 0 : 1;
  std::array<std::uint8_t, 16> bytes = {};
  write(dtype, value, bytes.data());
  return read(dtype, bytes.data());
}

std::pair<Wide, Wide> range_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  return with_part_type(dtype, []<class T>(T) {
    return std::pair<Wide, Wide>(std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  });
}

Values broadcast(const Values& values, const Shape& from, const Shape& to) {
  Values result;
  for (const Index offset : offsets_of(to, Layout(from).broadcast_to(to).strides())) {
    result.push_back(values.at(offset));
  }
  return result;
}

testing::AssertionResult match(const Values& got, const Values& expected, Wide relative,
                               Wide absolute) {
  if (got.size() != expected.size()) {
    return testing::AssertionFailure() << got.size() << " values, not " << expected.size();
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Value x = got[i];
    const Value y = expected[i];
    const auto size = [](Wide part) { return std::isfinite(part) ? std::abs(part) : 0; };
    const Wide tolerance = relative * std::max(size(y.real()), size(y.imag())) + absolute;
    const bool signs_differ = relative + absolute == 0 && y == Value(0) &&
                              std::signbit(x.real()) != std::signbit(y.real());
    if (signs_differ || !is_close(x.real(), y.real(), tolerance) ||
        !is_close(x.imag(), y.imag(), tolerance)) {
      return testing::AssertionFailure()
             << std::setprecision(20) << "element " << i << " is " << x << ", not " << y;
    }
  }
  return testing::AssertionSuccess();
}

Held::Held(Context& ctx, DType dtype, const Layout& layout, const Values& values, Fence fence)
    : ctx_(&ctx),
      offsets_(byte_offsets(dtype, layout)),
      memory_(fenced_bytes(
          ctx,
          offsets_.empty() ? 0 : std::ranges::max(offsets_) + static_cast<Index>(size_of(dtype)),
          fence)),
      view_(memory_.data_as<std::uint8_t>() + (offsets_.empty() ? 0 : offsets_[0]), dtype, layout,
            ctx.device()) {
  std::vector<std::uint8_t> bytes(memory_.count(), kPattern);
  for (std::size_t i = 0; i < values.size(); ++i) write(dtype, values[i], &bytes[offsets_.at(i)]);
  copy(ctx, shoal::view(bytes.data(), {bytes.size()}), memory_);
  ctx.synchronize();
}

Values Held::values() const {
  std::vector<std::uint8_t> bytes(memory_.count());
  copy(*ctx_, memory_, shoal::view(bytes.data(), {bytes.size()}));
  ctx_->synchronize();
  Values values;
  for (const Index offset : offsets_) values.push_back(read(view_.dtype(), &bytes[offset]));
  for (const Index offset : offsets_) std::memset(&bytes[offset], kPattern, size_of(view_.dtype()));
  EXPECT_EQ(std::ranges::count(bytes, kPattern), std::ssize(bytes)) << "a gap was written";
  return values;
}

std::vector<InstructionSet> TensorTest::instruction_sets() {
  return tests_cuda() ? std::vector{InstructionSet::baseline} : supported_instruction_sets();
}

Context TensorTest::make_context(int threads, Algorithm algorithm) {
  return Context({.device = tested_device(),
                  .own_stream = tests_cuda(),
                  .threads = threads,
                  .instruction_set = GetParam(),
                  .algorithm = algorithm});
}

Index TensorTest::between(Index lowest, Index highest) {
  return lowest + static_cast<Index>(engine_() % static_cast<std::uint64_t>(highest - lowest + 1));
}

Shape TensorTest::random_shape(Index most, int most_axes) {
  Shape shape;
  for (Index left = between(one_in(20) ? 0 : 1, most_axes); left > 0; --left) {
    const Index room = std::max<Index>(most / shape.count(), 1);
    const Index longest = left == 1 ? room : std::min<Index>(room, one_in(2) ? 5 : 70);
    shape.push_back(between(1, longest));
  }
  std::shuffle(shape.begin(), shape.end(), engine_);
  if (!shape.empty() && one_in(30)) shape[static_cast<int>(between(0, shape.rank() - 1))] = 0;
  return shape;
}

Layout TensorTest::random_layout(const Shape& shape) {
  if (one_in(3)) return Layout(shape);
  std::vector<int> order(shape.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (one_in(2)) std::shuffle(order.begin(), order.end(), engine_);
  Strides strides = shape;
  Index stride = one_in(8) ? between(2, 3) : 1;
  for (const int axis : order) {
    strides[axis] = one_in(10) ? -stride : stride;
    stride = stride * shape[axis] + (shape[axis] == 0 || one_in(5) ? between(1, 3) : 0);
  }
  return {shape, strides};
}

Values TensorTest::random_values(DType dtype, Index count, bool extremes) {
  const auto [lowest, highest] = range_of(dtype);
  std::vector<Wide> special{0, 1, -1, 2, lowest, highest};
  if (is_floating(dtype)) {
    special.insert(special.end(), {-0.0, 0.1, kNaN, kInfinity, -kInfinity, smallest(dtype) / 4});
  }
  const auto part = [&]() -> Wide {
    if (extremes && one_in(3)) return any_of(special);
    if (dtype == DType::boolean) return between(0, 1);
    return is_floating(dtype) ? static_cast<Wide>(between(-4'000'000, 4'000'000)) / 1e6
                              : between(-100, 100);
  };
  Values values(count);
  for (Value& value : values) value = stored_as(dtype, {part(), is_complex(dtype) ? part() : 0});
  return values;
}

Held TensorTest::held(DType dtype, const Layout& layout, const Values& values) {
  return {ctx_, dtype, layout, values, one_in(2) ? Fence::after : Fence::before};
}

Values TensorTest::values_of(const ConstView& view) {
  const Held target = packed(view.dtype(), view.shape());
  copy(ctx_, view, target);
  return target.values();
}

}  // namespace shoal::test
