find_package(nlohmann_json REQUIRED)

add_subdirectory(messages)

ibemu_library(control
  SOURCES
    adapter_client.cpp
    control.cpp
    environment.cpp
    fabric_directory.cpp
    pass.cpp
    rank.cpp
  USES ibemu::ipc ibemu::messages nlohmann_json::nlohmann_json)
