#pragma once

// One kernel on each device serves eigh, qr, svd and lstsq.

#include "shoal/op.hpp"

namespace shoal::cpu {
Kernel spectral_kernel();
}

namespace shoal::cuda {
Kernel spectral_kernel();
}
