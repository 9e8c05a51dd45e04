# Today's tg against what each release froze; see docs/compatibility.md.
set(releases 1.0)

set(libraries)
set(headers ${PROJECT_SOURCE_DIR}/core/include)
foreach(name core onnx models mpi)
  if(TARGET tg_${name})
    list(APPEND libraries $<TARGET_FILE:tg_${name}>)
  endif()
  if(NOT name STREQUAL core)
    list(APPEND headers ${PROJECT_SOURCE_DIR}/core/${name}/include)
  endif()
endforeach()
set(environment DEV=CPU TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

foreach(release IN LISTS releases)
  set(frozen ${CMAKE_CURRENT_SOURCE_DIR}/${release})
  string(REPLACE . _ version ${release})

  # As a binary of that release: its own headers, and today's library. Then its source, rebuilt.
  tg_add_probe(old_application_${version} ${frozen}/application.cpp $<TARGET_LINKER_FILE:tg_core>)
  target_include_directories(old_application_${version} PRIVATE ${frozen}/include)
  set_target_properties(old_application_${version} PROPERTIES BUILD_RPATH ${TG_ORIGIN})
  add_dependencies(old_application_${version} tg_core)
  tg_add_probe(rebuilt_application_${version} ${frozen}/application.cpp tg::core)
  foreach(name old_application_${version} rebuilt_application_${version})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
  endforeach()

  add_library(old_plugin_${version} MODULE ${frozen}/plugin.c)
  target_include_directories(old_plugin_${version} PRIVATE ${frozen}/include)
  target_link_libraries(old_plugin_${version} PRIVATE m)
  tg_add_plugin(rebuilt_${version} ${frozen}/sdk_plugin.cpp)
  set_target_properties(old_plugin_${version} tg_rebuilt_${version} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME old_plugin_${version} COMMAND tg-conformance --quick $<TARGET_FILE:old_plugin_${version}>)
  add_test(NAME rebuilt_plugin_${version} COMMAND tg-conformance --quick
           $<TARGET_FILE:tg_rebuilt_${version}> abi kernels)
  set_tests_properties(old_plugin_${version} rebuilt_plugin_${version} PROPERTIES
                       ENVIRONMENT "${environment}")

  if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    set(guard python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/guard_abi.py --compiler ${CMAKE_CXX_COMPILER}
        --frozen ${frozen} --headers ${headers} --libraries ${libraries})
    add_test(NAME abi_${version} COMMAND ${guard})
  endif()
endforeach()

if(guard)
  add_test(NAME abi_guard COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guard_abi_test.sh ${CMAKE_CXX_COMPILER}
           ${frozen} $<TARGET_FILE:tg_core>)
endif()

if(TARGET tg::onnx)
  tg_add_test(stored_files . tg::onnx)
  list(JOIN releases [[","]] quoted)
  target_compile_definitions(test_stored_files PRIVATE TG_FROZEN="${CMAKE_CURRENT_SOURCE_DIR}"
                             TG_RELEASES="${quoted}")
  add_dependencies(test_stored_files tg_cpu tg_ref)
  add_test(NAME stored_files_load_only COMMAND test_stored_files [load-only])
  set_tests_properties(stored_files PROPERTIES ENVIRONMENT "${environment}")
  set_tests_properties(stored_files_load_only PROPERTIES ENVIRONMENT
                       "${environment};TG_PLUGIN_PATH=${PROJECT_BINARY_DIR}/lib/tg/load-only")
endif()
