#include "cli/shape_help.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

namespace shoal::cli {
namespace {

/// For an operand whose shape, under the default options, is not what its letters say.
struct OwnShape {
  std::string_view op;
  std::string_view operand;
  std::string_view shape;
};

constexpr std::array kOwnShapes{OwnShape{"conv", "x", "N, C, spatial..."},
                                OwnShape{"conv", "w", "M, C / groups, kernel..."},
                                OwnShape{"conv", "bias", "M,"},
                                OwnShape{"conv", "y", "N, M, spatial..."},
                                OwnShape{"svd", "u", "..., m, m"},
                                OwnShape{"svd", "vh", "..., n, n"}};

struct Note {
  std::string_view op;
  std::string_view lines;
};

constexpr std::array kNotes{
    Note{"conv",
         "There are 1 to 3 spatial axes. Along each, y has\n"
         "(n + both pads - dilation (kernel - 1) - 1) / stride + 1 values, rounded down.\n"
         "With --channels-last, x is (N, spatial..., C) and y is (N, spatial..., M).\n"},
    Note{"svd",
         "With --full-matrices false, u is (..., m, min(m, n)) and vh is (..., min(m, n), n).\n"},
    Note{"qr",
         "With --mode complete, q is (..., m, m) and r is (..., m, n). With --mode r, q is "
         "empty.\n"},
    Note{"reorder",
         "nchw is (N, C, H, W) and nhwc is (N, H, W, C), with any number of axes for H and W.\n"
         "nchw8c, nchw16c and nchwxc are (N, blocks, H, W, block).\n"
         "nc4hw4 and ncxhwx are (blocks, N, H, W, block). Zeros pad the last block.\n"}};

std::string shape_of(const Op& op, const OperandSpec& operand) {
  for (const OwnShape& own : kOwnShapes) {
    if (own.op == op.name && own.operand == operand.name) return std::string(own.shape);
  }
  std::string shape = "...";
  // The decompositions name the lesser extent r.
  for (const char axis : operand.axes)
    shape += axis == 'r' ? ", min(m, n)" : fmt::format(", {}", axis);
  return shape;
}

}  // namespace

std::string shapes_of(const Op& op, std::span<const OperandSpec> operands) {
  std::vector<std::string> shapes;
  for (const OperandSpec& operand : operands)
    shapes.push_back(fmt::format("{} ({})", operand.name, shape_of(op, operand)));
  return fmt::format("{}", fmt::join(shapes, " and "));
}

std::string notes_on_shapes(const Op& op) {
  const auto* const note = std::ranges::find(kNotes, op.name, &Note::op);
  const bool broadcasts = op.split_axes == nullptr && op.name != "conv";
  return fmt::format("{}{}{}", note != kNotes.end() ? note->lines : "",
                     op.reducer != nullptr ? "y has the axes of x that are not reduced.\n" : "",
                     broadcasts ? "The leading axes are the batch, and broadcast.\n" : "");
}

}  // namespace shoal::cli
