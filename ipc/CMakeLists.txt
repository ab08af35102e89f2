ibemu_library(ipc
  SOURCES
    attachment/journal.cpp
    bypass/broker.cpp
    bypass/reader.cpp
    bypass/writer.cpp
    devices/device_file.cpp
    rings/wakeup.cpp
  USES ibemu::os)

add_subdirectory(control)
