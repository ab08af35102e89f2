target_sources(ibemu_wire PRIVATE catalogue.cpp cause.cpp render.cpp tree.cpp verbs_names.cpp)
