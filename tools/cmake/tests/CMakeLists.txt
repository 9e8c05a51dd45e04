# tg_add_script_test(NAME SCRIPT DEFINITION...)
function(tg_add_script_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
           -DBUILD=${PROJECT_BINARY_DIR} -DCXX=${CMAKE_CXX_COMPILER}
           -DVERSION=${PROJECT_VERSION} ${ARGN}
           -P ${CMAKE_CURRENT_LIST_DIR}/${script}.cmake)
endfunction()

tg_add_script_test(moved_install moved_install -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DCONFIGURATION=${CMAKE_BUILD_TYPE}
                   -DGENERATOR=${CMAKE_GENERATOR} -DCC=${CMAKE_C_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS})
foreach(name debs archive fetch_content)
  tg_add_script_test(package_${name} ${name})
endforeach()
set_tests_properties(package_archive package_fetch_content PROPERTIES LABELS slow)
if(NOT EXISTS /var/lib/dpkg/status OR TG_MISSING_NOTICES)
  message(NOTICE "The packages are not tested: that needs dpkg, and the licences in /usr/share/doc")
  set_tests_properties(package_debs package_archive PROPERTIES DISABLED ON)
endif()

list(TRANSFORM TG_TOOLS REPLACE .+ $<TARGET_FILE:\\0> OUTPUT_VARIABLE tools)
add_test(NAME tools COMMAND ${CMAKE_CURRENT_LIST_DIR}/tools.sh ${PROJECT_VERSION} ${tools})
set_tests_properties(tools PROPERTIES ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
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
