find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(tg-devices main.cpp probe.cpp report.cpp)
target_link_libraries(tg-devices PRIVATE tg::core tg_loader tg::plugin_sdk CLI11::CLI11 fmt::fmt
                                         nlohmann_json::nlohmann_json)
tg_use_utf8(tg-devices)
# It only waits for its children, and optimising its two libraries takes long.
tg_optimise(0 tg-devices)

if(TG_BUILD_TESTS)
  tg_add_plugin(unwell NO_SDK tests/unwell.c)
  set_target_properties(tg_unwell PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(tg_unwell PRIVATE m ${CMAKE_DL_LIBS})
  tg_add_test(devices tests tg::plugin_sdk nlohmann_json::nlohmann_json)
  target_compile_definitions(test_devices PRIVATE TG_DEVICES="$<TARGET_FILE:tg-devices>"
                                                  TG_UNWELL="$<TARGET_FILE:tg_unwell>")
  add_dependencies(test_devices tg-devices tg_unwell tg_cpu tg_ref)
endif()
