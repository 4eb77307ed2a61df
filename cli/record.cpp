#include "cli/record.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <vector>

#include "src/fail.hpp"
#include "src/tiling.hpp"

namespace shoal::cli {
namespace {

using Json = nlohmann::json;

constexpr const char* kFormat = "shoal resume record";
constexpr int kVersion = 1;

[[noreturn]] void refuse(std::string_view name, std::string_view cause) {
  fail("resume", "cannot resume from {}: {}; without --resume the run starts again", name, cause);
}

void check_terms(std::string_view name, Terms before, Terms now) {
  if (before["the command"] != now["the command"]) {
    refuse(name, fmt::format("it is from 'shoal {}'", before["the command"]));
  }
  for (const auto& [term, value] : before) now.try_emplace(term, "not given");
  for (const auto& [term, value] : now) {
    const std::string& old = before.try_emplace(term, "not given").first->second;
    if (old != value) refuse(name, fmt::format("{} was {}, but is now {}", term, old, value));
  }
}

/// The library would round or wrap any other number.
std::int64_t whole_number(const Json& json, std::int64_t least, std::int64_t most) {
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > static_cast<std::uint64_t>(most) ||
      json.get<std::int64_t>() < least) {
    throw std::out_of_range("a number");
  }
  return json;
}

/// The library would take anything else for a list of its values, or of itself.
const Json::array_t& list(const Json& json) { return json.get_ref<const Json::array_t&>(); }

/// A record has two objects and three levels. Without a limit, deep nesting overflows the stack and
/// many objects take quadratic time.
Json parse_small_structure(std::string_view text) {
  constexpr int kMost = 32;
  int objects = 0;
  return Json::parse(text, [&](int depth, Json::parse_event_t event, const Json&) {
    if (event == Json::parse_event_t::object_start) ++objects;
    if (depth > kMost || objects > kMost) throw std::out_of_range("the structure");
    return true;
  });
}

Shape block_of(const Json& json, const Shape& space) {
  if (std::ssize(list(json)) != space.rank()) throw std::out_of_range("the block");
  Shape block;
  for (const std::int64_t extent : space) {
    block.push_back(whole_number(json.at(block.rank()), 1, std::max<std::int64_t>(extent, 1)));
  }
  return block;
}

Ranges ranges_of(const Json& json, std::int64_t blocks) {
  std::vector<Ranges::Range> ranges;
  for (const Json& range : list(json)) {
    const std::int64_t first = whole_number(range.at(0), 0, blocks);
    ranges.emplace_back(first, whole_number(range.at(1), first, blocks));
  }
  return Ranges(std::move(ranges));
}

Failures failures_of(const Json& json) {
  // The most elements of any shape.
  constexpr std::int64_t kMost = std::int64_t{1} << 56;
  const std::int64_t count = whole_number(json.at("failures"), 0, kMost);
  const Json::array_t& first = list(json.at("first_failures"));
  if (std::ssize(first) != std::min<std::int64_t>(count, Failures::kListed)) {
    throw std::out_of_range("the failures");
  }
  Failures failures;
  for (const Json& failure : first) {
    const auto status = static_cast<Status::Code>(whole_number(failure.at(1), 1, INT32_MAX));
    name_of(status);  // Throws if there is no such status.
    failures.add({whole_number(failure.at(0), 0, kMost), status});
  }
  // Failures counts unlisted ones only by merging, so they are added up in powers of two.
  Failures power;
  power.add({INT64_MAX, Status::singular});
  for (std::int64_t unlisted = count - std::ssize(first); unlisted > 0; unlisted /= 2) {
    if (unlisted % 2 == 1) failures.merge(power);
    power.merge(Failures(power));
  }
  return failures;
}

}  // namespace

std::string format_record(const Record& record) {
  const auto& [failures, residual] = record.findings;
  Json first = Json::array();
  for (const Failure& failure : failures.first()) first.push_back({failure.index, failure.status});
  const Json json{{"format", kFormat},
                  {"version", kVersion},
                  {"terms", record.terms},
                  {"token", record.token},
                  {"block", std::vector(record.block.begin(), record.block.end())},
                  {"finished", record.finished.list()},
                  {"failures", failures.count()},
                  {"first_failures", first},
                  {"worst_residual", residual}};
  return json.dump() + '\n';
}

Record parse_record(std::string_view name, std::string_view text, const Shape& space,
                    const Terms* terms) try {
  if (text.size() > kMaxRecordBytes) {
    refuse(name, fmt::format("it has more than the limit of {} bytes", kMaxRecordBytes));
  }
  const Json json = parse_small_structure(text);
  if (json.at("format") != kFormat) refuse(name, "it is not a resume record");
  if (json.at("version") != kVersion) {
    refuse(name, fmt::format("it has version {} of the format, and this shoal reads version {}",
                             json.at("version").dump(), kVersion));
  }
  const Terms recorded = json.at("terms");
  if (terms != nullptr) check_terms(name, recorded, *terms);
  const Shape block = block_of(json.at("block"), space);
  const Json& residual = json.at("worst_residual");  // JSON writes infinity as null.
  return {recorded,
          json.at("token"),
          block,
          ranges_of(json.at("finished"), Tiling(whole_box(space), block).count()),
          {failures_of(json), residual.is_null() ? HUGE_VAL : residual.get<double>()}};
} catch (const Json::exception& error) {
  refuse(name, fmt::format("it is damaged ({})", error.what()));
} catch (const std::out_of_range&) {
  refuse(name, "it is damaged");
}

}  // namespace shoal::cli
