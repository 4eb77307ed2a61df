#pragma once

// A job file as it is written: names, paths and options, each with its line.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "shoal/convert.hpp"

namespace shoal::cli {

struct Word {
  std::string text;
  int line = 0;
};

struct FileEntry {
  Word variable;
  /// From the working directory.
  std::string path;
};

struct WrittenStep {
  int line = 0;
  const Op* op = nullptr;
  std::vector<std::variant<Word, Number>> inputs;
  std::vector<Word> outputs;
  std::optional<Word> status;
  std::map<std::string, OptionValue> options;
};

struct Script {
  std::string path;
  /// Tells whether two ranks have read the same text.
  std::size_t digest = 0;
  std::vector<FileEntry> inputs;
  std::vector<WrittenStep> steps;
  std::vector<FileEntry> outputs;

  [[noreturn]] void refuse(int line, std::string_view cause) const;

  /// Runs `work`, and puts the file and line before the message of its error.
  void at_line(int line, const std::function<void()>& work) const;
};

/// Checks all that can be without the inputs' headers.
Script read_script(const std::string& path);

/// "there is no op 'invert'; did you mean 'inverse'?"
std::string no_such(std::string_view kind, std::string_view name,
                    std::span<const std::string> known);

}  // namespace shoal::cli
