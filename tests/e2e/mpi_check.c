// All-reduce, all-to-all and one-sided operations from 1 B to 4 MiB, with every byte checked.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kLargest = 4 << 20 };

static int rank;
static int ranks;

static unsigned char pattern(int from, int to, int index) {
  return (unsigned char)(from * 31 + to * 7 + index + index / 251);
}

static void check(int right, const char* operation, int size) {
  if (right) return;
  fprintf(stderr, "rank %d: wrong result of %s at %d bytes\n", rank, operation, size);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fill(unsigned char* buffer, int size, int from, int to) {
  for (int i = 0; i < size; ++i) buffer[i] = pattern(from, to, i);
}

static int holds(const unsigned char* buffer, int size, int from, int to) {
  for (int i = 0; i < size; ++i) {
    if (buffer[i] != pattern(from, to, i)) return 0;
  }
  return 1;
}

static void all_reduce(unsigned char* out, unsigned char* in, int size) {
  fill(out, size, rank, 0);
  MPI_Allreduce(out, in, size, MPI_BYTE, MPI_BXOR, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) {
    for (int from = 0; from < ranks; ++from) in[i] ^= pattern(from, 0, i);
    check(in[i] == 0, "all-reduce", size);
  }
}

static void all_to_all(unsigned char* out, unsigned char* in, int size) {
  for (int to = 0; to < ranks; ++to) fill(out + (size_t)to * size, size, rank, to);
  MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
  for (int from = 0; from < ranks; ++from) {
    check(holds(in + (size_t)from * size, size, from, rank), "all-to-all", size);
  }
}

static void put_and_get(MPI_Win window, const unsigned char* exposed, unsigned char* out,
                        unsigned char* in, int size) {
  const int next = (rank + 1) % ranks;
  fill(out, size, rank, size);
  MPI_Win_fence(0, window);
  MPI_Put(out, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  check(holds(exposed, size, (rank + ranks - 1) % ranks, size), "put", size);
  MPI_Get(in, size, MPI_BYTE, (next + 1) % ranks, 0, size, MPI_BYTE, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  check(holds(in, size, next, size), "get", size);
}

static void count_atomically(void) {
  static long counter;
  const long share = rank + 1;
  long before = 0;
  MPI_Win window;
  MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Fetch_and_op(&share, &before, MPI_LONG, 0, 0, MPI_SUM, window);
  MPI_Win_unlock(0, window);
  MPI_Win_free(&window);
  check(rank != 0 || counter == ranks * (ranks + 1) / 2, "fetch-and-add", sizeof counter);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  unsigned char* out = calloc(ranks, kLargest);
  unsigned char* in = calloc(ranks, kLargest);
  unsigned char* exposed = calloc(1, kLargest);
  MPI_Win window;
  MPI_Win_create(exposed, kLargest, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);

  for (int size = 1; size <= kLargest; size *= 4) {
    all_reduce(out, in, size);
    all_to_all(out, in, size);
    put_and_get(window, exposed, out, in, size);
  }
  MPI_Win_free(&window);
  count_atomically();

  printf("rank %d on %s is right\n", rank, getenv("IBEMU_NODE"));
  free(exposed);
  free(in);
  free(out);
  MPI_Finalize();
  return 0;
}
