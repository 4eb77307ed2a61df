#pragma once

/// Goes before a loop whose iterations share no memory, though an output may be exactly an input.
/// Clang finds that out at run time, and warns about its own pragma wherever a loop stays scalar.
#ifdef __clang__
#define SHOAL_INDEPENDENT_ITERATIONS
#else
#define SHOAL_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/// Goes before a function with long chains of dependent steps. GCC then alternates between chains,
/// as Clang does anyway, so that the processor finds more steps that are ready.
#ifdef __clang__
#define SHOAL_INTERLEAVES
#else
#define SHOAL_INTERLEAVES [[gnu::optimize("schedule-insns", "sched-pressure")]]
#endif
