# For the tests of a plugin over a stand-in for its driver.

# tg_add_stand_in(NAME SOURCE...): the library NAME_stand_in. It is built in driver/, not in lib/,
# where other programs would find it.
function(tg_add_stand_in name)
  add_library(${name}_stand_in SHARED ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ledger.cpp)
  target_include_directories(${name}_stand_in PUBLIC ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set_target_properties(${name}_stand_in PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
endfunction()

# tg_stand_in_test(NAME LABELS [COMMAND...]): adds a test, or with no command takes one that exists.
# It runs in the caller's stand_in_environment, and fails if the stand-in reports a misuse.
function(tg_stand_in_test name labels)
  if(ARGN)
    add_test(NAME ${name} COMMAND ${ARGN})
  endif()
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" FAIL_REGULAR_EXPRESSION "rule is broken"
    ENVIRONMENT "${stand_in_environment};TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endfunction()

# tg_add_operators_test(NAME LABELS): the manual's custom operators give their values on that plugin.
function(tg_add_operators_test name labels)
  list(APPEND stand_in_environment TG_DEV=${name})
  tg_stand_in_test(operators_${name} "${labels}" page_operators)
endfunction()

# tg_add_missing_driver_test(NAME REASON FILE...): with empty files in the place of the driver's,
# tg-devices gives the reason, and another device is the default.
function(tg_add_missing_driver_test name reason)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/missing)
  foreach(file IN LISTS ARGN)
    file(WRITE ${folder}/${file} "")
  endforeach()
  add_test(NAME ${name}_missing COMMAND ${CMAKE_COMMAND} -DDEVICES=$<TARGET_FILE:tg-devices>
           -DNAME=${name} -DREASON=${reason} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/missing.cmake)
  set_tests_properties(${name}_missing PROPERTIES LABELS driver ENVIRONMENT LD_LIBRARY_PATH=${folder})
endfunction()
