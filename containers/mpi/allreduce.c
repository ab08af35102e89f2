#include <mpi.h>
#include <stdio.h>

enum { COUNT = 100000 };

int main(int argc, char** argv) {
  static long mine[COUNT], sums[COUNT];
  int rank = 0, size = 0, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  for (long i = 0; i < COUNT; ++i) mine[i] = i * (rank + 1);
  MPI_Allreduce(mine, sums, COUNT, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  for (long i = 0; i < COUNT; ++i) wrong += sums[i] != i * size * (size + 1) / 2;

  char host[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(host, &length);
  printf("rank %d on %s: %d wrong sums\n", rank, host, wrong);
  MPI_Finalize();
  return wrong != 0;
}
