# expect(SUCCESS|FAILURE TEXT COMMAND...): the command ends so, and prints the text. All that it
# printed is left in `printed`.
function(expect outcome text)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE code OUTPUT_VARIABLE output ERROR_VARIABLE output)
  set(wanted_code 0)
  if(outcome STREQUAL FAILURE)
    set(wanted_code 1)
  endif()
  string(FIND "${output}" "${text}" position)
  if(NOT code STREQUAL wanted_code OR position LESS 0)
    message(FATAL_ERROR "${ARGN}\nshould give ${wanted_code} and \"${text}\", not ${code}:\n${output}")
  endif()
  set(printed "${output}" PARENT_SCOPE)
endfunction()

foreach(name DEV TG_DEV TG_PLUGIN_PATH TG_CC DESTDIR)
  unset(ENV{${name}})
endforeach()
