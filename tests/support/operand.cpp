#include "tests/support/operand.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

namespace shoal::test {
namespace {

/// Outermost first.
Shape axis_order(Arrangement arrangement, int rank, int core_rank) {
  using enum Arrangement;
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  Index* const core = order.end() - core_rank;
  if (arrangement == column_major || arrangement == padded_columns) {
    std::reverse(core, order.end());
  } else if (arrangement == interleaved || arrangement == padded_interleaved) {
    std::ranges::reverse(order);
  } else if (arrangement == interleaved_rows) {
    std::rotate(order.begin(), core, order.end());
  }
  return order;
}

/// What an axis's packed stride is multiplied by. `from_end` is 1 for the last axis.
Index direction(Arrangement arrangement, int from_end, int core_rank) {
  using enum Arrangement;
  const bool is_batch = from_end > core_rank;
  if (arrangement == reversed || (arrangement == reversed_batch && is_batch)) return -1;
  const bool repeats = (arrangement == repeated_batch && is_batch) ||
                       (arrangement == repeated_rows && from_end == core_rank) ||
                       (arrangement == repeated_columns && from_end == 1);
  return repeats ? 0 : 1;
}

/// The bytes that the axes stepping in `sign`'s direction reach from element (0, 0, ...).
Index reach(const Layout& layout, DType dtype, Index sign) {
  Index elements = 0;
  for (int axis = 0; layout.count() > 0 && axis < layout.rank(); ++axis) {
    elements += std::max<Index>(sign * layout.stride(axis), 0) * (layout.extent(axis) - 1);
  }
  return elements * static_cast<Index>(size_of(dtype));
}

Index span_in_bytes(const Layout& layout, DType dtype) {
  if (layout.count() == 0) return 0;
  return reach(layout, dtype, -1) + reach(layout, dtype, 1) + static_cast<Index>(size_of(dtype));
}

template <class Part>
void encode(Scalar value, std::size_t size, std::uint8_t* to) {
  const std::array parts{static_cast<Part>(value.real()), static_cast<Part>(value.imag())};
  std::memcpy(to, parts.data(), size);
}

template <class Part>
Scalar decode(const std::uint8_t* from, std::size_t size) {
  std::array<Part, 2> parts{};
  std::memcpy(parts.data(), from, size);
  return {static_cast<double>(parts[0]), static_cast<double>(parts[1])};
}

struct Codec {
  decltype(&encode<float>) write;
  decltype(&decode<float>) read;
};

Codec codec_of(DType dtype) {
  if (dtype == DType::int32) return {encode<std::int32_t>, decode<std::int32_t>};
  if (is_single(dtype)) return {encode<float>, decode<float>};
  return {encode<double>, decode<double>};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Arrangement arrangement) {
  constexpr std::array kNames{"row_major",          "column_major",   "interleaved",
                              "interleaved_rows",   "padded",         "padded_columns",
                              "padded_interleaved", "every_other",    "reversed",
                              "reversed_batch",     "repeated_batch", "repeated_rows",
                              "repeated_columns"};
  return out << kNames.at(static_cast<std::size_t>(arrangement));
}

Layout arrange(Arrangement arrangement, const Shape& shape, int core_rank) {
  using enum Arrangement;
  const bool pads =
      arrangement == padded || arrangement == padded_columns || arrangement == padded_interleaved;
  const Shape order = axis_order(arrangement, shape.rank(), core_rank);
  Strides strides = shape;
  Index step = arrangement == every_other ? 2 : 1;
  for (int place = shape.rank() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    strides[axis] = step * direction(arrangement, shape.rank() - axis, core_rank);
    step = step * std::max<Index>(shape[axis], 1) + (pads ? 3 : 0);
  }
  return {shape, strides};
}

Tensor fenced_bytes(const Context& ctx, Index size, Fence fence) {
  if (ctx.device().kind != DeviceKind::cpu) return {ctx, DType::uint8, Shape{size}};
  const Index page = sysconf(_SC_PAGESIZE);
  const Index usable = (size + page - 1) / page * page;
  const auto mapped = static_cast<std::size_t>(usable + 2 * page);
  void* const mapping =
      mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  const std::shared_ptr<void> owner(mapping, [mapped](void* start) { munmap(start, mapped); });
  madvise(mapping, mapped, MADV_NOHUGEPAGE);
  std::uint8_t* const first = static_cast<std::uint8_t*>(mapping) + page;
  if (usable > 0 &&
      mprotect(first, static_cast<std::size_t>(usable), PROT_READ | PROT_WRITE) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
  return Tensor(view(fence == Fence::before ? first : first + usable - size, {size}), owner);
}

Operand::Operand(Context& ctx, DType dtype, const Layout& layout, Role role, Fence fence)
    : ctx_(&ctx),
      memory_(fenced_bytes(ctx, span_in_bytes(layout, dtype), fence)),
      view_(memory_.data_as<std::uint8_t>() + reach(layout, dtype, -1), dtype, layout,
            ctx.device()),
      byte_offsets_(offsets_of(layout.shape(), layout.strides())),
      stored_(static_cast<std::size_t>(memory_.count()), role == Role::input ? 0xff : 0x5a) {
  const Index origin = reach(layout, dtype, -1);
  for (Index& offset : byte_offsets_) offset = origin + offset * static_cast<Index>(size_of(dtype));
  upload();
}

void Operand::store(const std::vector<Scalar>& values) {
  const Codec codec = codec_of(view_.dtype());
  for (std::size_t i = 0; i < byte_offsets_.size(); ++i) {
    codec.write(values.at(i), size_of(view_.dtype()), stored_.data() + byte_offsets_[i]);
  }
  upload();
}

std::vector<Scalar> Operand::load() const {
  const std::vector<std::uint8_t> bytes = download();
  const Codec codec = codec_of(view_.dtype());
  std::vector<Scalar> values;
  values.reserve(byte_offsets_.size());
  for (const Index offset : byte_offsets_) {
    values.push_back(codec.read(bytes.data() + offset, size_of(view_.dtype())));
  }
  return values;
}

bool Operand::is_unchanged() const { return download() == stored_; }

bool Operand::gaps_are_unchanged() const {
  std::vector<std::uint8_t> bytes = download();
  for (const Index offset : byte_offsets_) {
    std::copy_n(stored_.data() + offset, size_of(view_.dtype()), bytes.data() + offset);
  }
  return bytes == stored_;
}

void Operand::upload() {
  copy(*ctx_, shoal::view(stored_.data(), {stored_.size()}), memory_);
  ctx_->synchronize();
}

std::vector<std::uint8_t> Operand::download() const {
  std::vector<std::uint8_t> bytes(stored_.size());
  copy(*ctx_, memory_, shoal::view(bytes.data(), {bytes.size()}));
  ctx_->synchronize();
  return bytes;
}

}  // namespace shoal::test
