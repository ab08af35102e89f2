target_sources(ibemu_switchd PRIVATE
  counter_files.cpp
  device_files.cpp
  rdma_cm/abi.cpp
  rdma_cm/channel.cpp
  rdma_cm/commands.cpp
  sysfs.cpp
  umad_file.cpp)
