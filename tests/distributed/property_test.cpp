// Any op of the catalogue, on operands distributed in any way, gives what one process gives.

#include <algorithm>
#include <random>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

/// Every rank draws the same numbers.
class Property : public DistributedTest {
 protected:
  Index below(Index bound) { return static_cast<Index>(engine() % bound); }

  /// Replicated, or split along any axis: evenly, all on one rank, or with random counts.
  Distribution any_distribution(const Shape& shape) {
    if (shape.rank() == 0 || below(5) == 0) return Distribution::replicated();
    const int axis = below(shape.rank());
    if (below(3) == 0) return Distribution::balanced(axis, shape[axis], comm.size());
    std::vector<double> weights(comm.size());
    if (below(4) != 0) std::ranges::generate(weights, [&] { return below(4); });
    weights[below(comm.size())] += 1;
    return Distribution::weighted(axis, shape[axis], weights);
  }

  Sharded spread_anyhow(const Tensor& whole) {
    const Distribution distribution = any_distribution(whole.shape());
    const Index skew = below(2) * rank();
    return distribute(whole, distribution, kOrders[(below(3) + skew) % 3]);
  }

  /// Leading axes that broadcast, and extents that differ by letter.
  void vary(const Op& op, Example& example) {
    const Index longest = below(8) == 0 && !tests_cuda() ? 40 : 7;
    std::array<Index, 128> extents{};
    std::ranges::generate(extents, [&] { return below(12) == 0 ? 0 : 1 + below(longest); });
    const Index rank = below(3);
    const Shape batch = Shape{extents[0], 1 + below(4)}.axes(0, rank);
    for (int i = 0; i < example.inputs.size(); ++i) {
      Shape& shape = example.inputs[i] =
          batch.axes(below(4) == 0 ? batch.rank() / 2 : 0, batch.rank());
      for (Index& extent : shape) extent = below(5) == 0 ? 1 : extent;
      for (const char letter : op.inputs[i].axes) shape.push_back(extents.at(letter));
    }
    for (int i = 0; i < std::ssize(op.options); ++i) {
      OptionValue& value = example.options.values[i];
      if (op.options[i].name == "axis" && op.reducer != nullptr)
        value = Shape{below(2), -1}.axes(below(2), below(3));
      if (op.options[i].kind() == OptionKind::flag) value = below(2) == 0;
    }
  }

  /// Those of the example, or of a variation on it that the op accepts.
  std::vector<Argument> draw_arguments(const Op& op, Options& options) {
    const DType dtype = op.dtypes[below(std::ssize(op.dtypes))];
    // Convolution leaves the direct kernel at 9 channels.
    const Example plain = example_of(op, 1 + below(9), 3 + below(&op == &conv_op() ? 10 : 4));
    const auto arguments_of = [&](const Example& example) {
      options = example.options;
      std::vector<Argument> arguments;
      for (int i = 0; i < example.inputs.size(); ++i) {
        const std::span<const DType> own = own_dtypes(op, i, options);
        arguments.push_back({op.inputs[i].name, own.empty() ? dtype : own[0], example.inputs[i]});
      }
      describe(op, arguments, options);
      return arguments;
    };
    Example varied = plain;
    vary(op, varied);
    try {
      return arguments_of(varied);
    } catch (const InvalidArgument&) {
      return arguments_of(plain);
    }
  }

  void check(const Op& op) {
    Options options;
    const std::vector<Argument> arguments = draw_arguments(op, options);
    std::vector<Tensor> wholes;
    std::vector<Sharded> inputs;
    testing::Message trace;
    for (const auto& [name, dtype, shape] : arguments) {
      const bool is_matrix = op.inputs[0].axes == "nn" && wholes.empty();
      wholes.push_back(is_matrix ? invertible(shape, engine(), dtype)
                                 : random(shape, engine(), dtype));
      // A large diagonal would take the determinant out of range.
      if (&op == &det_op()) divide(ctx, wholes.back(), 2.0 * shape.back() + 1, wholes.back());
      if (name == "pivots")
        wholes.back() =
            lu(ctx, invertible(shape.append({shape.back()}), engine(), DType::float64)).pivots;
      trace << to_string(inputs.emplace_back(spread_anyhow(wholes.back()))) << "; ";
    }
    const std::vector<ConstView> views(wholes.begin(), wholes.end());
    std::vector<Tensor> expected = allocate_outputs(ctx, op, views, options);
    std::vector<Sharded> outputs;
    if (below(2) == 0) {
      if (op.accumulates_with)
        options.values[*op.accumulates_with] = std::complex<double>(below(2));
      for (Tensor& output : expected) {
        output = random(output.shape(), engine(), output.dtype());
        trace << "into " << to_string(outputs.emplace_back(spread_anyhow(output)));
      }
    }
    SCOPED_TRACE(trace << ' ' << op.name);
    shoal::apply(ctx, op, views, std::vector<View>(expected.begin(), expected.end()), options);
    if (outputs.empty()) {
      outputs = shoal::apply(op, inputs, options);
    } else {
      shoal::apply(op, inputs, outputs, options);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      expect_result(outputs[i], expected[i], terms_summed(op, arguments, inputs, options));
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) expect_holds(inputs[i], wholes[i]);
  }

  /// 0, which asks for the same bits, unless a sum may cross ranks, or be left to a library.
  static Index terms_summed(const Op& op, const std::vector<Argument>& arguments,
                            const std::vector<Sharded>& inputs, const Options& options) {
    if (&op == &conv_op()) {
      const Shape& w = arguments[1].shape;
      const bool has_few_channels = w[0] <= 4 || w[0] * w[1] <= 64;
      return has_few_channels ? 0 : w.axes(1, w.rank()).count();
    }
    Index terms = 1;
    bool crosses = false;
    for (const SplitAxis& axis : split_axes(op, arguments, options)) {
      if (!axis.is_reduced) continue;
      terms *= std::max<Index>(axis.extent, 1);
      for (int i = 0; i < std::ssize(inputs); ++i) {
        const Distribution& parts = inputs[i].distribution();
        crosses |= !parts.is_replicated() && axis.inputs[i] == parts.axis();
      }
    }
    return crosses ? terms : 0;
  }

  std::mt19937_64 engine;
};

TEST_F(Property, OpsGiveWhatOneProcessGivesOnAnyNumberOfRanks) {
  std::vector<const Op*> ops;
  for (const Op* op : catalogue()) {
    if (tests_cuda() && op->cuda.run == nullptr) continue;
    // Elementwise ops are many, and all are distributed alike.
    ops.insert(ops.end(), op->inputs[0].axes.empty() && op->reducer == nullptr ? 1 : 4, op);
  }
  for (int size = 1; size <= world->size(); ++size) {
    MPI_Comm ranks = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world->rank() < size ? 0 : MPI_UNDEFINED, 0, &ranks);
    if (ranks == MPI_COMM_NULL) continue;
    comm = Communicator(ctx, ranks, tested_options());
    MPI_Comm_free(&ranks);
    for (int seed = 0; seed < (tests_cuda() ? 30 : 400); ++seed) {
      SCOPED_TRACE(testing::Message() << size << " ranks, seed " << seed);
      engine.seed(1000 * size + seed);
      check(*ops[below(std::ssize(ops))]);
    }
  }
}

}  // namespace
}  // namespace shoal::test
