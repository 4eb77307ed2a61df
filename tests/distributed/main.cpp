#include <gtest/gtest.h>
#include <mpi.h>

// Every rank runs every test. Use EXPECT, since a rank that returns early falls out of step.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Finalize();
  return status;
}
