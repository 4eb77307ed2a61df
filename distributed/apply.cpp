// Any op on sharded operands: agree on the call, move what must move, run this rank's part, and
// agree on the outcome.

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <memory>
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

/// A call as one rank made it, which has not been checked yet.
struct Request {
  const Op& op;
  std::span<const Sharded> inputs;
  std::span<const Sharded> outputs;
  const Options& options;

  /// All that must be the same on every rank.
  [[nodiscard]] CallTerms terms() const {
    Digest digest(inputs.size(), outputs.size(), options.status.has_value());
    for (const Sharded& input : inputs) digest.add(input);
    for (const Sharded& output : outputs) digest.add(output);
    for (const OptionValue& value : options.values)
      std::visit([&](const auto& held) { digest.add(held); }, value);
    return {digest, [this] { return text(); }};
  }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> terms;
    for (const Sharded& input : inputs) terms.push_back(to_string(input));
    for (const Sharded& output : outputs) terms.push_back("into " + to_string(output));
    for (int i = 0; i < options.values.size() && i < std::ssize(op.options); ++i) {
      terms.push_back(option_text(op.options[i], options.values[i]));
    }
    if (options.status) terms.emplace_back("with status");
    return fmt::format("{}", fmt::join(terms, "; "));
  }
};

/// One rank's side of a call. The constructor makes every check and allocation, and is not
/// collective.
class ShardedCall {
 public:
  /// Allocates the outputs if there are none.
  explicit ShardedCall(const Request& request)
      : comm_(request.inputs.front().communicator()),
        call_(checked_call(request.op, request.inputs, request.outputs, request.options)),
        batch_(call_.geometry.batch),
        placement_(place(call_)),
        inputs_(request.inputs),
        outputs_(request.outputs) {
    if (outputs_.empty()) allocate_outputs();
    std::optional<Sharded> status;
    if (call_.options.status) status = checked_status(call_, inputs_, request.outputs);
    if (!works_on_own_parts(status)) share_out(status);
    if (reduced_) return;
    for (Index round = 0; round < rounds_.count; ++round) call_on_part(round, shoal::prepare);
  }

  /// Returns the outputs that were allocated.
  std::vector<Sharded> run() {
    for (const Share& share : reads_) {
      if (share.moves()) shoal::run(comm_, share.fetch(name(), 0));
    }
    reduced_ ? reduced_->run() : run_rounds();
    return std::move(allocated_);
  }

 private:
  [[nodiscard]] std::string_view name() const { return call_.op.name; }

  /// Whether each rank works on exactly what it holds, as is usual. Such a call needs no shares.
  [[nodiscard]] bool works_on_own_parts(const std::optional<Sharded>& status) const {
    bool is = !placement_.is_reduced() && (!status || status->distribution() == placement_.batch());
    for (int i = 0; i < std::ssize(inputs_); ++i)
      is = is && inputs_[i].distribution() == placement_.input(i);
    for (int i = 0; i < std::ssize(outputs_); ++i)
      is = is && outputs_[i].distribution() == placement_.output(i);
    return is;
  }

  void share_out(const std::optional<Sharded>& status) {
    for (int i = 0; i < std::ssize(inputs_); ++i)
      reads_.emplace_back(inputs_[i], placement_.input(i));
    if (placement_.is_reduced()) {
      std::vector<ConstView> parts;
      for (Share& share : reads_) {
        share.reserve({});
        parts.push_back(share.part(0));
      }
      reduced_ = std::make_unique<ReducedCall>(call_, std::move(parts), outputs_.front());
      return;
    }
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      writes_.emplace_back(outputs_[i], placement_.output(i));
    }
    if (status) writes_.emplace_back(*status, placement_.batch());
    rounds_ = plan_rounds();
    for (Share& share : reads_) share.reserve(rounds_);
    for (Share& share : writes_) share.reserve(rounds_);
  }

  void allocate_outputs() {
    std::vector<ConstView> models;
    models.reserve(inputs_.size());
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      models.push_back(model_of(
          inputs_[i], placement_.is_reduced() ? Distribution::replicated() : placement_.input(i)));
    }
    for (int i = 0; const Tensor& part :
                    shoal::allocate_outputs(comm_.context(), call_.op, models, call_.options)) {
      allocated_.push_back(ShardedAccess::assemble(comm_, part, placement_.output(i++)));
    }
    outputs_ = allocated_;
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

  /// `function` takes the arguments of try_apply().
  template <class Result, class... Arguments>
  Result call_on_part(Index round, Result (*function)(Arguments...)) const {
    const bool has_shares = !reads_.empty();
    std::vector<ConstView> inputs;
    std::vector<View> outputs;
    inputs.reserve(inputs_.size());
    outputs.reserve(outputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      inputs.push_back(has_shares ? reads_[i].part(round).const_view()
                                  : inputs_[i].local().const_view());
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      outputs.push_back(has_shares ? writes_[i].part(round).view() : outputs_[i].local().view());
    if (!has_shares || !call_.options.status)
      return function(comm_.context(), call_.op, inputs, outputs, call_.options);
    Options options = call_.options;
    options.status = writes_.back().part(round).view();
    return function(comm_.context(), call_.op, inputs, outputs, options);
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
      Failures found = call_on_part(round, try_apply);
      if (found.count() == 0) return;
      const Holding chunk =
          Holding::chunk_of(placement_.batch(), round * rounds_.size, rounds_.size);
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

  const Communicator& comm_;
  WholeCall call_;
  const Shape& batch_;
  Placement placement_;
  std::span<const Sharded> inputs_;
  std::span<const Sharded> outputs_;
  std::vector<Sharded> allocated_;
  std::vector<Share> reads_;
  /// The outputs, and then the statuses.
  std::vector<Share> writes_;
  Rounds rounds_;
  /// For a call that is split along an axis that it reduces.
  std::unique_ptr<ReducedCall> reduced_;
};

std::vector<Sharded> run_op(const Request& request) {
  const Op& op = request.op;
  if (request.inputs.empty()) fail(op.name, "takes {} input(s), but got none", op.inputs.size());
  std::optional<ShardedCall> call;
  agree(request.inputs.front().communicator(), op.name, request.terms(),
        [&] { call.emplace(request); });
  return call->run();
}

}  // namespace

void apply(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
           const Options& options) {
  if (outputs.empty() && !inputs.empty()) {
    agree(inputs.front().communicator(), op.name, "no outputs",
          [&] { fail(op.name, "takes {} output(s), but got none", op.outputs.size()); });
  }
  run_op({op, inputs, outputs, options});
}

std::vector<Sharded> apply(const Op& op, std::span<const Sharded> inputs, const Options& options) {
  return run_op({op, inputs, {}, options});
}

}  // namespace shoal
