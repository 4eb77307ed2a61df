// Checks every collective on the job's own transport, with uneven and empty shares.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cli/selftest.hpp"
#include "cli/trial.hpp"
#include "distributed/agreement.hpp"
#include "shoal/distributed.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"
#include "src/tiling.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "selftest";

/// An array whose every element tells its place, so that any rank knows what it should hold.
class Pattern {
 public:
  Pattern(Communicator comm, Index bytes) : comm_(std::move(comm)), root_(comm_.size() - 1) {
    // Rank 1 has nothing.
    const Index rows = ceil_div<Index>(bytes / 8 / kColumns, comm_.size());
    for (int rank = 0; rank < comm_.size(); ++rank)
      counts_.push_back(rank == 1 ? 0 : rows + rank % 3);
    shape_ = {Distribution::split(0, counts_).extent(), kColumns};
  }

  void check_broadcast() const { expect(broadcast(comm_, on_root(), root_)); }
  void check_scatter() const { expect(scatter(comm_, on_root(), root_, {.counts = counts_})); }
  void check_gather() const {
    const Tensor whole = gather(split(), root_);
    expect(comm_.rank() == root_ ? std::optional(whole) : std::nullopt, whole_box(shape_));
  }
  void check_all_gather() const { expect(all_gather(split()), whole_box(shape_)); }
  void check_reshard() const {
    expect(reshard(split(), Distribution::balanced(1, kColumns, comm_.size())));
  }
  void check_rebalance() const { expect(rebalance(split())); }

  /// Rank r gives the pattern plus r.
  void check_all_reduce() const {
    const double ranks = comm_.size();
    const Box whole = whole_box(shape_);
    const Tensor own = make(whole, comm_.rank());
    expect(all_reduce(comm_, own, Combine::sum).local(), whole, ranks, ranks * (ranks - 1) / 2);
    expect(all_reduce(comm_, own, Combine::min).local(), whole);
    expect(all_reduce(comm_, own, Combine::max).local(), whole, 1, ranks - 1);
  }

 private:
  static constexpr Index kColumns = 5;

  [[nodiscard]] Box own_box(const Distribution& distribution) const {
    Box box = whole_box(shape_);
    if (distribution.is_replicated()) return box;
    box.origin[distribution.axis()] = distribution.first(comm_.rank());
    box.extents[distribution.axis()] = distribution.count(comm_.rank());
    return box;
  }

  [[nodiscard]] Tensor make(const Box& box, double offset = 0) const {
    std::optional<Tensor> array;
    agree(comm_, kOp, "making", [&] {
      const Tensor values(Context(), DType::float64, box.extents);
      auto* const elements = values.data_as<double>();
      for (Index i = 0; i < values.count(); ++i)
        elements[i] = offset + index_in_whole(shape_, box, i);
      copy(comm_.context(), values, array.emplace(comm_.context(), DType::float64, box.extents));
    });
    return *array;
  }

  /// The other ranks' arrays are wrong, in case a collective used them.
  [[nodiscard]] Tensor on_root() const {
    return make(whole_box(shape_), comm_.rank() == root_ ? 0 : -1);
  }

  [[nodiscard]] Sharded split() const {
    return Sharded::from_local(comm_, make(own_box(Distribution::split(0, counts_))));
  }

  void expect(const std::optional<Tensor>& array, const Box& box, double scale = 1,
              double offset = 0) const {
    agree(comm_, kOp, "comparing", [&] {
      if (!array) return;
      if (array->shape() != box.extents) {
        fail<Error>(kOp, "the shape is {}, not {}", to_string(array->shape()),
                    to_string(box.extents));
      }
      const Tensor values = to_host(comm_.context(), *array);
      const auto* const elements = values.data_as<double>();
      for (Index i = 0; i < values.count(); ++i) {
        const double wanted = offset + scale * index_in_whole(shape_, box, i);
        if (elements[i] != wanted)
          fail<Error>(kOp, "element {} is {}, not {}", i, elements[i], wanted);
      }
    });
  }

  void expect(const Sharded& tensor) const {
    expect(tensor.local(), own_box(tensor.distribution()));
  }

  Communicator comm_;
  int root_;
  std::vector<Index> counts_;
  Shape shape_;
};

}  // namespace

std::vector<Check> collective_checks(const Communicator& comm) {
  std::vector<Check> checks;
  const auto add = [&](const char* name, void (Pattern::*check)() const) {
    checks.push_back({name, [comm, check] {
                        // Transports send short and long messages by different means.
                        for (const Index bytes : {256, 1 << 20}) (Pattern(comm, bytes).*check)();
                        return std::string("short and long messages");
                      }});
  };
  add("broadcast", &Pattern::check_broadcast);
  add("scatter", &Pattern::check_scatter);
  add("gather", &Pattern::check_gather);
  add("all_gather", &Pattern::check_all_gather);
  add("reshard", &Pattern::check_reshard);
  add("rebalance", &Pattern::check_rebalance);
  add("all_reduce", &Pattern::check_all_reduce);
  return checks;
}

}  // namespace shoal::cli
