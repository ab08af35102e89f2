// Sums an array over all MPI ranks, as each step of data-parallel training does with its gradients.
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 256 * 1024, STEPS = 6 };  // 1 MiB of floats.

static float gradients[COUNT];

/// Returns how many of the sums are wrong.
static int step(int rank, int ranks) {
  for (int i = 0; i < COUNT; ++i) gradients[i] = (float)(rank + i % 100);
  MPI_Allreduce(MPI_IN_PLACE, gradients, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);  // Steps do not overlap, so the fabric is empty between them.
  const int sum_of_ranks = ranks * (ranks - 1) / 2;
  int wrong = 0;
  for (int i = 0; i < COUNT; ++i) wrong += gradients[i] != (float)(sum_of_ranks + i % 100 * ranks);
  return wrong;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // The first step also makes the connections, so it is not timed.
  int wrong = step(rank, ranks);
  const double start = MPI_Wtime();
  for (int i = 1; i < STEPS; ++i) wrong += step(rank, ranks);
  const double each = (MPI_Wtime() - start) / (STEPS - 1);

  if (wrong != 0) {
    fprintf(stderr, "rank %d has %d wrong sums\n", rank, wrong);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  if (rank == 0) printf("%d all-reduces on %d ranks, %.0f ms each\n", STEPS, ranks, each * 1e3);
  MPI_Finalize();
}
