add_subdirectory(topology)
add_subdirectory(routing)
