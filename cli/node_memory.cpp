#include "cli/node_memory.hpp"

#include <unistd.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "distributed/agreement.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;

/// The number at the start of a file, or after the word `key` in it.
double number_in(const fs::path& path, std::string_view key, double otherwise) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  double number = 0;
  return file >> number ? number : otherwise;
}

/// The tightest limit on this process.
struct Pool {
  /// Ranks that share the limit have the same.
  std::size_t identity = 0;
  double available = 0;
};

Pool own_pool() {
  double available = 1024 * number_in("/proc/meminfo", "MemAvailable:", HUGE_VAL);
  std::string owner;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_1 = line.find(":memory:") != std::string::npos;
    if (!is_version_1 && !line.starts_with("0::")) continue;
    fs::path group = is_version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    for (const fs::path& level : fs::path(line.substr(line.find('/')))) {
      group /= level.relative_path();
      const double limit =
          number_in(group / (is_version_1 ? "memory.limit_in_bytes" : "memory.max"), "", HUGE_VAL);
      if (limit >= available) continue;
      available = limit;
      owner = group;
    }
  }
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return {std::hash<std::string>()(host.data() + owner),
          available + 1024 * number_in("/proc/meminfo", "SwapFree:", 0)};
}

}  // namespace

std::optional<Shortage> find_shortage(const Communicator& comm, double bytes) {
  constexpr std::string_view kOp = "memory";
  struct Claim {
    Pool pool;
    double bytes;
  };
  Claim own{{}, bytes};
  agree(comm, kOp, "measuring", [&] { own.pool = own_pool(); });
  std::map<std::size_t, Shortage> pools;
  for (const Claim& claim : from_every_rank(comm, kOp, own)) {
    Shortage& pool = pools[claim.pool.identity];
    pool = {pool.needed + claim.bytes, claim.pool.available};
  }
  for (const auto& [identity, pool] : pools) {
    if (pool.needed > pool.available) return pool;
  }
  return std::nullopt;
}

}  // namespace shoal::cli
