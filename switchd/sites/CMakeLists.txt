target_sources(ibemu_switchd PRIVATE
  announcements.cpp
  fabric_key.cpp
  queries.cpp
  site.cpp
  trunk_end.cpp
  trunk_settings.cpp)
