#pragma once

#include <stdexcept>

namespace shoal {

/// Base of everything that shoal throws. The message names the operation, the rule and the values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bad usage or input: shapes, dtypes, overlap, options, a malformed file. No output was written.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A failure of the machine: memory, disk, device or network.
class SystemError : public Error {
 public:
  using Error::Error;
};

}  // namespace shoal
