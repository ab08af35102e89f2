target_sources(ibemu_switchd PRIVATE
  pending_reports.cpp
  timeline.cpp)
