include(../../tests/stand_in/host_build.cmake)
find_library(BOOST_CONTEXT_LIBRARY boost_context)
if(NOT (TARGET tg_host_build AND BOOST_CONTEXT_LIBRARY))
  message(NOTICE "The Metal plugin is not tested: clang++-22 or libboost-context1.81-dev is missing")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
tg_add_stand_in(metal ${sources})
set_target_properties(metal_stand_in PROPERTIES OUTPUT_NAME Metal)
target_compile_definitions(metal_stand_in PRIVATE
                           TG_SHIM_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/include")
target_link_libraries(metal_stand_in PRIVATE tg_host_build ${BOOST_CONTEXT_LIBRARY})

tg_add_test(metal . tg_conformance_kit metal_stand_in)
add_dependencies(test_metal tg_metal tg_cpu)

set(stand_in_environment LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/driver DEV=METAL)
tg_stand_in_test(metal driver)
tg_add_operators_test(metal driver)
tg_stand_in_test(conformance_metal driver tg-conformance METAL --quick)
tg_stand_in_test(conformance_metal_whole "driver;slow" tg-conformance METAL --timeout 600)
tg_stand_in_test(metal_mnist "driver;slow" tg-mnist --steps 2 --batch 8 --test-samples 8)
# These break rules on purpose, and check what the stand-in makes of that.
add_test(NAME metal_misuse COMMAND test_metal [misuse])
set_tests_properties(metal_misuse PROPERTIES LABELS driver ENVIRONMENT "${stand_in_environment}")
tg_add_missing_driver_test(metal "needs macOS 14" libMetal.so)
