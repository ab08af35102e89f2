# CPack runs this on the files that it has staged, before it packs them.

set(staged "${CPACK_TEMPORARY_DIRECTORY}")

if(CPACK_GENERATOR STREQUAL DEB)
  # Debian's policy wants manual pages compressed, and a copyright file in each package.
  file(GLOB pages "${staged}/ibemu/usr/share/man/*/*")
  execute_process(COMMAND gzip --best --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)
  set(documents "${staged}/ibemu/usr/share/doc/ibemu")
  file(REMOVE "${documents}/LICENSE")
  file(CREATE_LINK copyright "${documents}/LICENSE" SYMBOLIC)
  execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/notices"
                  OUTPUT_FILE "${documents}/copyright" COMMAND_ERROR_IS_FATAL ANY)
  if(EXISTS "${staged}/dpdk")
    configure_file("${documents}/copyright" "${staged}/dpdk/usr/share/doc/ibemu-dpdk/copyright"
                   COPYONLY)
  endif()
else()
  execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/bundle" "${staged}/lib/ibemu"
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
