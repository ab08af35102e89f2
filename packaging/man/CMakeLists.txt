set(pages ibemu-switchd.8 ibemu-faults.5 ibemu-topology.5)

# The command writes the reference in its own page, so that it cannot differ from the options.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "CMAKE_CROSSCOMPILING_EMULATOR is not set, so there will be no ibemu(1)")
else()
  add_custom_command(OUTPUT ibemu.1
    COMMAND ibemu __manual > commands.roff
    COMMAND sed -e "/^@COMMANDS@/{r commands.roff" -e "d}" "${CMAKE_CURRENT_SOURCE_DIR}/ibemu.1.in"
            > ibemu.1
    DEPENDS ibemu ibemu.1.in
    BYPRODUCTS commands.roff
    VERBATIM)
  add_custom_target(manual ALL DEPENDS ibemu.1)
  list(APPEND pages "${CMAKE_CURRENT_BINARY_DIR}/ibemu.1")
endif()

foreach(page IN LISTS pages)
  string(REGEX MATCH ".$" section "${page}")
  install(FILES "${page}" DESTINATION share/man/man${section})
endforeach()
