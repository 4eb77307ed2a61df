// Copies of one plane: by rows, by transposition, or element by element.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/move_kernels.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "src/cpu/instruction_set.hpp"
#include "src/cpu/move.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

using Plane = Move::Plane;
constexpr int kTo = Move::kTo;
constexpr int kFrom = Move::kFrom;

/// Bytes that move as one, at any alignment.
template <int Size>
struct Piece {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops these attributes from an alias
  typedef char type __attribute__((vector_size(Size), aligned(1), may_alias));
};

template <int Size>
HWY_INLINE void move_piece(const std::byte* from, std::byte* to) {
  using Bytes = typename Piece<Size>::type;
  *reinterpret_cast<Bytes*>(to) = *reinterpret_cast<const Bytes*>(from);
}

/// Contiguous rows of at least Size bytes. The last piece of each may overlap the one before.
template <int Size>
void copy_rows(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Nest::Axis columns = plane.columns;
  const Nest::Axis rows = plane.rows;
  const Index last = columns.extent * columns.strides[kTo] - Size;
  const auto copy_row = [&](Index row) SHOAL_INLINE_LAMBDA {
    const std::byte* const source = from + row * rows.strides[kFrom];
    std::byte* const target = to + row * rows.strides[kTo];
    if constexpr (Size == kCacheLine) {
      for (Index at = 0; at < last; at += Size) {
        move_piece<Size>(source + at, target + at);
        ahead.tick();
      }
    } else if (last > 0) {
      move_piece<Size>(source, target);
    }
    move_piece<Size>(source + last, target + last);
  };
  constexpr int kPerTick = std::min(kCacheLine / Size, 4);
  Index row = 0;
  for (; row + kPerTick <= rows.extent; row += kPerTick) {
    repeat(0, Fixed<kPerTick>(), [&](int i) SHOAL_INLINE_LAMBDA { copy_row(row + i); });
    ahead.tick();
  }
  for (; row < rows.extent; ++row) copy_row(row);
}

/// Contiguous rows from every Step'th element. The compiler vectorises these.
template <class Word, int Step>
void sample_rows(const std::byte* __restrict from, std::byte* __restrict to, const Plane& plane,
                 Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Nest::Axis columns = plane.columns;
  const Nest::Axis rows = plane.rows;
  for (Index row = 0; row < rows.extent; ++row) {
    const auto* const source = reinterpret_cast<const Word*>(from + row * rows.strides[kFrom]);
    auto* const target = reinterpret_cast<Word*>(to + row * rows.strides[kTo]);
    if constexpr (sizeof(Word) == 1 && Step == 0) {  // The compiler's loop has a long scalar tail.
      std::memset(target, source->value, columns.extent);
    } else {
      for (Index i = 0; i < columns.extent; ++i) target[i].value = source[i * Step].value;
    }
    ahead.tick();
  }
}

template <int Size>
void copy_elements(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const bool by_rows = plane.columns.extent >= std::min<Index>(plane.rows.extent, 8);
  const Nest::Axis inner = by_rows ? plane.columns : plane.rows;
  const Nest::Axis outer = by_rows ? plane.rows : plane.columns;
  for (Index j = 0; j < outer.extent; ++j) {
    const std::byte* source = from + j * outer.strides[kFrom];
    std::byte* target = to + j * outer.strides[kTo];
#pragma GCC unroll 4
    for (Index i = 0; i < inner.extent; ++i) {
      std::memcpy(target + i * inner.strides[kTo], source + i * inner.strides[kFrom], Size);
    }
    ahead.tick();
  }
}

#if HWY_TARGET != HWY_SCALAR

/// A transposition in elements of type T: the source's lines are the destination's columns.
template <class T>
struct Transposition {
  Transposition(const std::byte* source, std::byte* target, const Plane& plane)
      : from(reinterpret_cast<const T*>(source)),
        to(reinterpret_cast<T*>(target)),
        rows(plane.rows.extent),
        columns(plane.columns.extent),
        from_pitch(plane.columns.strides[kFrom] / Index{sizeof(T)}),
        to_pitch(plane.rows.strides[kTo] / Index{sizeof(T)}) {}

  const T* from;
  T* to;
  Index rows, columns, from_pitch, to_pitch;
};

/// Calls body(start) for groups of Width that cover `count`, which is no less. The last may
/// overlap.
template <int Width, class Body>
HWY_INLINE void in_groups(Index count, const Body& body) {
  for (Index at = 0; at < count; at += Width) body(std::min(at, count - Width));
}

template <class T>
inline constexpr int kWidth = static_cast<int>(hn::MaxLanes(hn::ScalableTag<T>()));

/// A `Length` other than 0 is that of lines which adjoin. Their addresses then need no registers.
template <class T, int Length = 0>
void transpose_wide(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Transposition<T> t(from, to, plane);
  const Index pitch = Length > 0 ? Length : t.from_pitch;
  in_groups<kLanes<T>>(t.columns, [&](Index at) SHOAL_INLINE_LAMBDA {
    const Lines<const T> lines = lines_from(t.from + at * pitch, pitch, kLanes<T>);
    const auto write = [&](Index row, Vec<T> values) SHOAL_INLINE_LAMBDA {
      hn::StoreU(values, Tag<T>(), t.to + row * t.to_pitch + at);
      ahead.tick();
    };
    if constexpr (Length > 0) {
      read_across<T>(lines, Fixed<Length>(), write);
    } else {
      read_across<T>(lines, t.rows, write);
    }
  });
}

template <class T>
void transpose_tall(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Transposition<T> t(from, to, plane);
  in_groups<kLanes<T>>(t.rows, [&](Index at) SHOAL_INLINE_LAMBDA {
    write_across<T>(lines_from(t.to + at * t.to_pitch, t.to_pitch, kLanes<T>), t.columns,
                    [&](Index column) SHOAL_INLINE_LAMBDA {
                      ahead.tick();
                      return hn::LoadU(Tag<T>(), t.from + column * t.from_pitch + at);
                    });
  });
}

/// In squares of Side by Side.
template <int Side>
void transpose_bytes(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Transposition<std::uint8_t> t(from, to, plane);
  const hn::FixedTag<std::uint8_t, Side> d;
  in_groups<Side>(t.columns, [&](Index column) SHOAL_INLINE_LAMBDA {
    in_groups<Side>(t.rows, [&](Index row) SHOAL_INLINE_LAMBDA {
      std::array<hn::Vec<decltype(d)>, Side> v;
      repeat(0, Fixed<Side>(), [&](int i) SHOAL_INLINE_LAMBDA {
        v[i] = hn::LoadU(d, t.from + (column + i) * t.from_pitch + row);
      });
      repeat(0, Fixed<std::countr_zero(unsigned{Side})>(), [&](int) SHOAL_INLINE_LAMBDA {
        const auto old = v;
        repeat(0, Fixed<Side / 2>(), [&](int i) SHOAL_INLINE_LAMBDA {
          v[2 * i] = hn::InterleaveLower(d, old[i], old[i + Side / 2]);
          v[2 * i + 1] = hn::InterleaveUpper(d, old[i], old[i + Side / 2]);
        });
      });
      repeat(0, Fixed<Side>(), [&](int i) SHOAL_INLINE_LAMBDA {
        hn::StoreU(v[i], d, t.to + (row + i) * t.to_pitch + column);
        if (i % 4 == 0) ahead.tick();
      });
    });
  });
}

/// From lines to packed rows of Count. If there are fewer lines, zeros pad the rows.
template <class T, int Count>
void interleave(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Transposition<T> t(from, to, plane);
  const hn::ScalableTag<T> d;
  in_groups<kWidth<T>>(t.rows, [&](Index at) SHOAL_INLINE_LAMBDA {
    const auto v = [&](int i) SHOAL_INLINE_LAMBDA {
      ahead.tick();
      return i < 2 || i < t.columns ? hn::LoadU(d, t.from + i * t.from_pitch + at) : hn::Zero(d);
    };
    if constexpr (Count == 2) hn::StoreInterleaved2(v(0), v(1), d, t.to + 2 * at);
    if constexpr (Count == 3) hn::StoreInterleaved3(v(0), v(1), v(2), d, t.to + 3 * at);
    if constexpr (Count == 4) hn::StoreInterleaved4(v(0), v(1), v(2), v(3), d, t.to + 4 * at);
  });
}

/// The reverse. The last column moves by itself, since no padding need follow it.
template <class T, int Count>
void deinterleave(const std::byte* from, std::byte* to, const Plane& plane, Lookahead& shared) {
  LocalLookahead ahead(shared);
  const Transposition<T> t(from, to, plane);
  const hn::ScalableTag<T> d;
  const Index whole = t.rows == Count ? t.columns : t.columns - 1;
  for (Index i = 0; whole < t.columns && i < t.rows; ++i) {
    std::memcpy(t.to + i * t.to_pitch + whole, t.from + Count * whole + i, sizeof(T));
  }
  in_groups<kWidth<T>>(whole, [&](Index at) SHOAL_INLINE_LAMBDA {
    std::array<hn::Vec<decltype(d)>, Count> v;
    if constexpr (Count == 2) hn::LoadInterleaved2(d, t.from + 2 * at, v[0], v[1]);
    if constexpr (Count == 3) hn::LoadInterleaved3(d, t.from + 3 * at, v[0], v[1], v[2]);
    if constexpr (Count == 4) hn::LoadInterleaved4(d, t.from + 4 * at, v[0], v[1], v[2], v[3]);
    repeat(0, Fixed<Count>(), [&](int i) SHOAL_INLINE_LAMBDA {
      if (i < 2 || i < t.rows) hn::StoreU(v[i], d, t.to + i * t.to_pitch + at);
      ahead.tick();
    });
  });
}

/// Null for a plane that is too small.
template <class T>
Move::Kernel transposer(const Plane& plane) {
  const Nest::Axis columns = plane.columns;
  const Nest::Axis rows = plane.rows;
  const auto is_short = [](Index length, Index pitch) { return length <= pitch && pitch <= 4; };
  const Index to_pitch = rows.strides[kTo] / Index{sizeof(T)};
  const Index from_pitch = columns.strides[kFrom] / Index{sizeof(T)};
  if (is_short(columns.extent, to_pitch) && (columns.extent == to_pitch || plane.is_padded) &&
      rows.extent >= kWidth<T>) {
    return std::array{interleave<T, 2>, interleave<T, 3>, interleave<T, 4>}[to_pitch - 2];
  }
  if (is_short(rows.extent, from_pitch) && columns.extent > kWidth<T>) {
    return std::array{deinterleave<T, 2>, deinterleave<T, 3>, deinterleave<T, 4>}[from_pitch - 2];
  }
  if constexpr (sizeof(T) == 1) {
    const Index side = std::min(rows.extent, columns.extent);
    if (side >= 16) return transpose_bytes<16>;
    return side >= 8 ? transpose_bytes<8> : nullptr;
  } else {
    if (columns.extent >= kWidth<T>) {
      constexpr int kLongest = 16;
      if (from_pitch != rows.extent || from_pitch > kLongest) return transpose_wide<T>;
      return with_fixed<kLongest>(static_cast<int>(from_pitch), [](auto length) -> Move::Kernel {
        return transpose_wide<T, (length > 4 ? length() : 0)>;
      });
    }
    return rows.extent >= kWidth<T> ? transpose_tall<T> : nullptr;
  }
}

#endif

/// Word and Lane are an integer and a vector lane of one element's size.
template <class Word, class Lane>
Move::Kernel strided_kernel(const Plane& plane) {
  constexpr Index kSize = sizeof(Word);
  const Nest::Axis columns = plane.columns;
  if (columns.strides[kTo] != kSize) return copy_elements<kSize>;
#if HWY_TARGET != HWY_SCALAR
  if (plane.rows.strides[kFrom] == kSize && columns.strides[kFrom] != 0) {
    if (const Move::Kernel kernel = transposer<Lane>(plane)) return kernel;
  }
#endif
  if (columns.extent >= 8 && columns.strides[kFrom] == 0) return sample_rows<Word, 0>;
  if (columns.extent >= 8 && columns.strides[kFrom] == 2 * kSize) return sample_rows<Word, 2>;
  return copy_elements<kSize>;
}

template <class Integer>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  Integer value;
};

Move::Kernel choose_kernel(Index size, const Plane& plane) {
  if (plane.columns.strides[kTo] == size && plane.columns.strides[kFrom] == size) {
    constexpr std::array kByPiece{copy_rows<1>,  copy_rows<2>,  copy_rows<4>, copy_rows<8>,
                                  copy_rows<16>, copy_rows<32>, copy_rows<64>};
    const auto bytes = static_cast<std::size_t>(std::min<Index>(plane.columns.extent * size, 64));
    return kByPiece[std::bit_width(bytes) - 1];
  }
  if (size == 1) return strided_kernel<Unaligned<std::uint8_t>, std::uint8_t>(plane);
  if (size == 4) return strided_kernel<Unaligned<std::uint32_t>, float>(plane);
  if (size == 8) return strided_kernel<Unaligned<std::uint64_t>, double>(plane);
  return copy_elements<16>;
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(choose_kernel);

Move::Kernel plane_kernel(InstructionSet set, Index element_size, const Move::Plane& plane) {
  return HWY_DISPATCH_TABLE(choose_kernel)[dispatch_index(set)](element_size, plane);
}

}  // namespace shoal::cpu
#endif
