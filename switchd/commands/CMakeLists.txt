target_sources(ibemu_switchd PRIVATE
  attachment.cpp
  dispatch.cpp
  faults.cpp
  lifetime.cpp
  merge.cpp
  node_files.cpp
  observation.cpp
  status.cpp)
