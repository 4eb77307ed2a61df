#pragma once

#include <string>
#include <vector>

#include "benchmarks/order.hpp"
#include "shoal/context.hpp"
#include "shoal/dtype.hpp"

namespace race {

struct Settings {
  std::vector<Operation> operations{Operation::inverse, Operation::solve, Operation::matmul,
                                    Operation::matvec};
  std::vector<shoal::DType> dtypes{shoal::DType::float64};
  std::vector<int> sizes{2, 3, 4, 5, 7, 8, 12, 13, 16, 22, 24, 32, 48, 54, 64, 89, 128};
  int right_sides = 1;
  Order order = Order::row;
  shoal::ContextOptions context{.threads = 1};
  double mebibytes = 128;
  int repeats = 3;
  std::string peers_prefix = {};
  bool alone = false;
  bool single_call = false;
};

/// Exits after printing the help, or what is wrong with the arguments.
Settings parse_settings(int argc, char** argv, shoal::DeviceKind device);

std::string name_of(Operation operation);
std::string name_of(Order order);

}  // namespace race
