# This library does no I/O and reads no clock, so that tests/diagnosis can run it from seeds.
ibemu_library(correlation
  SOURCES cm_errors.cpp correlator.cpp drop_log.cpp explainer.cpp failure_log.cpp silence.cpp
  USES ibemu::topology)
