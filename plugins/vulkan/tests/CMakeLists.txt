find_library(VULKAN_LOADER vulkan)
# It is not in lib/, where other programs would find it.
add_library(faulty_vulkan_loader SHARED loader/loader.cpp)
set_target_properties(faulty_vulkan_loader PROPERTIES OUTPUT_NAME vulkan SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(faulty_vulkan_loader SYSTEM PRIVATE ${vulkan_headers})
target_compile_definitions(faulty_vulkan_loader PRIVATE TG_INSTALLED_LOADER="${VULKAN_LOADER}")
target_link_libraries(faulty_vulkan_loader PRIVATE ${CMAKE_DL_LIBS})

tg_add_test(vulkan . tg_internal faulty_vulkan_loader)
target_compile_definitions(test_vulkan PRIVATE TG_HAS_MATRICES=$<BOOL:${has_matrices}>)
add_dependencies(test_vulkan tg_vulkan)
set_tests_properties(vulkan PROPERTIES LABELS driver)

if(has_matrices)
  add_test(NAME vulkan_matrices COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/matrices.sh
           $<TARGET_FILE:tg-conformance> ${glslang_folder}/../bin)
endif()
