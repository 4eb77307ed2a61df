// Only this file includes toml++.

#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>

#include "cli/script/script.hpp"
#include "cli/signals.hpp"
#include "cli/values.hpp"
#include "shoal/catalogue.hpp"
#include "src/fail.hpp"
#include "src/npy/file.hpp"

namespace shoal::cli {
namespace {

/// Room for some ten thousand steps.
constexpr std::int64_t kMostBytes = 1 << 20;

/// toml++ recurses once for each part of a dotted key, and some 100,000 overflow the stack. It
/// limits other nesting to 256 levels, so the lines that have few dots cannot add up to that.
void check_dots(const Script& script, std::string_view text) {
  constexpr int kFew = 16;
  constexpr int kMost = 4096;
  int line = 1;
  int in_line = 0;
  int beyond_few = 0;
  char previous = 0;
  for (const char letter : text) {
    if (letter == '\n') {
      ++line;
      in_line = 0;
    } else if (letter == '.' && previous != '.' && ++in_line > kFew && ++beyond_few > kMost) {
      script.refuse(line, fmt::format("a job has at most {} dots besides the first {} of each line",
                                      kMost, kFew));
    }
    previous = letter;
  }
}

int line_of(const toml::node& node) { return static_cast<int>(node.source().begin.line); }

/// The elements of an array, or anything else as the only element.
std::vector<const toml::node*> items_of(const toml::node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  return items;
}

/// Throws the words that complete "must be ...".
OptionValue option_value(const OptionSpec& spec, const toml::node& node) {
  auto text = node.value_exact<std::string>();
  if (node.is_boolean())
    text = fmt::to_string(node.as_boolean()->get());  // Some choices are these.
  switch (spec.kind()) {
    case OptionKind::choice:
      return static_cast<std::int64_t>(parse_choice(text.value_or(""), spec.choices));
    case OptionKind::integer:
      if (node.is_integer()) return node.as_integer()->get();
      throw InvalidArgument("a whole number");
    case OptionKind::flag:
      if (node.is_boolean()) return node.as_boolean()->get();
      throw InvalidArgument("true or false");
    case OptionKind::scalar:
      if (node.is_integer()) return std::complex(static_cast<double>(node.as_integer()->get()));
      if (node.is_floating_point()) return std::complex(node.as_floating_point()->get());
      return parse_scalar(text.value_or(""));
    case OptionKind::integers:
      break;
  }
  Shape list;
  for (const toml::node* item : items_of(node)) {
    if (!item->is_integer() || list.rank() == kMaxRank) {
      throw InvalidArgument(fmt::format("a list of up to {} whole numbers", kMaxRank));
    }
    list.push_back(item->as_integer()->get());
  }
  return list;
}

class ScriptReader {
 public:
  explicit ScriptReader(Script& script) : script_(script) {}

  void read(const toml::table& document) {
    check_keys(document, "section", {"inputs", "step", "outputs"});
    if (const toml::node* const steps = document.get("step")) {
      for (const toml::node* step : items_of(*steps))
        script_.steps.push_back(read_step(table(*step, "[[step]]")));
    }
    script_.inputs = read_files(document, "inputs");
    script_.outputs = read_files(document, "outputs");
    if (script_.outputs.size() > kMaxTemporaryPaths) {
      script_.refuse(line_of(*document.get("outputs")),
                     fmt::format("a job has at most {} outputs", kMaxTemporaryPaths));
    }
    for (const auto& [variable, path] : script_.outputs) {
      std::error_code absent;
      if (std::filesystem::equivalent(path, script_.path, absent))
        script_.refuse(variable.line, "this output would replace the job file");
    }
  }

 private:
  [[nodiscard]] const toml::table& table(const toml::node& node, std::string_view heading) const {
    if (!node.is_table())
      script_.refuse(line_of(node), fmt::format("this must be a section, headed {}", heading));
    return *node.as_table();
  }

  [[nodiscard]] Word word(const toml::node& node, std::string_view what) const {
    const std::string text = node.value_exact<std::string>().value_or("");
    if (text.empty() || text.find('\0') != std::string::npos) {
      script_.refuse(line_of(node), fmt::format("{} must be a name in quotes", what));
    }
    return {text, line_of(node)};
  }

  void check_keys(const toml::table& table, std::string_view kind,
                  const std::vector<std::string>& known) const {
    for (const auto& [key, value] : table) {
      if (std::ranges::count(known, key.str()) == 0)
        script_.refuse(line_of(value), no_such(kind, key.str(), known));
    }
  }

  [[nodiscard]] std::vector<FileEntry> read_files(const toml::table& document,
                                                  std::string_view section) const {
    const toml::node* const node = document.get(section);
    if (node == nullptr || table(*node, fmt::format("[{}]", section)).empty()) {
      script_.refuse(
          1, fmt::format("a job needs an [{}] section, with lines such as x = 'x.npy'", section));
    }
    std::vector<FileEntry> files;
    for (const auto& [key, value] : *node->as_table()) {
      const Word path = word(value, fmt::format("the file for '{}'", key.str()));
      files.push_back({{std::string(key.str()), path.line},
                       std::filesystem::path(script_.path).parent_path() / path.text});
    }
    return files;
  }

  [[nodiscard]] const toml::node& required(const toml::table& step, std::string_view key) const {
    if (!step.contains(key))
      script_.refuse(line_of(step), fmt::format("this step has no '{}'", key));
    return *step.get(key);
  }

  [[nodiscard]] const Op& op_named(const Word& name) const {
    std::vector<std::string> names;
    for (const Op* op : catalogue()) {
      if (op->name == name.text) return *op;
      names.emplace_back(op->name);
    }
    script_.refuse(name.line, no_such("op", name.text, names));
  }

  [[nodiscard]] WrittenStep read_step(const toml::table& table) const {
    WrittenStep step;
    step.line = line_of(table);
    const Op& op = op_named(word(required(table, "op"), "the op"));
    step.op = &op;
    std::vector<std::string> keys{"op", "inputs", "outputs"};
    if (op.reports_status) {
      keys.emplace_back("status");
    } else if (const toml::node* const status = table.get("status")) {
      script_.refuse(line_of(*status), fmt::format("{} cannot fail, so it has no status", op.name));
    }
    for (const OptionSpec& spec : op.options) keys.emplace_back(spec.name);
    check_keys(table, fmt::format("setting of {} called", op.name), keys);

    for (const toml::node* input : items_of(required(table, "inputs"))) {
      if (input->is_integer()) {
        step.inputs.emplace_back(Number(input->as_integer()->get()));
      } else if (input->is_floating_point()) {
        step.inputs.emplace_back(Number(input->as_floating_point()->get()));
      } else {
        step.inputs.emplace_back(word(*input, "an input that is not a number"));
      }
    }
    for (const toml::node* output : items_of(required(table, "outputs")))
      step.outputs.push_back(word(*output, "an output"));
    if (const toml::node* const status = table.get("status"))
      step.status = word(*status, "the status");
    for (const OptionSpec& spec : op.options) {
      const toml::node* const value = table.get(spec.name);
      if (value == nullptr) continue;
      try {
        step.options[std::string(spec.name)] = option_value(spec, *value);
      } catch (const InvalidArgument& error) {
        script_.refuse(line_of(*value), fmt::format("{} must be {}", spec.name, error.what()));
      }
    }
    return step;
  }

  Script& script_;
};

}  // namespace

Script read_script(const std::string& path) {
  const npy::File file(path, path, O_RDONLY);
  if (file.size() > kMostBytes) {
    fail("run", "{} has {} bytes, but a job file has at most {}", path, file.size(), kMostBytes);
  }
  std::string text(static_cast<std::size_t>(file.size()), '\0');
  file.read(0, std::as_writable_bytes(std::span(text)));
  Script script;
  script.path = path;
  script.digest = std::hash<std::string>()(text);
  check_dots(script, text);
  try {
    ScriptReader(script).read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    script.refuse(static_cast<int>(error.source().begin.line),
                  fmt::format("this is not TOML in UTF-8: {}", error.description()));
  }
  return script;
}

}  // namespace shoal::cli
