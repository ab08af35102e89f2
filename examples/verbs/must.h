// How the examples deal with an error: they say what failed, and exit.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/// For calls that leave their error in errno, such as the verbs that return a pointer.
static inline void must(bool worked, const char* what) {
  if (worked) return;
  perror(what);
  exit(EXIT_FAILURE);
}

/// For the verbs that return their error number.
static inline void must_be_zero(int error, const char* what) {
  errno = error;
  must(error == 0, what);
}
