#pragma once

// Everything that needs neither MPI nor Kokkos.

#include "shoal/catalogue.hpp"
#include "shoal/channels.hpp"
#include "shoal/context.hpp"
#include "shoal/conv.hpp"
#include "shoal/convert.hpp"
#include "shoal/elementwise.hpp"
#include "shoal/error.hpp"
#include "shoal/gpu.hpp"
#include "shoal/inverse.hpp"
#include "shoal/matmul.hpp"
#include "shoal/mirrored.hpp"
#include "shoal/op.hpp"
#include "shoal/random.hpp"
#include "shoal/reduce.hpp"
#include "shoal/solve.hpp"
#include "shoal/status.hpp"
#include "shoal/tensor.hpp"
#include "shoal/view.hpp"
