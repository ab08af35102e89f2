# It does not link to libibverbs: it finds the one that the program has loaded.
ibemu_library(abi SOURCES libibverbs.cpp library.cpp USES ${CMAKE_DL_LIBS})
