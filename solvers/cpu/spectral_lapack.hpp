#pragma once

#include "src/cpu/batch.hpp"

namespace shoal::cpu {

/// eigh, qr, svd or lstsq by LAPACK, one matrix at a time.
Plan plan_spectral_lapack(Piece& piece);

}  // namespace shoal::cpu
