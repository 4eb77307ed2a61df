#include "distributed/exchange.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "src/overlap.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

template <class Byte, class Void>
std::span<Byte> bytes_of(const BasicView<Void>& packed) {
  return {static_cast<Byte*>(packed.data()),
          static_cast<std::size_t>(packed.count()) * size_of(packed.dtype())};
}

/// Decides which messages of one step are packed, and where in that step's share of the buffer.
class Packer {
 public:
  Packer(const Communicator& comm, const Exchange& exchange)
      : exchange_(exchange), staged_(comm.transport() == TransportKind::staged) {}

  [[nodiscard]] Index used() const { return used_; }

  [[nodiscard]] const Window& window_of_sends(const Step& step) const {
    return (step.stage == 0 ? exchange_.source : exchange_.target).value();
  }

  /// The layout and offset of the packed form of `elements`, unless they travel as they are.
  std::optional<std::pair<Layout, Index>> place(const ConstView& elements) {
    const Layout packed = Layout::packed_like(elements.shape(), exchange_.order);
    if (!staged_ && elements.layout() == packed) return std::nullopt;
    const Index bytes = elements.count() * static_cast<Index>(size_of(elements.dtype()));
    return std::pair(packed, std::exchange(used_, used_ + round_up<Index>(bytes, 16)));
  }

 private:
  const Exchange& exchange_;
  bool staged_;
  Index used_ = 0;
};

/// Both children in a tree get the same box, which is packed once.
bool repeats_previous(const std::vector<Message>& sends, std::size_t i) {
  return i > 0 && sends[i].box == sends[i - 1].box;
}

/// The steps that are in flight, each with its share of the packing buffer.
class Pipeline {
 public:
  Pipeline(const Communicator& comm, std::string_view op, const Exchange& exchange)
      : comm_(comm),
        op_(op),
        exchange_(exchange),
        owner_(std::make_shared<
               std::tuple<std::optional<Window>, std::optional<Window>, std::optional<Tensor>>>(
            exchange.source, exchange.target, comm.state().packing)) {}

  void start(const Step& step) {
    if (started_ - finished_ == Transport::kMaxInFlight) finish_oldest();
    Packer packer(comm_, exchange_);
    Parcels parcels{.owner = owner_};
    for (std::size_t i = 0; i < step.sends.size(); ++i) {
      const auto& [peer, box] = step.sends[i];
      if (repeats_previous(step.sends, i)) {
        parcels.sends.push_back({peer, parcels.sends.back().bytes});
        continue;
      }
      const ConstView elements = packer.window_of_sends(step).read(box);
      const std::optional<View> buffer = buffer_for(packer, elements);
      if (buffer) copy(comm_.context(), elements, *buffer);
      parcels.sends.push_back(
          {peer, bytes_of<const std::byte>(buffer ? ConstView(*buffer) : elements)});
    }
    for (const auto& [peer, box] : step.receives) {
      const View elements = exchange_.target.value().write(box);
      const std::optional<View> buffer = buffer_for(packer, elements);
      if (buffer) to_unpack_[slot(started_)].emplace_back(*buffer, elements);
      parcels.receives.push_back({peer, bytes_of<std::byte>(buffer.value_or(elements))});
    }
    comm_.state().transport->start(op_, parcels);
    ++started_;
  }

  void drain() {
    while (finished_ < started_) finish_oldest();
  }

 private:
  static Index slot(Index step) { return step % Transport::kMaxInFlight; }

  std::optional<View> buffer_for(Packer& packer, const ConstView& elements) const {
    const auto place = packer.place(elements);
    if (!place) return std::nullopt;
    const Tensor& packing = comm_.state().packing.value();
    const Index start =
        slot(started_) * (packing.count() / Transport::kMaxInFlight) + place->second;
    return View(packing.data_as<std::uint8_t>() + start, elements.dtype(), place->first,
                packing.device());
  }

  void finish_oldest() {
    comm_.state().transport->finish(op_);
    auto& arrivals = to_unpack_[slot(finished_++)];
    for (const auto& [buffer, elements] : arrivals) copy(comm_.context(), buffer, elements);
    arrivals.clear();
  }

  const Communicator& comm_;
  std::string_view op_;
  const Exchange& exchange_;
  std::shared_ptr<const void> owner_;
  std::array<std::vector<std::pair<View, View>>, Transport::kMaxInFlight> to_unpack_;
  Index started_ = 0;
  Index finished_ = 0;
};

void copy_what_stays(Context& ctx, const Exchange& exchange) {
  if (!exchange.copies_what_stays || !exchange.source || !exchange.target) return;
  const std::optional<Box> kept = common_part(exchange.source->box(), exchange.target->box());
  if (!kept || is_same_memory(exchange.source->read(*kept), exchange.target->read(*kept))) return;
  copy(ctx, exchange.source->read(*kept), exchange.target->write(*kept));
}

}  // namespace

Traffic traffic_of(const Communicator& comm, DType dtype, const Layout& wire) {
  const Communicator::State& state = comm.state();
  return {wire, comm.size(), state.message_bytes / static_cast<Index>(size_of(dtype)), state.fan};
}

void reserve_packing(const Communicator& comm, const Exchange& exchange) {
  Index most = 0;
  for (const Step& step : exchange.plan) {
    Packer packer(comm, exchange);
    for (std::size_t i = 0; i < step.sends.size(); ++i) {
      if (repeats_previous(step.sends, i)) continue;
      packer.place(packer.window_of_sends(step).read(step.sends[i].box));
    }
    for (const Message& message : step.receives) {
      packer.place(exchange.target.value().read(message.box));
    }
    most = std::max(most, packer.used());
  }
  std::optional<Tensor>& packing = comm.state().packing;
  const Index bytes = most * Transport::kMaxInFlight;
  if (bytes <= (packing ? packing->count() : 0)) return;
  packing.reset();
  packing = comm.state().transport->allocate(bytes);
}

void carry_out(const Communicator& comm, std::string_view op, const Exchange& exchange,
               const std::function<void()>& meanwhile) {
  const Plan& plan = exchange.plan;
  Pipeline pipeline(comm, op, exchange);
  std::size_t next = 0;
  while (next < std::min<std::size_t>(plan.size(), Transport::kMaxInFlight) &&
         plan[next].stage == 0) {
    pipeline.start(plan[next++]);
  }
  copy_what_stays(comm.context(), exchange);
  if (meanwhile) meanwhile();
  for (; next < plan.size(); ++next) {
    if (next > 0 && plan[next].stage != plan[next - 1].stage) pipeline.drain();
    pipeline.start(plan[next]);
  }
  pipeline.drain();
}

void in_step(const Communicator& comm, std::string_view op, const std::function<void()>& work) {
  Communicator::State& state = comm.state();
  try {
    work();
  } catch (const std::exception& error) {
    try {
      // The others hear the cause first, or they would blame the connections that this rank closes.
      if (state.mpi.usable()) state.mpi.give_up(op, error.what());
      throw;
    } catch (...) {
      state.transport->abandon();
      throw;
    }
  }
}

}  // namespace shoal
