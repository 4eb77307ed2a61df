#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "benchmarks/contestant.hpp"

namespace race {

/// A C or Fortran routine. Its parameters have the types of the arguments that it is given.
template <class Result>
struct Routine {
  void* address = nullptr;

  template <class... Arguments>
  Result operator()(Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
  }
};

/// A BLAS and LAPACK. They all use the same names, so each is reached through its own handle.
/// Libraries stay loaded until the program ends.
class Library {
 public:
  /// The one that shoal is linked to.
  static Library linked();
  /// Nothing if there is no such file. Its symbols neither replace nor resolve to those of others.
  static std::optional<Library> open(const std::filesystem::path& file);

  [[nodiscard]] bool has(const std::string& name) const;
  /// The file that defines this symbol.
  [[nodiscard]] std::string file_of(const std::string& name) const;

  template <class Result = void>
  [[nodiscard]] Routine<Result> routine(const std::string& name) const {
    return {address_of(name)};
  }

  /// The routine for elements of type T, whose letter replaces the question mark, as in "?gemm_".
  template <class T, class Result = void>
  [[nodiscard]] Routine<Result> typed(std::string name) const {
    constexpr std::string_view kLetters = kIsComplex<T> ? "cz" : "sd";
    name.at(name.find('?')) = kLetters[sizeof(std::real(T{})) == sizeof(float) ? 0 : 1];
    return routine<Result>(name);
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  [[nodiscard]] void* address_of(const std::string& name) const;

  void* handle_;
};

}  // namespace race
