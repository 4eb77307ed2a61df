#include "benchmarks/library.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace race {

Library Library::linked() { return Library(RTLD_DEFAULT); }

std::optional<Library> Library::open(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return std::nullopt;
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return Library(handle);
}

bool Library::has(const std::string& name) const { return dlsym(handle_, name.c_str()) != nullptr; }

std::string Library::file_of(const std::string& name) const {
  Dl_info info{};
  dladdr(address_of(name), &info);
  return std::filesystem::canonical(info.dli_fname);
}

void* Library::address_of(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr) throw std::runtime_error("a peer library lacks the routine " + name);
  return address;
}

}  // namespace race
