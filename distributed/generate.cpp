// fill, arange and linspace. Each rank writes its own part, and no data moves.

#include "distributed/generate.hpp"

#include <fmt/format.h>

#include "distributed/agreement.hpp"
#include "distributed/checks.hpp"
#include "distributed/holding.hpp"
#include "shoal/distributed/ops.hpp"
#include "src/call.hpp"

namespace shoal {
namespace {

/// A vector of as many elements as `count` returns.
Sharded generated(const Communicator& comm, const Rule& rule, DType dtype,
                  const std::function<std::int64_t()>& count) {
  Shape shape;
  agree(comm, rule.name(), to_string(rule), [&] { shape = Shape(Shape(count()).count()); });
  Sharded out =
      Sharded::allocate(comm, dtype, shape, Distribution::balanced(0, shape[0], comm.size()));
  generate(rule, out);
  return out;
}

}  // namespace

void generate(const Rule& rule, const Sharded& out) {
  const Communicator& comm = out.communicator();
  agree(comm, rule.name(), fmt::format("{}; into {}", to_string(rule), to_string(out)), [&] {
    check_target(rule.name(), checked_array(comm, rule.name(), out.local()), "out");
    check_rule(rule, out.dtype(), out.shape());
    check_destination(comm.context(), rule.name(), out.local());
  });
  agree(comm, rule.name(), "writing", [&] {
    generate(comm.context(), rule, out.local(), out.shape(),
             part_of(out.shape(), out.distribution(), comm.rank()).origin);
  });
}

void fill(const Sharded& out, const Number& value) { generate({Rule::Kind::fill, value}, out); }

void arange(const Sharded& out, const Number& start, const Number& step) {
  generate({Rule::Kind::arange, start, step}, out);
}

Sharded arange(const Communicator& comm, DType dtype, const Number& start, const Number& stop,
               const Number& step) {
  return generated(comm, {Rule::Kind::arange, start, step}, dtype,
                   [&] { return arange_count(dtype, start, stop, step); });
}

void linspace(const Sharded& out, double start, double stop, bool endpoint) {
  generate({Rule::Kind::linspace, start, stop, endpoint}, out);
}

Sharded linspace(const Communicator& comm, DType dtype, double start, double stop,
                 std::int64_t count, bool endpoint) {
  return generated(comm, {Rule::Kind::linspace, start, stop, endpoint}, dtype,
                   [&] { return count; });
}

}  // namespace shoal
