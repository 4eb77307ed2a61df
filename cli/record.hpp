#pragma once

// What an unfinished run has done, for --resume. docs/clusters.md defines the format.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "cli/ranges.hpp"
#include "cli/tally.hpp"
#include "shoal/layout.hpp"

namespace shoal::cli {

/// All that decides a run's result, by the names that messages use. Defaults are left out, so that
/// a new option does not outdate old records.
using Terms = std::map<std::string, std::string>;

struct Record {
  Terms terms;
  /// Also starts each partial file, in place of its header.
  std::string token;
  /// The shape of the blocks into which the work is cut.
  Shape block;
  /// The numbers of those whose results are on the disk.
  Ranges finished;
  Findings findings;
};

/// A million ranks' ranges take less.
inline constexpr std::size_t kMaxRecordBytes = 64 << 20;

std::string format_record(const Record& record);

/// Throws InvalidArgument, naming the file and the cause, unless `text` is a record of a run over
/// work of the shape `space`, and with these terms if they are given.
Record parse_record(std::string_view name, std::string_view text, const Shape& space,
                    const Terms* terms);

}  // namespace shoal::cli
