// MPI is handed host memory only: few builds of it know CUDA, and those can deadlock with NCCL.

#include <deque>

#include "distributed/transport.hpp"

namespace shoal {
namespace {

class MpiTransport final : public Transport {
 public:
  MpiTransport(Context& ctx, MpiGroup& mpi) : ctx_(ctx), mpi_(mpi) {}

  [[nodiscard]] TransportKind kind() const override {
    return ctx_.device().kind == DeviceKind::cpu ? TransportKind::mpi : TransportKind::staged;
  }

  [[nodiscard]] Tensor allocate(std::int64_t bytes) const override {
    return Tensor::pinned(ctx_, DType::uint8, Layout(Shape{bytes}));
  }

  void start(std::string_view op, const Parcels& parcels) override {
    ctx_.synchronize();
    MpiRequests& requests = in_flight_.emplace_back(parcels.owner);
    for (const auto& [peer, bytes] : parcels.receives) {
      mpi_.check(op, MPI_Irecv(bytes.data(), mpi_count(op, bytes.size()), MPI_BYTE, peer,
                               kTensorTag, mpi_.comm(), requests.add_receive()));
    }
    for (const auto& [peer, bytes] : parcels.sends) {
      mpi_.check(op, MPI_Isend(bytes.data(), mpi_count(op, bytes.size()), MPI_BYTE, peer,
                               kTensorTag, mpi_.comm(), requests.add()));
    }
  }

  void finish(std::string_view op) override {
    mpi_.wait(op, in_flight_.front());
    in_flight_.pop_front();
  }

  void abandon() noexcept override { in_flight_.clear(); }

 private:
  Context& ctx_;
  MpiGroup& mpi_;
  std::deque<MpiRequests> in_flight_;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(Context& ctx, MpiGroup& mpi) {
  return std::make_unique<MpiTransport>(ctx, mpi);
}

}  // namespace shoal
