# Two programs, since the readers of the core are reached through its internals, and those of the
# optional libraries through the shared library. Other builds only describe them to clang-tidy.
if(NOT TARGET tg::models)
  if(TG_FUZZ)
    message(FATAL_ERROR "The fuzz targets need tg::models")
  endif()
  return()
endif()

find_package(ZLIB REQUIRED)
add_library(tg_fuzz_driver OBJECT EXCLUDE_FROM_ALL driver.cpp)
target_include_directories(tg_fuzz_driver PRIVATE ../../core/include ../cmake/catch)
add_executable(fuzz_core EXCLUDE_FROM_ALL arrays.cpp dev.cpp programs.cpp)
target_link_libraries(fuzz_core PRIVATE tg_internal ZLIB::ZLIB)
add_executable(fuzz_models EXCLUDE_FROM_ALL onnx.cpp tokenizer.cpp wav.cpp)
target_link_libraries(fuzz_models PRIVATE tg::models tg::onnx tg_onnx_messages)
if(NOT TG_FUZZ)
  return()
endif()

foreach(name fuzz_core fuzz_models)
  target_link_libraries(${name} PRIVATE tg_fuzz_driver)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  # The plugin is looked for beside the code of the core.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
foreach(name tg_fuzz_driver fuzz_core fuzz_models)
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
endforeach()
# With clang, the program has the sanitizers' runtime.
target_link_options(tg_ref PRIVATE LINKER:-z,undefs)
add_custom_target(tg_fuzzers DEPENDS fuzz_core fuzz_models tg_ref)
