#pragma once

// The file system's side of an output: where it goes, whether it fits, and who may read it.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace shoal::cli {

/// Where writing to `name` would write, even through a link to a file that does not exist yet.
/// Throws if that cannot or should not be written.
std::filesystem::path resolve_output(const std::string& name);

/// `target` with ".shoal-<purpose>" after its name, which is shortened if it has to be.
std::string beside(const std::filesystem::path& target, std::string_view purpose);

/// Throws SystemError unless the disk of `target`, which messages call `name`, has the room.
void check_space(const std::string& name, const std::filesystem::path& target, std::int64_t bytes);

/// Gives the new file the owner and permissions of the one that it replaces, as far as allowed.
void inherit_access(const std::string& temporary, const std::filesystem::path& target);

}  // namespace shoal::cli
