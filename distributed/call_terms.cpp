#include "distributed/call_terms.hpp"

#include <bit>
#include <cmath>

namespace shoal {

void Digest::add(std::complex<double> scalar) {
  // Adding zero makes -0 equal to 0.
  for (const double part : {scalar.real(), scalar.imag()})
    add(std::isnan(part) ? -1 : std::bit_cast<std::int64_t>(part + 0.0));
}

void Digest::add(const Shape& shape) {
  add(shape.rank());
  for (const std::int64_t extent : shape) add(extent);
}

void Digest::add(const Sharded& tensor) {
  add(static_cast<int>(tensor.dtype()));
  add(tensor.shape());
  add(tensor.distribution());
}

CallTerms allocating(const CallTerms& terms) {
  return {Digest(terms.digest()), [&terms] { return terms.text() + ", allocating"; }};
}

}  // namespace shoal
