// Compiled once for each type and size, because all together they would take many minutes.

#include <complex>

#include "benchmarks/native/eigen_routes.hpp"

template void race::native::run_eigen_with_size<RACE_SCALAR, RACE_SIZE>(const Batch<RACE_SCALAR>&);
