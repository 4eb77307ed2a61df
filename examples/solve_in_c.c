// Solves two small systems from C, and multiplies back. Needs no MPI.

#include <shoal/shoal.h>
#include <stdio.h>

int main(void) {
  const double matrices[2][2][2] = {{{2, 0}, {0, 4}}, {{0, 2}, {-3, 0}}};
  double sides[2][2] = {{2, 8}, {4, -3}};
  double solutions[2][2] = {{0}};
  const int64_t shape[] = {2, 2, 2};
  const DLTensor a = shoal_tensor(matrices, SHOAL_FLOAT64, 3, shape);
  const DLTensor b = shoal_tensor(sides, SHOAL_FLOAT64, 2, shape);
  const DLTensor x = shoal_tensor(solutions, SHOAL_FLOAT64, 2, shape);

  shoal_context* ctx = NULL;
  // The last call overwrites b with the residual, a x - b.
  const int failed = shoal_context_create(&ctx, NULL) ||
                     shoal_solve_vector(ctx, &a, &b, &x, /*status=*/NULL, /*options=*/NULL) ||
                     shoal_matvec(ctx, &a, &x, &b, SHOAL_OPTIONS({"beta", .number = -1}));
  shoal_context_destroy(ctx);
  if (failed) {
    fprintf(stderr, "%s\n", shoal_last_error());
    return 1;
  }

  int right = 1;
  for (int i = 0; i < 2; ++i) {
    printf("%g %g, residual %g %g\n", solutions[i][0], solutions[i][1], sides[i][0], sides[i][1]);
    right = right && solutions[i][0] == 1 && solutions[i][1] == 2;
    right = right && sides[i][0] == 0 && sides[i][1] == 0;
  }
  return right ? 0 : 1;
}
