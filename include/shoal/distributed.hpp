#pragma once

// Tensors and ops spread over the ranks of an MPI job. Link with shoal::distributed.

#include "shoal/distributed/blocks.hpp"
#include "shoal/distributed/collectives.hpp"
#include "shoal/distributed/communicator.hpp"
#include "shoal/distributed/decompositions.hpp"
#include "shoal/distributed/distribution.hpp"
#include "shoal/distributed/factor_ops.hpp"
#include "shoal/distributed/ops.hpp"
#include "shoal/distributed/sharded.hpp"
#include "shoal/shoal.hpp"
