# Installs tg, moves the result, and builds an application and two plugins against it.
cmake_minimum_required(VERSION 3.25)

set(work ${BUILD}/moved-install)
set(prefix "${work}/moved here")
set(plugins "${prefix}/${LIBDIR}/tg")

# expect(SUCCESS|FAILURE TEXT COMMAND...): the command ends so, and prints the text.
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
endfunction()

foreach(name DEV TG_DEV TG_PLUGIN_PATH DESTDIR)
  unset(ENV{${name}})
endforeach()
set(ENV{TG_CACHE_DIR} ${work}/cache)

file(REMOVE_RECURSE ${work})
expect(SUCCESS "" ${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/first)
file(RENAME ${work}/first "${prefix}")
expect(SUCCESS "" ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${work}/consumer
       -G ${GENERATOR} "-DCMAKE_PREFIX_PATH=${prefix}" -DCMAKE_CXX_COMPILER=${CXX}
       "-DCMAKE_CXX_FLAGS=${FLAGS}")
expect(SUCCESS "" ${CMAKE_COMMAND} --build ${work}/consumer)

set(application ${work}/consumer/application)
expect(SUCCESS "22 on REF" ${application} REF)
expect(SUCCESS "22 on CPU" ${application} CPU)
expect(SUCCESS "from ${plugins}/tg_cpu" ${CMAKE_COMMAND} -E env DEBUG=1 ${application} CPU)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${application} RESOLVED_DEPENDENCIES_VAR libraries)
list(TRANSFORM libraries REPLACE ".*/" "")
if(NOT libraries MATCHES "libtg" OR libraries MATCHES "LLVM")
  message(FATAL_ERROR "an application should need libtg and no LLVM, but needs ${libraries}")
endif()

set(with_vendors ${CMAKE_COMMAND} -E env TG_PLUGIN_PATH=${work}/consumer)
expect(FAILURE "tg_in_c.so: it refused ABI 1" ${with_vendors} ${application} IN_C)
expect(FAILURE "IN_CPP has no chip here" ${with_vendors} ${application} IN_CPP)

# With only the interpreter left there is no default, and the error says where tg looked.
file(GLOB others "${plugins}/*")
list(FILTER others EXCLUDE REGEX "/tg_ref[^/]*$")
file(REMOVE ${others})
expect(FAILURE "looked in ${plugins}" ${application})
expect(FAILURE "used only with DEV=REF" ${application})
expect(FAILURE "looked in ${plugins}" ${application} CPU)

file(REMOVE_RECURSE ${work})
