// Chooses how to multiply: on the kernel for small matrices, or on cuBLAS, with a bounded copy of
// each operand that it cannot take where it lies.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "solvers/cuda/kernels.hpp"
#include "solvers/cuda/products.hpp"
#include "solvers/product.hpp"
#include "src/arena.hpp"
#include "src/cuda/batch.hpp"
#include "src/cuda/copy.hpp"

namespace shoal::cuda {
namespace {

/// An operand as cuBLAS gets it: itself, or a packed copy of one part of the batch at a time.
template <class T>
class BlasStage {
  using Value = std::remove_const_t<T>;

 public:
  BlasStage(const Matrices<T>& matrices, bool conjugate, bool may_be_direct) : matrices_(matrices) {
    const Stack<T>& core = matrices.core;
    const std::optional<BlasOperand> form = as_blas_operand(core, conjugate);
    const Index stride = matrices.offsets.inner_stride();
    direct_ = may_be_direct && form && matrices.offsets.is_even() && stride >= 0;
    if (direct_ && !std::is_const_v<T>) {
      // cuBLAS does not say that it can write matrices that lie between each other's columns.
      const Index span = (core.cols - 1) * form->leading_dimension + core.rows;
      direct_ = form->transform == 'N' && (stride == 0 || stride >= span);
    }
    // Only a transposed operand can be conjugated, and an output cannot be transposed.
    by_rows_ = conjugate || (std::is_const_v<T> && !core.is_columnwise());
    const BlasOperand packed{!by_rows_   ? 'N'
                             : conjugate ? 'C'
                                         : 'T',
                             static_cast<int>(by_rows_ ? core.cols : core.rows)};
    form_ = direct_ ? *form : packed;
  }

  [[nodiscard]] Index elements() const { return matrices_.core.rows * matrices_.core.cols; }

  /// A matrix that is the same for the whole batch is copied once.
  [[nodiscard]] bool is_shared() const {
    return matrices_.offsets.is_even() && matrices_.offsets.inner_stride() == 0;
  }

  /// How the copy grows with the number of matrices.
  [[nodiscard]] Index copied_elements() const { return direct_ || is_shared() ? 0 : elements(); }

  void reserve(Index count, Arena& arena) {
    if (!direct_) copy_ = arena.take<Value>(elements() * (is_shared() ? 1 : count));
  }

  [[nodiscard]] StridedMatrices<T> place(Index first) const {
    if (direct_) return {matrices_[first].data, form_, matrices_.offsets.inner_stride()};
    return {copy_, form_, is_shared() ? 0 : elements()};
  }

  void read(const Queue& queue, Index first, Index count) const {
    if (direct_ || (is_shared() && first > 0)) return;
    copy_table(queue, original(first), packed(), is_shared() ? 1 : count, elements(), sizeof(T));
  }

  void write(const Queue& queue, Index first, Index count) const {
    if (!direct_) copy_table(queue, packed(), original(first), count, elements(), sizeof(T));
  }

 private:
  /// Each has a row for each matrix.
  [[nodiscard]] Table original(Index first) const {
    const Stack<T> lines = by_rows_ ? matrices_.core : matrices_.core.transposed();
    OffsetMap entries(lines.cols, lines.col_stride);
    entries.add_outer_axis(lines.rows, lines.row_stride);
    return {const_cast<Value*>(lines.data), matrices_.offsets.from(first), entries,
            matrices_.is_interleaved()};
  }

  [[nodiscard]] Table packed() const {
    return {copy_, OffsetMap(kMaxVendorCount, elements()), OffsetMap(elements(), 1), false};
  }

  Matrices<T> matrices_;
  bool direct_ = false;
  bool by_rows_ = false;
  BlasOperand form_;
  Value* copy_ = nullptr;
};

template <class T>
class VendorProducts {
 public:
  /// Unless `aligned`, every operand is copied.
  VendorProducts(const Products<T>& products, bool aligned, Arena& arena)
      : p_(products),
        a_(p_.a, p_.conjugate_a, aligned),
        b_(p_.b, p_.conjugate_b, aligned),
        c_(p_.c, false, aligned),
        part_size_(std::min(p_.count, kMaxVendorCount)) {
    const auto limit = [&](Index budget, Index each) {
      if (each > 0) part_size_ = std::clamp<Index>(budget / each, 1, part_size_);
    };
    limit(kMaxBlasInt, std::max({a_.elements(), b_.elements(), c_.elements()}));
    // Every complex call reserves the second of these, so it is small.
    limit((aligned ? kWorkspaceBudget : kWorkspaceBudget / 16) / sizeof(T),
          a_.copied_elements() + b_.copied_elements() + c_.copied_elements());
    a_.reserve(part_size_, arena);
    b_.reserve(part_size_, arena);
    c_.reserve(part_size_, arena);
  }

  void run(CudaBackend& backend) const {
    const Queue& queue = backend.queue();
    for (Index first = 0; first < p_.count; first += part_size_) {
      const Index count = std::min(part_size_, p_.count - first);
      a_.read(queue, first, count);
      b_.read(queue, first, count);
      if (p_.beta != T{0}) c_.read(queue, first, count);
      Blas<T>::gemm(backend.libraries(), static_cast<int>(p_.c.core.rows),
                    static_cast<int>(p_.c.core.cols), static_cast<int>(p_.a.core.cols), p_.alpha,
                    a_.place(first), b_.place(first), p_.beta, c_.place(first),
                    static_cast<int>(count));
      c_.write(queue, first, count);
    }
  }

 private:
  Products<T> p_;
  BlasStage<const T> a_;
  BlasStage<const T> b_;
  BlasStage<T> c_;
  Index part_size_;
};

template <class T>
class Multiplier {
 public:
  Multiplier(const Call& call, Arena& arena)
      : backend_(backend_of(call.ctx)), p_(products_of(call, false)) {
    const Index largest = std::max({p_.c.core.rows, p_.c.core.cols, p_.a.core.cols});
    if (is_empty() || only_scales() || (prefers_native(call) && largest <= Products<T>::kMaxSize))
      return;
    check_blas_size(call.op.name, largest);
    p_ = products_of(call, true);
    // cuBLAS aligns complex values more strictly than C++ does. A query of the workspace knows no
    // addresses, so there must be room for either case.
    const auto addresses = std::bit_cast<std::uintptr_t>(p_.a.core.data) |
                           std::bit_cast<std::uintptr_t>(p_.b.core.data) |
                           std::bit_cast<std::uintptr_t>(p_.c.core.data);
    const bool aligned = !kIsComplex<T> || addresses % sizeof(T) == 0;
    Arena other = arena;
    vendor_.emplace(p_, aligned, arena);
    if (kIsComplex<T>) VendorProducts<T>(p_, !aligned, other);
    if (other.used() > arena.used()) arena = other;
  }

  Failures run() {
    if (vendor_) vendor_->run(backend_);
    if (vendor_ || is_empty()) return {};
    for (Index first = 0; first < p_.count; first += Products<T>::kMaxCount) {
      auto part = std::bit_cast<Products<OnDevice<T>>>(p_);
      part.a = part.a.from(first);
      part.b = part.b.from(first);
      part.c = part.c.from(first);
      part.count = std::min(Products<T>::kMaxCount, p_.count - first);
      if (only_scales()) {
        part.scale_output(backend_.queue());
      } else {
        part.multiply(backend_.queue());
      }
    }
    return {};
  }

 private:
  /// For cuBLAS, as c^T = b^T a^T if that makes the output column-major. That would change the
  /// rounding of the native kernel's complex products.
  static Products<T> products_of(const Call& call, bool for_cublas) {
    const Batch batch(call);
    Matrices<const T> a = batch.input<T>(0);
    Matrices<const T> b = batch.input<T>(1);
    const Matrices<T> c = batch.output<T>(0);
    Product<T> p(a.core, b.core, c.core, matmul_options(call.options));
    if (for_cublas && p.c.cols > 1 && (p.c.rows == 1 || !p.c.is_columnwise())) {
      p = p.transposed();
      std::swap(a, b);
    }
    return {{p.a, a.offsets}, {p.b, b.offsets}, {p.c, c.offsets}, p.alpha,
            p.beta,           p.conjugate_a,    p.conjugate_b,    batch.count()};
  }

  [[nodiscard]] bool is_empty() const { return p_.c.core.rows == 0 || p_.c.core.cols == 0; }
  [[nodiscard]] bool only_scales() const { return p_.a.core.cols == 0 || p_.alpha == T{0}; }

  CudaBackend& backend_;
  Products<T> p_;
  std::optional<VendorProducts<T>> vendor_;
};

}  // namespace

Kernel matmul_kernel() { return planned_kernel<Multiplier>(); }

}  // namespace shoal::cuda
