#include "src/npy/header.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <vector>

#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

[[noreturn]] void refuse(std::string_view name, std::string_view cause) {
  fail("npy", "{} {}", name, cause);
}

/// Reads the few Python literals that a header is made of.
class Literals {
 public:
  Literals(std::string_view name, std::string_view text) : name_(name), rest_(text) {}

  [[noreturn]] void malformed(std::string_view what) const {
    refuse(name_, fmt::format("has a malformed .npy header: {}", what));
  }

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }

  bool accept(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(fmt::format("'{}' is missing", token));
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'' && !accept("'")) malformed("a string is missing");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    constexpr std::size_t kLongest = 40;
    if (text.size() == rest_.size() || text.size() > kLongest || std::ranges::count(text, 0) > 0) {
      malformed("a string is not closed");
    }
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) malformed("fortran_order is neither True nor False");
    return false;
  }

  /// Calls `item` for each of a list of items that ends with `close`, or with a comma and `close`.
  template <class Item>
  void items(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (accept(",")) continue;
      expect(close);
      return;
    }
  }

  Index extent() {
    at_end();
    Index value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{} || value < 0) malformed("an extent is not a number from 0 to 2^63");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 wrote this after long integers.
    return value;
  }

 private:
  std::string_view name_;
  std::string_view rest_;
};

void parse_descr(std::string_view name, Literals& literals, Header& header) {
  if (literals.accept("[")) refuse(name, "holds records with named fields; save one field of it");
  const std::string_view descr = literals.string();
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const std::string_view code = descr.substr(has_order ? 1 : 0);
  if (const std::optional<ScalarType> type = parse_scalar_type(code)) {
    header.type = *type;
    header.swapped = descr.find_first_of("<>") == 0 && descr.front() != kNativeOrder;
    return;
  }
  const auto is_one_of = [&](std::string_view kinds) { return code.find_first_of(kinds) == 0; };
  if (is_one_of("O")) refuse(name, "holds pickled Python objects (dtype object), not numbers");
  if (is_one_of("SU")) refuse(name, fmt::format("holds text (dtype '{}'), not numbers", descr));
  refuse(name, fmt::format("has dtype '{}', but must hold booleans, integers, or real or complex "
                           "numbers of at most double precision",
                           descr));
}

Shape parse_shape(std::string_view name, Literals& literals) {
  std::vector<Index> extents;
  literals.expect("(");
  literals.items(")", [&] { extents.push_back(literals.extent()); });
  if (std::ssize(extents) > kMaxRank) {
    refuse(name, fmt::format("has {} axes, but the limit is {}", extents.size(), kMaxRank));
  }
  return extents;
}

Header parse_dictionary(std::string_view name, std::string_view text) {
  Header header;
  Literals literals(name, text);
  std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
  literals.expect("{");
  literals.items("}", [&] {
    const std::string_view key = literals.string();
    if (std::erase(missing, key) == 0) literals.malformed(fmt::format("unexpected key '{}'", key));
    literals.expect(":");
    if (key == "descr") parse_descr(name, literals, header);
    if (key == "fortran_order") header.fortran_order = literals.boolean();
    if (key == "shape") header.shape = parse_shape(name, literals);
  });
  if (!missing.empty()) literals.malformed(fmt::format("'{}' is missing", missing.front()));
  if (!literals.at_end()) literals.malformed("there is text after the dictionary");
  return header;
}

void check_magic(std::string_view name, std::string_view start) {
  if (start.empty()) refuse(name, "is empty, so it is not a .npy file");
  if (kMagic.starts_with(start.substr(0, kMagic.size()))) return;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) {
    refuse(name, "is a .npz or other zip archive; unzip it to get the .npy files inside");
  }
  if (start.starts_with("\x1f\x8b")) refuse(name, "is compressed with gzip; gunzip it first");
  refuse(name, "is not a .npy file; write one with numpy.save");
}

void check_size(std::string_view name, const Header& header, Index file_bytes) {
  Index needed = 0;
  try {
    needed = header.data_bytes();
  } catch (const InvalidArgument&) {
    refuse(name, fmt::format("claims shape {}, which no file can hold", to_string(header.shape)));
  }
  // Bytes after the array are allowed, as they are by NumPy.
  if (file_bytes - header.data_offset < needed) {
    refuse(name, fmt::format("is truncated: {} {} takes {} bytes, but only {} follow the header",
                             to_string(header.type), to_string(header.shape), needed,
                             file_bytes - header.data_offset));
  }
}

}  // namespace

Header parse_header(std::string_view name, std::string_view start, Index file_bytes) {
  check_magic(name, start);
  const auto need = [&](Index bytes) {
    if (file_bytes < bytes) refuse(name, "is truncated: it ends inside the .npy header");
  };
  const auto byte = [&](Index at) -> Index {
    need(at + 1);
    return static_cast<unsigned char>(start.at(static_cast<std::size_t>(at)));
  };
  constexpr Index kVersionAt = kMagic.size();
  const Index major = byte(kVersionAt);
  const Index minor = byte(kVersionAt + 1);
  if (major < 1 || major > 3 || minor != 0) {
    refuse(name,
           fmt::format("has .npy version {}.{}, but must have 1.0, 2.0 or 3.0", major, minor));
  }
  constexpr Index kLengthAt = kVersionAt + 2;
  const Index text_at = kLengthAt + (major == 1 ? 2 : 4);
  Index length = 0;
  for (Index at = text_at - 1; at >= kLengthAt; --at) length = 256 * length + byte(at);
  need(text_at + length);
  if (text_at + length > kMaxHeaderBytes) {
    refuse(name, fmt::format("has a header of {} bytes, but the limit is {}", text_at + length,
                             kMaxHeaderBytes));
  }
  Header header = parse_dictionary(
      name, start.substr(static_cast<std::size_t>(text_at), static_cast<std::size_t>(length)));
  header.data_offset = text_at + length;
  check_size(name, header, file_bytes);
  return header;
}

std::string format_header(ScalarType type, const Shape& shape, bool fortran_order) {
  constexpr std::size_t kPrefix = kMagic.size() + 4;
  constexpr std::size_t kDataAlignment = 64;
  const std::string dictionary =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': {}, }}",
                  type.bytes == 1 ? '|' : kNativeOrder, static_cast<char>(type.kind), type.bytes,
                  fortran_order ? "True" : "False", to_string(shape));
  const std::size_t length = round_up(kPrefix + dictionary.size() + 1, kDataAlignment) - kPrefix;
  const std::string version_and_length{1, 0, static_cast<char>(length % 256),
                                       static_cast<char>(length / 256)};
  return fmt::format("{}{}{:<{}}\n", kMagic, version_and_length, dictionary, length - 1);
}

}  // namespace shoal::npy
