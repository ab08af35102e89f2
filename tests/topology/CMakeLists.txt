ibemu_test(topology SOURCES generate_test.cpp parse_test.cpp sites_test.cpp USES ibemu::topology_files)
