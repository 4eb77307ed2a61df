// The main function of test programs that have none of their own.

#include <gtest/gtest.h>

#include "tests/support/device.hpp"

int main(int argc, char** argv) {
  if (shoal::test::lacks_device()) return shoal::test::kSkipped;
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
