// Preloaded into runs that a test interrupts. Each record of progress then takes the same while on
// any disk and under any load, so the run neither ends before the signal nor stalls for seconds.

#include <unistd.h>

extern "C" int fsync(int /*descriptor*/) {
  usleep(20'000);
  return 0;
}
