#include <algorithm>
#include <cstdint>
#include <cstring>

#include "benchmarks/native/native.hpp"

namespace race::native {
namespace {

using CacheLine = std::uint64_t __attribute__((vector_size(64)));
constexpr std::size_t kLine = sizeof(CacheLine);

void fold(CacheLine& sum, std::span<const std::byte> bytes, std::size_t index) {
  CacheLine line;
  std::memcpy(&line, bytes.data() + index * kLine, kLine);
  sum ^= line;
}

}  // namespace

void stream(std::span<const std::byte> a, std::span<const std::byte> b, std::span<std::byte> x) {
  const std::size_t a_lines = a.size() / kLine;
  const std::size_t x_lines = x.size() / kLine;
  // Lines of `a` are due at the rate a_lines / x_lines, as in Bresenham's line drawing.
  std::size_t due = 0;
  std::size_t a_line = 0;
  for (std::size_t x_line = 0; x_line < x_lines; ++x_line) {
    CacheLine sum = {};
    for (due += a_lines; due >= x_lines; due -= x_lines) fold(sum, a, a_line++);
    if (!b.empty()) fold(sum, b, x_line);
    std::memcpy(x.data() + x_line * kLine, &sum, kLine);
  }
  std::ranges::fill(x.subspan(x_lines * kLine), std::byte{0});
}

}  // namespace race::native
