add_subdirectory(correlation)

target_sources(ibemu_switchd PRIVATE
  evidence.cpp
  failure_monitor.cpp
  failure_record.cpp
  history.cpp
  live_views.cpp
  watchers.cpp)
target_link_libraries(ibemu_switchd PUBLIC ibemu::correlation)
