#pragma once

/// Goes before a loop whose iterations share no memory, though an output may be exactly an input.
/// Clang finds that out at run time, and warns about its own pragma wherever a loop stays scalar.
#ifdef __clang__
#define SHOAL_INDEPENDENT_ITERATIONS
#else
#define SHOAL_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif
