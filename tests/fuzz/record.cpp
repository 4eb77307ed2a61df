// The record from which a run resumes.

#include "cli/record.hpp"

#include <optional>

#include "src/tiling.hpp"
#include "tests/fuzz/target.hpp"

namespace shoal::fuzz {
namespace {

void try_record(std::string_view text, const Shape& space, const cli::Terms* terms) {
  std::optional<cli::Record> record;
  try {
    record = cli::parse_record("r", text, space, terms);
  } catch (const InvalidArgument& error) {
    require(std::string_view(error.what()).starts_with("shoal::resume: "), "names the file");
    return;
  }
  const std::int64_t blocks = Tiling(whole_box(space), record->block).count();
  require(record->finished.count() + record->finished.complement(blocks).count() == blocks,
          "each block is finished or open");
  const std::string again = cli::format_record(*record);
  require(cli::format_record(cli::parse_record("r", again, space, terms)) == again,
          "it is written as it was read");
  cli::Findings total = record->findings;
  total.merge(record->findings);
  for (const Failure& failure : total.failures.first())
    require(failure.index >= 0 && failure.status != Status::ok, "failures are of matrices");
}

}  // namespace

void try_input(std::string_view input) {
  static const cli::Terms terms{{"the command", "inverse"}};
  try_record(input, {2147488648}, nullptr);
  try_record(input, {7, 30011}, &terms);
}

}  // namespace shoal::fuzz
