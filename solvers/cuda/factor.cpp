// Takes a batch through LU, Cholesky or an op built on them, a bounded part at a time: in one
// kernel that works in shared memory, or on cuBLAS and cuSOLVER between two launches of it.

#include <algorithm>

#include "solvers/cuda/factor_job.hpp"
#include "solvers/cuda/kernels.hpp"
#include "solvers/cuda/parts.hpp"
#include "solvers/factor_steps.hpp"

namespace shoal::cuda {
namespace {

template <class Host>
class Factoring {
  using T = OnDevice<Host>;
  using Library = Blas<Host>;

 public:
  Factoring(const Call& call, Arena& arena)
      : call_(call), batch_(call), backend_(backend_of(call.ctx)) {
    all_.recipe = recipe_of(call);
    all_.operands = FactorOperands<T, Matrices>::of(
        all_.recipe.task, [&](auto& operand, int position) { bind(operand, position); });
    check_sizes(call, all_.operands.a.core.rows, all_.operands.b.core.cols);
    all_.slots.bytes_each = steps_in(nullptr).bytes();

    const bool suits_library =
        n() > 0 && all_.sides() <= kMaxVendorCount && Index{n()} * all_.sides() <= kMaxBlasInt;
    const bool in_shared = (prefers_native(call) || !suits_library) &&
                           all_.bytes_per_block() <= backend_.queue().shared_bytes;
    by_library_ = suits_library && !in_shared;
    if (by_library_ && factors_singly())
      work_ = arena.take<Host>(Library::getrf_work(backend_.libraries(), n()));
    const Index fitting = slots_within(budget_left(arena), all_.slots.bytes_each, kMaxVendorCount);
    part_size_ = std::min(batch_.count(), in_shared ? kMaxFusedCount : fitting);
    if (!in_shared) all_.slots.memory = arena.take<std::byte>(part_size_ * all_.slots.bytes_each);
    if (by_library_) {
      all_.arrays.factors = arena.take<T*>(part_size_);
      all_.arrays.sides = arena.take<T*>(part_size_);
      all_.arrays.pivots = arena.take<int>(part_size_ * n());
      all_.arrays.info = arena.take<int>(part_size_);
    }
    all_.report = plan_report(batch_, part_size_, arena);
  }

  Failures run() {
    const Queue& queue = backend_.queue();
    const auto launch = [&](Index first, int count, const Report& report) {
      FactorJob<T> part = all_;
      part.operands = all_.operands.from(first);
      part.report = report;
      part.count = count;
      if (by_library_) {
        part.run(queue, Steps::before_library);
        all_.recipe.is_hermitian() ? call_cholesky(count) : call_lu(count);
      }
      part.run(queue, by_library_ ? Steps::after_library : Steps::all);
    };
    return in_parts(queue, batch_, part_size_, all_.report, launch);
  }

 private:
  template <class U>
  void bind(Matrices<U>& operand, int position) const {
    if constexpr (std::is_const_v<U>) {
      operand = batch_.input<std::remove_const_t<U>>(position);
    } else {
      operand = batch_.output<U>(position - static_cast<int>(call_.inputs.size()));
    }
  }

  [[nodiscard]] int n() const { return all_.size(); }
  [[nodiscard]] bool factors_singly() const {
    return n() > kMaxBatchedSize && !all_.recipe.is_hermitian() && !all_.recipe.solves();
  }
  [[nodiscard]] FactorSteps<T, Solo> steps_in(std::byte* slot) const {
    return {all_.recipe, slot, n(), all_.sides()};
  }
  [[nodiscard]] int columns() const { return static_cast<int>(steps_in(nullptr).sides().cols); }
  static Host* host(T* pointer) { return reinterpret_cast<Host*>(pointer); }
  static Host** host(T** pointers) { return reinterpret_cast<Host**>(pointers); }

  void call_lu(int count) {
    Libraries& libraries = backend_.libraries();
    const VendorArrays<T>& arrays = all_.arrays;
    if (factors_singly()) {
      for (Index i = 0; i < count; ++i) {
        T* const matrix = steps_in(all_.slots.memory + i * all_.slots.bytes_each).matrix().data;
        Library::getrf(libraries, n(), host(matrix), work_, arrays.pivots + i * n(),
                       arrays.info + i);
      }
    } else if (!all_.recipe.solves()) {
      Library::getrf_batched(libraries, n(), host(arrays.factors), arrays.pivots, arrays.info,
                             count);
    }
    if (columns() == 0) return;
    Library::getrs_batched(libraries, all_.recipe.transposed ? 'T' : 'N', n(), columns(),
                           host(arrays.factors), arrays.pivots, host(arrays.sides), count);
  }

  // potrsBatched takes only one right-hand side, so solves are two triangular ones.
  void call_cholesky(int count) {
    Libraries& libraries = backend_.libraries();
    Host** const factors = host(all_.arrays.factors);
    Host** const sides = host(all_.arrays.sides);
    if (!all_.recipe.solves())
      Library::potrf_batched(libraries, n(), factors, all_.arrays.info, count);
    if (columns() == 0) return;
    Library::trsm_batched(libraries, 'N', n(), columns(), factors, sides, count);
    if (all_.recipe.solves()) {
      Library::trsm_batched(libraries, 'C', n(), columns(), factors, sides, count);
      return;
    }
    const FactorSteps<T, Solo> first = steps_in(all_.slots.memory);
    const auto stride = static_cast<Index>(all_.slots.bytes_each / sizeof(T));
    const auto operand = [&](const Stack<T>& matrix, char transform) {
      return StridedMatrices<Host>{
          host(matrix.data), {.transform = transform, .leading_dimension = n()}, stride};
    };
    const auto inverse = [&](char transform) {
      return StridedMatrices<const Host>{host(first.sides().data),
                                         operand(first.sides(), transform).form, stride};
    };
    Library::gemm(libraries, n(), n(), n(), 1, inverse('C'), inverse('N'), 0,
                  operand(first.matrix(), 'N'), count);
  }

  const Call& call_;
  Batch batch_;
  CudaBackend& backend_;
  FactorJob<T> all_;
  bool by_library_ = false;
  Index part_size_ = 0;
  Host* work_ = nullptr;
};

}  // namespace

Kernel factor_kernel() { return planned_kernel<Factoring>(); }

}  // namespace shoal::cuda
