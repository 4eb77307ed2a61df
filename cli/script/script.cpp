#include "cli/script/script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "src/fail.hpp"

namespace shoal::cli {
namespace {

/// Levenshtein's, blind to case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string no_such(std::string_view kind, std::string_view name,
                    std::span<const std::string> known) {
  std::string text = fmt::format("there is no {} '{}'", kind, name);
  if (known.empty()) return text;
  const std::string_view start = name.substr(0, 64);
  // An abbreviation, such as inv, is nearer to its word than to any other short one.
  const auto distance = [&](std::string_view other) {
    return start.size() > 1 && (other.starts_with(start) || other.ends_with(start))
               ? 1
               : edit_distance(start, other.substr(0, 64));
  };
  return fmt::format("{}; did you mean '{}'?", text, std::ranges::min(known, {}, distance));
}

void Script::refuse(int line, std::string_view cause) const {
  fail("run", "{}:{}: {}", path, line, cause);
}

void Script::at_line(int line, const std::function<void()>& work) const {
  const auto cause = [](std::string_view message) {
    return message.substr(message.starts_with("shoal::") ? message.find(' ') + 1 : 0);
  };
  try {
    work();
  } catch (const InvalidArgument& error) {
    refuse(line, cause(error.what()));
  } catch (const SystemError& error) {
    fail<SystemError>("run", "{}:{}: {}", path, line, cause(error.what()));
  }
}

}  // namespace shoal::cli
