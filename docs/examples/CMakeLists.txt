add_executable(tg-mnist mnist.cpp)
target_link_libraries(tg-mnist PRIVATE tg::core)

# tg_test_page(NAME PAGE): compiles and runs the page's snippets.
function(tg_test_page name page)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/snippets.cmake)
  set(page ${PROJECT_SOURCE_DIR}/${page})
  add_custom_command(OUTPUT ${name}.cpp DEPENDS ${page} ${script}
                     COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=${name}.cpp -P ${script})
  add_executable(page_${name} ${name}.cpp)
  target_link_libraries(page_${name} PRIVATE tg::core)
  set_target_properties(page_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(NOT MSVC)
    target_compile_options(page_${name} PRIVATE -O0 -Wno-unused)
  endif()
  add_test(NAME page_${name} COMMAND ${CMAKE_COMMAND} -DPAGE=${page}
           -DPROGRAM=$<TARGET_FILE:page_${name}> -P ${script})
  set_tests_properties(page_${name} PROPERTIES
                       ENVIRONMENT "DEV=CPU;TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endfunction()

if(TG_BUILD_TESTS)
  tg_test_page(readme README.md)
  foreach(name deployment files operators runtime tensors tutorial)
    tg_test_page(${name} docs/${name}.md)
  endforeach()
  if(TARGET tg::onnx)
    tg_test_page(onnx docs/onnx.md)
    target_link_libraries(page_onnx PRIVATE tg::onnx)
  endif()
endif()
