find_package(Boost 1.74 CONFIG REQUIRED)

add_library(tg_loader STATIC dev_string.cpp library.cpp plugin.cpp registry.cpp)
target_include_directories(tg_loader PUBLIC include)
target_link_libraries(tg_loader PUBLIC tg::plugin_api PRIVATE tg::plugin_sdk Boost::headers fmt::fmt
                      ${CMAKE_DL_LIBS})

tg_add_test(loader tests tg_loader)

if(TG_BUILD_TESTS)
  # Libraries that fail as plugins do in the field. No run path leads to the one that is needed.
  set(folder ${PROJECT_BINARY_DIR}/lib/bad_plugins)
  add_library(bad_absent SHARED tests/bad/plugin.c)
  set_target_properties(bad_absent PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder}/elsewhere)
  foreach(fault no_entry refuses wrong_major missing_slot missing_dependency)
    add_library(bad_${fault} MODULE tests/bad/plugin.c)
    string(TOUPPER ${fault} macro)
    target_compile_definitions(bad_${fault} PRIVATE ${macro})
    target_link_libraries(bad_${fault} PRIVATE tg::plugin_api)
    set_target_properties(bad_${fault} PROPERTIES PREFIX "" OUTPUT_NAME tg_${fault}
                          LIBRARY_OUTPUT_DIRECTORY ${folder} SKIP_BUILD_RPATH ON)
    add_dependencies(test_loader bad_${fault})
  endforeach()
  target_link_libraries(bad_absent PRIVATE tg::plugin_api)
  target_link_libraries(bad_missing_dependency PRIVATE bad_absent)
endif()
