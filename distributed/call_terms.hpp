#pragma once

// What the ranks must agree on. They compare digests, and words are needed only if those differ.

#include <complex>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "shoal/distributed/sharded.hpp"

namespace shoal {

class Digest {
 public:
  template <class... Parts>
  explicit Digest(const Parts&... parts) {
    (add(parts), ...);
  }

  template <std::integral Integer>
  void add(Integer number) {
    // Both steps can be undone, so a change of one number always changes the digest.
    state_ = (state_ ^ static_cast<std::uint64_t>(number)) * 0x9E3779B97F4A7C15;
    state_ ^= state_ >> 29;
  }
  void add(std::string_view text) { add(std::hash<std::string_view>()(text)); }
  void add(const std::string& text) { add(std::string_view(text)); }
  void add(std::monostate /*absent*/) { add(-1); }
  void add(std::complex<double> scalar);
  void add(const Shape& shape);
  void add(const Distribution& distribution) { add(distribution.digest()); }
  void add(const Sharded& tensor);

  [[nodiscard]] std::int64_t value() const { return static_cast<std::int64_t>(state_); }

 private:
  std::uint64_t state_ = 0x243F6A8885A308D3;
};

/// It refers to what it was made from.
class CallTerms {
 public:
  template <std::convertible_to<std::string_view> Text>
  CallTerms(const Text& text)
      : CallTerms(Digest(std::string_view(text)),
                  [words = std::string_view(text)] { return std::string(words); }) {}
  CallTerms(const Digest& digest, std::function<std::string()> text)
      : digest_(digest.value()), text_(std::move(text)) {}

  [[nodiscard]] std::int64_t digest() const { return digest_; }
  [[nodiscard]] std::string text() const { return text_(); }

 private:
  std::int64_t digest_;
  std::function<std::string()> text_;
};

/// Those of a call's allocating form.
CallTerms allocating(const CallTerms& terms);

}  // namespace shoal
