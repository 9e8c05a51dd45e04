# tg_add_script_test(NAME SCRIPT DEFINITION...)
function(tg_add_script_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
           -DBUILD=${PROJECT_BINARY_DIR} -DCXX=${CMAKE_CXX_COMPILER} ${ARGN}
           -P ${CMAKE_CURRENT_LIST_DIR}/${script}.cmake)
endfunction()

tg_add_script_test(moved_install moved_install -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DCONFIGURATION=${CMAKE_BUILD_TYPE}
                   -DGENERATOR=${CMAKE_GENERATOR} -DCC=${CMAKE_C_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS})
tg_add_script_test(layers layers -DLIBRARIES=${PROJECT_BINARY_DIR}/lib -DNM=${CMAKE_NM})
tg_add_script_test(configures_without_llvm without_llvm -DFULL=OFF)
tg_add_script_test(builds_without_llvm without_llvm -DFULL=ON)
set_tests_properties(builds_without_llvm PROPERTIES LABELS slow)
foreach(seed 0 1 2)
  tg_add_script_test(accuracy_${seed} accuracy -DPROGRAM=$<TARGET_FILE:tg-mnist> -DSEED=${seed})
  set_tests_properties(accuracy_${seed} PROPERTIES LABELS slow RUN_SERIAL ON
                       ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endforeach()
if(TG_PLUGIN_OPENCL)
  tg_add_script_test(accuracy_opencl accuracy -DPROGRAM=$<TARGET_FILE:tg-mnist> -DSEED=0)
  set_tests_properties(accuracy_opencl PROPERTIES LABELS "driver;slow" RUN_SERIAL ON
                       ENVIRONMENT "DEV=CL;TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endif()
add_test(NAME hardware_report COMMAND ${CMAKE_CURRENT_LIST_DIR}/hardware.sh $<TARGET_FILE:tg-devices>)
add_test(NAME setup COMMAND ${CMAKE_CURRENT_LIST_DIR}/setup.sh)
