#include "shoal/catalogue.hpp"

#include <fmt/format.h>

#include <vector>

#include "shoal/channels.hpp"
#include "shoal/cholesky.hpp"
#include "shoal/conv.hpp"
#include "shoal/convert.hpp"
#include "shoal/det.hpp"
#include "shoal/eigh.hpp"
#include "shoal/elementwise.hpp"
#include "shoal/inverse.hpp"
#include "shoal/lstsq.hpp"
#include "shoal/lu.hpp"
#include "shoal/matmul.hpp"
#include "shoal/qr.hpp"
#include "shoal/reduce.hpp"
#include "shoal/solve.hpp"
#include "shoal/svd.hpp"
#include "src/fail.hpp"

namespace shoal {

std::span<const Op* const> catalogue() {
  static const std::vector<const Op*> ops = [] {
    std::vector all{&inverse_op(),      &matmul_op(), &matvec_op(), &solve_op(),
                    &solve_vector_op(), &sum_op(),    &mean_op(),   &min_op(),
                    &max_op(),          &norm_op(),   &cast_op(),   &quantize_op(),
                    &dequantize_op(),   &conv_op(),   &reorder_op()};
    all.insert(all.end(), {&eigh_op(), &eigvalsh_op(), &qr_op(), &svd_op(), &svdvals_op(),
                           &lstsq_op(), &lstsq_vector_op()});
    all.insert(all.end(), {&lu_op(), &lu_solve_op(), &lu_solve_vector_op(), &det_op(),
                           &slogdet_op(), &cond_op(), &cholesky_op(), &cholesky_solve_op(),
                           &cholesky_solve_vector_op(), &definite_inverse_op()});
    for (const Op& op : binary_ops()) all.push_back(&op);
    return all;
  }();
  return ops;
}

const Op& find_op(std::string_view name) {
  for (const Op* op : catalogue()) {
    if (op->name == name) return *op;
  }
  std::vector<std::string_view> names;
  for (const Op* op : catalogue()) names.push_back(op->name);
  fail("find_op", "there is no op '{}'; the ops are {}", name, fmt::join(names, ", "));
}

}  // namespace shoal
