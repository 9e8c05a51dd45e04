# Makes a program of the C++ blocks of PAGE, in which each block sees the names of those before it.
# With PROGRAM it runs that instead, and checks that it prints the page's `text` blocks, in order.
cmake_minimum_required(VERSION 3.25)
file(READ ${PAGE} page)

# blocks(RESULT LANGUAGE OPENING): all the blocks in that language, each after OPENING.
function(blocks result language opening)
  set(rest "${page}")
  set(joined "")
  while(rest MATCHES "\n```${language}\n([^`]*)```(.*)")
    string(APPEND joined "${opening}${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  set(${result} "${joined}" PARENT_SCOPE)
endfunction()

if(PROGRAM)
  blocks(expected text "")
  set(folder ${PROGRAM}.files)
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${folder})
  execute_process(COMMAND ${PROGRAM} WORKING_DIRECTORY ${folder} OUTPUT_VARIABLE printed
                  COMMAND_ERROR_IS_FATAL ANY)
  if(NOT printed STREQUAL expected)
    message(FATAL_ERROR "${PAGE} says\n${expected}\nbut its code prints\n${printed}")
  endif()
  return()
endif()

blocks(code cpp "{ // block\n")
string(REGEX MATCHALL "{ // block" openings "${code}")
if(NOT openings)
  message(FATAL_ERROR "${PAGE} has no C++ block")
endif()
list(LENGTH openings depth)
string(REPEAT "}" ${depth} closings)
string(REGEX MATCHALL "#include <[^>]*>" includes "${code}")
list(JOIN includes "\n" includes)
string(REGEX REPLACE "#include <[^>]*>" "" code "${code}")
file(WRITE ${OUTPUT}
     "#include <iostream>\n#include <tg/tg.hpp>\n${includes}\nint main() {\n${code}${closings}\n}\n")
