ibemu_library(link
  SOURCES adaptive_wait.cpp capture_file.cpp core_sharing.cpp journal.cpp poll_policy.cpp
          shared_memory.cpp wakeup.cpp
  USES ibemu::wire)

find_package(nlohmann_json REQUIRED)

ibemu_library(control
  SOURCES adapter_client.cpp control.cpp device_file.cpp directory.cpp environment.cpp
          fabric_directory.cpp network.cpp pass.cpp rank.cpp unix_socket.cpp
  USES ibemu::link nlohmann_json::nlohmann_json)

ibemu_library(input_files SOURCES input_files.cpp USES ibemu::fault_text)

add_subdirectory(trunk)
