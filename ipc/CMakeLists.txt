ibemu_library(ipc
  SOURCES
    attachment/journal.cpp
    devices/device_file.cpp
    rings/wakeup.cpp
  USES ibemu::os)

add_subdirectory(control)
