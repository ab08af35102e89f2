target_sources(ibemu_switchd PRIVATE
  cm_errors.cpp
  drop_log.cpp
  evidence.cpp
  explainer.cpp
  failure.cpp
  failure_correlator.cpp
  history.cpp
  watchers.cpp)
