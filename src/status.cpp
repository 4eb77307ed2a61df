#include "shoal/status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shoal/op.hpp"

namespace shoal {
namespace {

std::string error_message(const Op& op, const Failures& failures, std::int64_t batch_count) {
  const bool may_be_exact =
      std::ranges::count(op.options, "singular", &OptionSpec::name) > 0 &&
      std::ranges::count(failures.first(), Status::singular, &Failure::status) > 0;
  return fmt::format(
      "shoal::{}: {}. Their outputs are NaN{}. Pass a status array to carry on{}", op.name,
      to_string(failures, batch_count), op.keeps_singular ? ", unless they are singular" : "",
      may_be_exact ? ", or singular = exact to accept all but pivots of exactly zero" : "");
}

}  // namespace

std::string_view name_of(Status::Code status) {
  constexpr std::array<std::string_view, 6> kNames{
      "ok", "singular", "not positive definite", "non-finite", "not converged", "invalid pivots"};
  return kNames.at(static_cast<std::size_t>(status));
}

void Failures::add(Failure failure) {
  ++count_;
  if (first_.size() == kListed) {
    if (failure.index > first_.back().index) return;
    first_.pop_back();
  }
  const auto place = std::ranges::upper_bound(first_, failure.index, {}, &Failure::index);
  first_.push_back(failure);
  std::rotate(place, first_.end() - 1, first_.end());
}

void Failures::merge(const Failures& other) {
  for (const Failure& failure : other.first_) add(failure);
  count_ += other.count_ - other.first_.size();
}

std::string to_string(const Failures& failures, std::int64_t batch_count) {
  std::string text = fmt::format("{} of {} matrices failed", failures.count(), batch_count);
  std::string_view separator = ": ";
  for (const Failure& failure : failures.first()) {
    text += fmt::format("{}{} ({})", separator, failure.index, name_of(failure.status));
    separator = ", ";
  }
  if (failures.count() > failures.first().size()) {
    text += fmt::format(" and {} more", failures.count() - failures.first().size());
  }
  return text;
}

NumericalError::NumericalError(const Op& op, const Failures& failures, std::int64_t batch_count)
    : Error(error_message(op, failures, batch_count)), failures_(failures) {}

}  // namespace shoal
