#include "cli/record.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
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

bool fits(const Record& record, const Shape& space) {
  if (record.block.rank() != space.rank()) return false;
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (record.block[axis] < 1 || record.block[axis] > std::max<std::int64_t>(space[axis], 1)) {
      return false;
    }
  }
  const std::int64_t blocks = Tiling(whole_box(space), record.block).count();
  return std::ranges::all_of(record.finished.list(), [&](const Ranges::Range& range) {
    return range.first >= 0 && range.second <= blocks;
  });
}

Failures failures_of(std::string_view name, const Json& json) {
  std::vector<Failure> first;
  for (const Json& failure : json.at("first_failures")) {
    const int status = failure.at(1);
    first.push_back({failure.at(0), static_cast<Status::Code>(status)});
    name_of(first.back().status);  // Throws if there is no such status.
  }
  Failures failures;
  for (const Failure& failure : first) failures.add(failure);
  // Failures counts unlisted ones only by merging, so they are added up in powers of two.
  Failures power;
  power.add({INT64_MAX, Status::singular});
  std::int64_t unlisted = json.at("failures").get<std::int64_t>() - std::ssize(first);
  if (unlisted < 0 || (unlisted > 0 && first.size() < Failures::kListed)) {
    refuse(name, "it is damaged");
  }
  for (; unlisted > 0; unlisted /= 2) {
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
  const Json json = Json::parse(text);
  if (json.at("format") != kFormat) refuse(name, "it is not a resume record");
  if (json.at("version") != kVersion) {
    refuse(name, fmt::format("it has version {} of the format, and this shoal reads version {}",
                             json.at("version").dump(), kVersion));
  }
  const Terms recorded = json.at("terms");
  if (terms != nullptr) check_terms(name, recorded, *terms);
  const auto block = json.at("block").get<std::vector<std::int64_t>>();
  if (block.size() > kMaxRank) refuse(name, "it is damaged");
  const Json& residual = json.at("worst_residual");  // JSON writes infinity as null.
  Record record{recorded,
                json.at("token"),
                block,
                Ranges(json.at("finished").get<std::vector<Ranges::Range>>()),
                {failures_of(name, json), residual.is_null() ? HUGE_VAL : residual.get<double>()}};
  if (!fits(record, space)) refuse(name, "it is damaged");
  return record;
} catch (const Json::exception& error) {
  refuse(name, fmt::format("it is damaged ({})", error.what()));
} catch (const std::out_of_range&) {
  refuse(name, "it is damaged");
}

}  // namespace shoal::cli
