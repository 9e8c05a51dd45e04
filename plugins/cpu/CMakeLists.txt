add_library(cpu_launcher OBJECT caches.cpp elf_image.cpp host.cpp native_code.cpp plugin.cpp
            thread_pool.cpp)
target_compile_definitions(cpu_launcher PRIVATE TG_VERSION="${PROJECT_VERSION}")
find_package(Threads REQUIRED)
target_link_libraries(cpu_launcher PUBLIC tg::plugin_sdk Threads::Threads)

if(NOT TG_WITH_LLVM)
  tg_add_plugin(cpu load_only.cpp)
  target_link_libraries(tg_cpu PRIVATE cpu_launcher)
  return()
endif()

tg_add_plugin(cpu chip.cpp compiler.cpp)
target_link_libraries(tg_cpu PRIVATE cpu_launcher)
tg_link_llvm(tg_cpu x86codegen aarch64codegen)

# The one to ship with saved programs lies where the core does not look.
include(GNUInstallDirs)
tg_add_plugin(cpu_load_only load_only.cpp)
target_link_libraries(tg_cpu_load_only PRIVATE cpu_launcher)
set_target_properties(tg_cpu_load_only PROPERTIES OUTPUT_NAME tg_cpu
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tg/load-only)
add_dependencies(tg_cpu tg_cpu_load_only)
install(TARGETS tg_cpu_load_only LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tg/load-only
        COMPONENT plugin-cpu)
