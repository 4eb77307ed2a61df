#include "cli/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "shoal/error.hpp"

namespace shoal::cli {
namespace {

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Removes a number from the start of `text`.
template <class Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number = 0;
  take(text, "+");
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

template <class Number>
Number parse_in_range(std::string_view text, Number least, Number most, const std::string& rule) {
  const std::optional<Number> number = take_number<Number>(text);
  if (!number || !text.empty() || *number < least || *number > most) throw InvalidArgument(rule);
  return *number;
}

std::string_view without_parentheses(std::string_view text) {
  return (text.starts_with('(') && text.ends_with(')')) ||
                 (text.starts_with('[') && text.ends_with(']'))
             ? text.substr(1, text.size() - 2)
             : text;
}

std::optional<Shape> list_in(std::string_view text) {
  text = without_parentheses(text);
  Shape list;
  while (list.rank() < kMaxRank) {
    const std::optional<std::int64_t> number = take_number<std::int64_t>(text);
    if (!number) break;
    list.push_back(*number);
    const bool has_comma = take(text, ", ") || take(text, ",");
    if (text.empty()) return list;
    if (!has_comma) break;
  }
  return std::nullopt;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  return parse_in_range(text, least, most,
                        fmt::format("a whole number from {} to {}", least, most));
}

std::uint64_t parse_seed(std::string_view text) {
  return parse_in_range<std::uint64_t>(text, 0, UINT64_MAX, "a whole number from 0 to 2^64 - 1");
}

double parse_condition(std::string_view text) {
  return parse_in_range(text, 1.0, HUGE_VAL, "a finite number of at least 1");
}

std::complex<double> parse_scalar(std::string_view text) {
  text = without_parentheses(text);
  if (const std::optional<double> first = take_number<double>(text)) {
    if (text.empty()) return *first;
    if (text == "j") return {0, *first};
    const bool has_sign = text.find_first_of("+-") == 0;
    const std::optional<double> second = take_number<double>(text);
    if (has_sign && second && text == "j") return {*first, *second};
  }
  throw InvalidArgument("a finite number such as 2, -0.5, 1e-3 or 1+2j");
}

Number parse_number(std::string_view text) {
  if (text == "nan") return NAN;
  if (text == "inf" || text == "-inf") return text == "inf" ? HUGE_VAL : -HUGE_VAL;
  std::string_view rest = text;
  const std::optional<std::int64_t> whole = take_number<std::int64_t>(rest);
  if (whole && rest.empty()) return *whole;
  const Number number = parse_scalar(text);
  if (text.find_first_not_of("+-0123456789") != std::string_view::npos) return number;
  throw InvalidArgument("a whole number that int64 holds, or one with a decimal point");
}

Shape parse_shape(std::string_view text) {
  const std::optional<Shape> shape = list_in(text);
  if (shape && std::ranges::min(*shape) >= 0) return *shape;
  throw InvalidArgument(fmt::format("1 to {} whole numbers, as in 1000,3,3", kMaxRank));
}

Shape parse_integers(std::string_view text) {
  if (const std::optional<Shape> list = list_in(text)) return *list;
  throw InvalidArgument(fmt::format("1 to {} whole numbers, as in 1,2", kMaxRank));
}

std::int64_t parse_size(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  text = lower;
  double bytes = take_number<double>(text).value_or(0);
  take(text, " ");
  const std::size_t unit = text.empty() ? text.npos : std::string_view("kmgt").find(text.front());
  if (unit != text.npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(unit + 1));
    text.remove_prefix(1);
  }
  // Slurm reads a bare number as megabytes, and other programs as bytes.
  const bool has_unit = text == "b" || (unit != text.npos && (text.empty() || text == "ib"));
  if (has_unit && bytes >= 1 && bytes < 0x1p62) return static_cast<std::int64_t>(bytes);
  throw InvalidArgument("a size with a unit, such as 512K, 256M or 1.5G");
}

double parse_duration(std::string_view text, bool may_be_zero) {
  constexpr double kLongest = 1e9;
  double seconds = take_number<double>(text).value_or(-1);
  take(text, " ");
  if (take(text, "h")) {
    seconds *= 3600;
  } else if (take(text, "min") || take(text, "m")) {
    seconds *= 60;
  } else {
    take(text, "s");
  }
  if (text.empty() && (seconds > 0 || (may_be_zero && seconds == 0)))
    return std::min(seconds, kLongest);
  throw InvalidArgument(
      fmt::format("a {}time such as 90, 90s, 1.5m or 2h", may_be_zero ? "" : "positive "));
}

std::string flag_for(std::string_view option) {
  std::string flag = fmt::format("--{}", option);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    throw InvalidArgument(fmt::format("one of {}", fmt::join(choices, ", ")));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

}  // namespace shoal::cli
