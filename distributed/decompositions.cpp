#include "shoal/distributed/decompositions.hpp"

#include <array>

#include "shoal/distributed/ops.hpp"

namespace shoal {

void eigh(const Sharded& a, const Sharded& values, const Sharded& vectors,
          const EighOptions& options) {
  shoal::apply(eigh_op(), {&a, 1}, std::array{values, vectors}, to_options(options));
}

EighResult<Sharded> eigh(const Sharded& a, const EighOptions& options) {
  const std::vector<Sharded> outputs = shoal::apply(eigh_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1]};
}

void eigvalsh(const Sharded& a, const Sharded& values, const EighOptions& options) {
  shoal::apply(eigvalsh_op(), {&a, 1}, {&values, 1}, to_options(options));
}

Sharded eigvalsh(const Sharded& a, const EighOptions& options) {
  return shoal::apply(eigvalsh_op(), {&a, 1}, to_options(options)).front();
}

void qr(const Sharded& a, const Sharded& q, const Sharded& r, const QrOptions& options) {
  shoal::apply(qr_op(), {&a, 1}, std::array{q, r}, to_options(options));
}

QrResult<Sharded> qr(const Sharded& a, const QrOptions& options) {
  const std::vector<Sharded> outputs = shoal::apply(qr_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1]};
}

void svd(const Sharded& a, const Sharded& u, const Sharded& s, const Sharded& vh,
         const SvdOptions& options) {
  shoal::apply(svd_op(), {&a, 1}, std::array{u, s, vh}, to_options(options));
}

SvdResult<Sharded> svd(const Sharded& a, const SvdOptions& options) {
  const std::vector<Sharded> outputs = shoal::apply(svd_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1], outputs[2]};
}

void svdvals(const Sharded& a, const Sharded& s, const SvdvalsOptions& options) {
  shoal::apply(svdvals_op(), {&a, 1}, {&s, 1}, to_options(options));
}

Sharded svdvals(const Sharded& a, const SvdvalsOptions& options) {
  return shoal::apply(svdvals_op(), {&a, 1}, to_options(options)).front();
}

void lstsq(const Sharded& a, const Sharded& b, const Sharded& x, const Sharded& residuals,
           const Sharded& rank, const Sharded& s, const LstsqOptions& options) {
  shoal::apply(lstsq_op(), std::array{a, b}, std::array{x, residuals, rank, s},
               to_options(options));
}

LstsqResult<Sharded> lstsq(const Sharded& a, const Sharded& b, const LstsqOptions& options) {
  const std::vector<Sharded> outputs =
      shoal::apply(lstsq_op(), std::array{a, b}, to_options(options));
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

void lstsq_vector(const Sharded& a, const Sharded& b, const Sharded& x, const Sharded& residuals,
                  const Sharded& rank, const Sharded& s, const LstsqOptions& options) {
  shoal::apply(lstsq_vector_op(), std::array{a, b}, std::array{x, residuals, rank, s},
               to_options(options));
}

LstsqResult<Sharded> lstsq_vector(const Sharded& a, const Sharded& b, const LstsqOptions& options) {
  const std::vector<Sharded> outputs =
      shoal::apply(lstsq_vector_op(), std::array{a, b}, to_options(options));
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace shoal
