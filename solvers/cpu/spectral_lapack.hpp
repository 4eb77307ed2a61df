#pragma once

#include "solvers/spectral/task.hpp"
#include "src/cpu/batch.hpp"

namespace shoal::cpu {

/// Whether LAPACK beats kernels with so many lanes.
bool suits_lapack(const spectral::Task& task, int lanes, DType dtype);

/// eigh, qr, svd or lstsq by LAPACK, one matrix at a time.
Plan plan_spectral_lapack(Piece& piece);

}  // namespace shoal::cpu
