// Any op on sharded operands: agree on the call, move what must move, run this rank's part, and
// agree on the outcome.

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "distributed/agreement.hpp"
#include "distributed/call_checks.hpp"
#include "distributed/placement.hpp"
#include "distributed/reduced_call.hpp"
#include "distributed/share.hpp"
#include "shoal/distributed/ops.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

/// All that must be the same on every rank. It has not been checked yet.
std::string terms_of(const Op& op, std::span<const Sharded> inputs,
                     std::span<const Sharded> outputs, const Options& options) {
  std::vector<std::string> terms;
  for (const Sharded& input : inputs) terms.push_back(to_string(input));
  for (const Sharded& output : outputs) terms.push_back("into " + to_string(output));
  for (int i = 0; i < options.values.size() && i < std::ssize(op.options); ++i) {
    terms.push_back(option_text(op.options[i], options.values[i]));
  }
  if (options.status) terms.emplace_back("with status");
  return fmt::format("{}", fmt::join(terms, "; "));
}

/// One rank's side of a call. The constructor makes every check and allocation, and is not
/// collective.
class ShardedCall {
 public:
  /// Allocates the outputs if there are none.
  ShardedCall(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
              const Options& options)
      : comm_(inputs.front().communicator()),
        call_(checked_call(op, inputs, outputs, options)),
        batch_(describe(op, call_.arguments, options).batch),
        placement_(place(call_)),
        outputs_(outputs.begin(), outputs.end()) {
    if (outputs_.empty()) allocate_outputs_for(inputs);
    for (int i = 0; i < std::ssize(inputs); ++i)
      reads_.emplace_back(inputs[i], placement_.input(i));
    if (placement_.is_reduced()) {
      for (Share& share : reads_) share.reserve({});
      reduced_.emplace(call_, inputs_of(0), outputs_.front());
      return;
    }
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      writes_.emplace_back(outputs_[i], placement_.output(i));
    }
    if (options.status) {
      writes_.emplace_back(checked_status(call_, batch_, inputs, outputs), placement_.batch());
    }
    rounds_ = plan_rounds();
    for (Share& share : reads_) share.reserve(rounds_);
    for (Share& share : writes_) share.reserve(rounds_);
    for (Index round = 0; round < rounds_.count; ++round) call_on_part(round, shoal::prepare);
  }

  std::vector<Sharded> run() {
    for (const Share& share : reads_) {
      if (share.moves()) shoal::run(comm_, share.fetch(name(), 0));
    }
    reduced_ ? reduced_->run() : run_rounds();
    return outputs_;
  }

 private:
  [[nodiscard]] std::string_view name() const { return call_.op.name; }

  void allocate_outputs_for(std::span<const Sharded> inputs) {
    std::vector<ConstView> models;
    models.reserve(inputs.size());
    for (int i = 0; i < std::ssize(inputs); ++i) {
      models.push_back(model_of(
          inputs[i], placement_.is_reduced() ? Distribution::replicated() : placement_.input(i)));
    }
    int i = 0;
    for (const Tensor& part : allocate_outputs(comm_.context(), call_.op, models, call_.options)) {
      outputs_.push_back(ShardedAccess::assemble(comm_, part, placement_.output(i++)));
    }
  }

  /// Rounds bound the buffers, and are worked on while they are still in cache.
  [[nodiscard]] Rounds plan_rounds() const {
    Index bytes = 0;
    for (const std::vector<Share>* shares : {&reads_, &writes_}) {
      for (const Share& share : *shares) {
        if (share.streams()) bytes = std::max(bytes, share.bytes_per_position());
      }
    }
    if (bytes == 0) return {};
    // A round may come from every rank, and its messages must not get too short.
    const Index round_bytes = comm_.state().message_bytes * ceil_div(comm_.size(), 16);
    const Index size = std::max<Index>(round_bytes / bytes, 1);
    Index longest = 0;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      longest = std::max(longest, placement_.counts.count(rank));
    }
    return {ceil_div(longest, size), size};
  }

  [[nodiscard]] std::vector<ConstView> inputs_of(Index round) const {
    std::vector<ConstView> views;
    views.reserve(reads_.size());
    for (const Share& share : reads_) views.push_back(share.part(round));
    return views;
  }

  /// `function` takes the arguments of try_apply().
  template <class Result, class... Arguments>
  Result call_on_part(Index round, Result (*function)(Arguments...)) const {
    std::vector<View> views;
    views.reserve(writes_.size());
    for (const Share& share : writes_) views.push_back(share.part(round));
    Options options = call_.options;
    if (options.status) options.status = views.back();
    return function(comm_.context(), call_.op, inputs_of(round),
                    std::span<const View>(views).first(outputs_.size()), options);
  }

  /// What moves while `round` is computed: the results before it, and the operands after it.
  [[nodiscard]] std::vector<Transfer> transfers_beside(Index round) const {
    std::vector<Transfer> transfers;
    for (const Share& share : writes_) {
      if (!share.moves()) continue;
      if (round > 0) transfers.push_back(share.deliver(name(), round - 1));
      if (round + 1 < rounds_.count && accumulates(call_.op, call_.options)) {
        transfers.push_back(share.fetch(name(), round + 1));
      }
    }
    for (const Share& share : reads_) {
      if (round >= 0 && round + 1 < rounds_.count && share.streams()) {
        transfers.push_back(share.fetch(name(), round + 1));
      }
    }
    return transfers;
  }

  void run_rounds() const {
    Failures own;
    const auto compute = [&](Index round) {
      const Holding chunk =
          Holding::chunk_of(placement_.batch(), round * rounds_.size, rounds_.size);
      Failures found = call_on_part(round, try_apply);
      const Box part = chunk.box(batch_, comm_.rank()).value();
      found.renumber([&](Index index) { return index_in_whole(batch_, part, index); });
      own.merge(found);
    };
    std::function<void()> pending;
    for (Index round = -1; round < rounds_.count; ++round) {
      if (round >= 0) pending = [&, round] { compute(round); };
      const std::vector<Transfer> transfers = transfers_beside(round);
      for (const Transfer& transfer : transfers)
        shoal::run(comm_, transfer, std::exchange(pending, {}));
      if (pending && round + 1 < rounds_.count) agree(comm_, name(), "computing", pending);
    }
    const Failures failures = agree_on_failures(comm_, name(), !placement_.axis, [&] {
      if (pending) pending();
      return own;
    });
    for (const Transfer& transfer : transfers_beside(rounds_.count)) shoal::run(comm_, transfer);
    for (const Share& share : writes_) {
      if (const std::optional<Transfer> join = share.join_slices(name())) shoal::run(comm_, *join);
    }
    if (failures.count() > 0) throw NumericalError(call_.op, failures, batch_.count());
  }

  Communicator comm_;
  WholeCall call_;
  Shape batch_;
  Placement placement_;
  std::vector<Sharded> outputs_;
  std::vector<Share> reads_;
  /// The outputs, and then the statuses.
  std::vector<Share> writes_;
  Rounds rounds_;
  /// For a call that is split along an axis that it reduces.
  std::optional<ReducedCall> reduced_;
};

std::vector<Sharded> run_op(const Op& op, std::span<const Sharded> inputs,
                            std::span<const Sharded> outputs, const Options& options) {
  if (inputs.empty()) fail(op.name, "takes {} input(s), but got none", op.inputs.size());
  std::optional<ShardedCall> call;
  agree(inputs.front().communicator(), op.name, terms_of(op, inputs, outputs, options),
        [&] { call.emplace(op, inputs, outputs, options); });
  return call->run();
}

}  // namespace

void apply(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
           const Options& options) {
  if (outputs.empty() && !inputs.empty()) {
    agree(inputs.front().communicator(), op.name, "no outputs",
          [&] { fail(op.name, "takes {} output(s), but got none", op.outputs.size()); });
  }
  run_op(op, inputs, outputs, options);
}

std::vector<Sharded> apply(const Op& op, std::span<const Sharded> inputs, const Options& options) {
  return run_op(op, inputs, {}, options);
}

}  // namespace shoal
