# For the tests of an application outside the checkout. They work in `work`.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE work OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
set(ENV{TG_CACHE_DIR} ${work}/cache)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/trainer/ ${SOURCE}/docs/examples/mnist.cpp DESTINATION ${work}/source)

# expect_training(NAME PLUGIN CMAKE_ARGUMENT...): NAME/trainer builds, and learns on the CPU plugin
# whose origin begins with PLUGIN.
function(expect_training name plugin)
  expect(SUCCESS "" ${CMAKE_COMMAND} -S ${work}/source -B ${work}/${name} -G Ninja
         -DCMAKE_CXX_COMPILER=${CXX} ${ARGN})
  expect(SUCCESS "" ${CMAKE_COMMAND} --build ${work}/${name} --target trainer)
  expect(SUCCESS "from ${plugin}" ${CMAKE_COMMAND} -E env DEV=CPU DEBUG=1 ${work}/${name}/trainer
         --steps 40 --batch 32 --test-samples 500)
  # Guessing gets a tenth right.
  if(NOT printed MATCHES "test accuracy ([0-9.]+)%" OR CMAKE_MATCH_1 LESS 50)
    message(FATAL_ERROR "${name} did not learn:\n${printed}")
  endif()
endfunction()
