find_package(nlohmann_json REQUIRED GLOBAL)

ibemu_library(messages
  SOURCES
    codec.cpp
    envelope.cpp
    json.cpp
    messages.cpp
  USES ibemu::os nlohmann_json::nlohmann_json)
# This lets the linker leave out of libibemu.so the conversions that only the programs use.
target_compile_options(ibemu_messages PRIVATE -ffunction-sections -fdata-sections)
