# Fails if a file in a layer's folder includes what that layer may not use.
# Usage: cmake -DFOLDER=PATH -DUSES=LAYER,... [-DNO_IO=ON] -P CheckLayer.cmake
cmake_minimum_required(VERSION 3.25)

cmake_path(GET FOLDER FILENAME layer)
cmake_path(GET FOLDER PARENT_PATH root)
string(REPLACE "," "|" allowed "${layer},${USES}")
# Where files, sockets, threads, locks and clocks are declared. <chrono> also has durations, and
# <sys/auxv.h> only tells what the CPU can do.
set(io "boost/asio.*|condition_variable|ctime|fcntl.h|filesystem|fstream|future|iostream|mutex"
       "liburing.h|netdb.h|poll.h|pthread.h|shared_mutex|spdlog/.*|sys/.*|thread|time.h|unistd.h")
list(JOIN io "|" io)

file(GLOB_RECURSE files "${FOLDER}/*.cpp" "${FOLDER}/*.h")
foreach(file IN LISTS files)
  file(STRINGS "${file}" lines REGEX "^#include |_clock::now")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "^#include <([^/]+)/" angled "${line}")
    set(first_folder "${root}/${CMAKE_MATCH_1}")
    if(angled AND IS_DIRECTORY "${first_folder}" OR line MATCHES "^#include .*\\.\\./")
      message(SEND_ERROR "${file}\n ${line}\n ${layer}/ may use only itself and: ${USES}, "
                         "in quotes and by the path from the top")
    elseif(line MATCHES "^#include \"" AND NOT line MATCHES "^#include \"(${allowed})/")
      message(SEND_ERROR "${file}\n ${line}\n ${layer}/ may use only itself and: ${USES}")
    elseif(NO_IO AND line MATCHES "^#include <(${io})>|_clock::now"
           AND NOT line MATCHES "<sys/auxv.h>")
      message(SEND_ERROR "${file}\n ${line}\n ${layer}/ does no I/O, and takes time as an argument")
    endif()
  endforeach()
endforeach()
