#pragma once

// eigh, qr, svd and lstsq on sharded tensors, as ops.hpp describes.

#include "shoal/distributed/sharded.hpp"
#include "shoal/eigh.hpp"
#include "shoal/lstsq.hpp"
#include "shoal/qr.hpp"
#include "shoal/svd.hpp"

namespace shoal {

void eigh(const Sharded& a, const Sharded& values, const Sharded& vectors,
          const EighOptions& options = {});
EighResult<Sharded> eigh(const Sharded& a, const EighOptions& options = {});

void eigvalsh(const Sharded& a, const Sharded& values, const EighOptions& options = {});
Sharded eigvalsh(const Sharded& a, const EighOptions& options = {});

void qr(const Sharded& a, const Sharded& q, const Sharded& r, const QrOptions& options = {});
QrResult<Sharded> qr(const Sharded& a, const QrOptions& options = {});

void svd(const Sharded& a, const Sharded& u, const Sharded& s, const Sharded& vh,
         const SvdOptions& options = {});
SvdResult<Sharded> svd(const Sharded& a, const SvdOptions& options = {});

void svdvals(const Sharded& a, const Sharded& s, const SvdvalsOptions& options = {});
Sharded svdvals(const Sharded& a, const SvdvalsOptions& options = {});

void lstsq(const Sharded& a, const Sharded& b, const Sharded& x, const Sharded& residuals,
           const Sharded& rank, const Sharded& s, const LstsqOptions& options = {});
LstsqResult<Sharded> lstsq(const Sharded& a, const Sharded& b, const LstsqOptions& options = {});

void lstsq_vector(const Sharded& a, const Sharded& b, const Sharded& x, const Sharded& residuals,
                  const Sharded& rank, const Sharded& s, const LstsqOptions& options = {});
LstsqResult<Sharded> lstsq_vector(const Sharded& a, const Sharded& b,
                                  const LstsqOptions& options = {});

}  // namespace shoal
