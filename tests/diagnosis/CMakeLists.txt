ibemu_test(diagnosis
  SOURCES catalogue_test.cpp cause_test.cpp correlator_test.cpp failure_log_test.cpp seeds_test.cpp
          simulation.cpp
  USES ibemu::correlation)
