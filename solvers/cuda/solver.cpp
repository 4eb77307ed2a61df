// Takes a batch through inversion or solution, a bounded part at a time: on a fused kernel, or on
// cuBLAS or cuSOLVER between the two halves of the careful path.

#include <algorithm>

#include "solvers/cuda/kernels.hpp"
#include "solvers/cuda/parts.hpp"
#include "solvers/cuda/systems.hpp"
#include "solvers/singular_option.hpp"
#include "src/arena.hpp"
#include "src/cuda/batch.hpp"

namespace shoal::cuda {
namespace {

template <class Host>
class Solver {
  using T = OnDevice<Host>;
  using Library = Blas<Host>;

 public:
  Solver(const Call& call, Arena& arena)
      : batch_(call), backend_(backend_of(call.ctx)), all_(systems_of(call, batch_)) {
    fused_ = prefers_native(call) && Fused<T>::covers(queue(), n());
    slots_.bytes_each = Careful<T>::slot_bytes(n(), all_.sides());
    if (fused_) {
      plan_fused(arena);
    } else {
      plan_vendor(arena);
    }
    all_.report = plan_report(batch_, part_size_, arena);
  }

  Failures run() {
    const auto launch = [&](Index first, int count, const Report& report) {
      Systems<T> part = all_;
      part.a = all_.a.from(first);
      part.b = all_.b.from(first);
      part.x = all_.x.from(first);
      part.report = report;
      part.count = count;
      fused_ ? run_fused(part) : run_vendor(part);
    };
    return in_parts(queue(), batch_, part_size_, all_.report, launch);
  }

 private:
  static Systems<T> systems_of(const Call& call, const Batch& batch) {
    Systems<T> systems{};
    systems.inverts = call.inputs.size() == 1;
    systems.exact = singular_option(call.options) == Singular::exact;
    systems.a = batch.input<T>(0);
    if (!systems.inverts) systems.b = batch.input<T>(1);
    systems.x = batch.output<T>(0);
    check_sizes(call, systems.a.core.rows, systems.b.core.cols);
    return systems;
  }

  [[nodiscard]] const Queue& queue() const { return backend_.queue(); }
  [[nodiscard]] int n() const { return all_.size(); }

  void plan_fused(Arena& arena) {
    part_size_ = std::min(batch_.count(), kMaxFusedCount);
    const Index resident = std::min<Index>(part_size_, Index{16} * queue().multiprocessors);
    if (slots_.bytes_each <= queue().shared_bytes) {
      slots_.count = static_cast<int>(resident);
      return;
    }
    slots_.count = slots_within(kWorkspaceBudget / 2, slots_.bytes_each, resident);
    slots_.memory = arena.take<std::byte>(slots_.count * static_cast<Index>(slots_.bytes_each));
  }

  void plan_vendor(Arena& arena) {
    if (n() > kMaxBatchedSize)
      work_ = arena.take<Host>(Library::getrf_work(backend_.libraries(), n()));
    part_size_ = slots_.count = slots_within(budget_left(arena), slots_.bytes_each,
                                             std::min(batch_.count(), kMaxVendorCount));
    slots_.memory = arena.take<std::byte>(part_size_ * static_cast<Index>(slots_.bytes_each));
    // A doubtful solution is tested against the inverse, which one block is slow to find for a
    // large matrix. In single precision that is often needed.
    const int largest_own_inverse = sizeof(Real<T>) == sizeof(float) ? 128 : kMaxBatchedSize;
    const bool library_inverts = all_.inverts || (!all_.exact && n() > largest_own_inverse);
    arrays_.factors = arena.take<T*>(part_size_);
    // Taken either way, so that the size does not depend on the options.
    T** const inverses = arena.take<T*>(part_size_);
    arrays_.inverses = library_inverts ? inverses : nullptr;
    arrays_.sides_per_call =
        static_cast<int>(std::min(kMaxVendorCount, kMaxBlasInt / std::max(n(), 1)));
    arrays_.sides = arena.take<T*>(part_size_ * ceil_div(all_.sides(), arrays_.sides_per_call));
    arrays_.pivots = arena.take<int>(part_size_ * n());
    arrays_.info = arena.take<int>(part_size_ + 1);
  }

  void run_fused(const Systems<T>& part) const {
    // This kernel flags its doubts even where there is a status array.
    if (part.report.has_status()) queue().zero(part.report.flag_count, sizeof(int));
    Fused<T>::run(queue(), part);
    Careful<T>::redo_flagged(queue(), part, slots_);
  }

  void run_vendor(const Systems<T>& part) {
    Careful<T>::prepare(queue(), part, slots_, arrays_);
    if (n() > kMaxBatchedSize) {
      for (int i = 0; i < part.count; ++i) call_cusolver(i);
    } else if (n() > 0) {
      call_cublas(part.count);
    }
    Careful<T>::conclude(queue(), part, slots_, arrays_);
  }

  /// Calls `solve(number of the call, first column, columns)` until all right-hand sides are done.
  template <class Solve>
  void in_calls_of_sides(const Solve& solve) const {
    const int most = arrays_.sides_per_call;
    for (int first = 0; first < all_.sides(); first += most) {
      solve(Index{first / most}, Index{first}, std::min(most, all_.sides() - first));
    }
  }

  // An inverse comes from A^T X^T = I and not from getriBatched, which does not say whether it is
  // XA - I or AX - I that it keeps small.
  void call_cublas(int count) {
    Libraries& libraries = backend_.libraries();
    const auto host = [](T** pointers) { return reinterpret_cast<Host**>(pointers); };
    Host** const factors = host(arrays_.factors);
    Library::getrf_batched(libraries, n(), factors, arrays_.pivots, arrays_.info, count);
    if (arrays_.inverses != nullptr) {
      Library::getrs_batched(libraries, 'T', n(), n(), factors, arrays_.pivots,
                             host(arrays_.inverses), count);
    }
    in_calls_of_sides([&](Index number, Index, int columns) {
      Library::getrs_batched(libraries, 'N', n(), columns, factors, arrays_.pivots,
                             host(arrays_.sides) + number * count, count);
    });
  }

  void call_cusolver(int matrix) {
    Libraries& libraries = backend_.libraries();
    const auto host = [](T* pointer) { return reinterpret_cast<Host*>(pointer); };
    const auto slot =
        Careful<T>::operands(slots_.memory + matrix * slots_.bytes_each, n(), all_.sides());
    int* const pivots = arrays_.pivots + Index{matrix} * n();
    int* const unread_info = arrays_.info + part_size_;
    Library::getrf(libraries, n(), host(slot.factors), work_, pivots, arrays_.info + matrix);
    if (arrays_.inverses != nullptr) {
      Library::getrs(libraries, 'T', n(), n(), host(slot.factors), pivots, host(slot.inverse),
                     unread_info);
    }
    in_calls_of_sides([&](Index, Index first, int columns) {
      Library::getrs(libraries, 'N', n(), columns, host(slot.factors), pivots,
                     host(slot.sides) + first * n(), unread_info);
    });
  }

  Batch batch_;
  CudaBackend& backend_;
  Systems<T> all_;
  bool fused_ = false;
  Index part_size_ = 0;
  Slots slots_ = {};
  VendorArrays<T> arrays_ = {};
  Host* work_ = nullptr;
};

}  // namespace

Kernel solver_kernel() { return planned_kernel<Solver>(); }

}  // namespace shoal::cuda
