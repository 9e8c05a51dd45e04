# The core and the CPU plugin once more, as archives of the same objects.

# tg_add_archive(NAME FILE TARGET...): tg::NAME holds the objects of the targets, and needs what they
# link from outside the project.
function(tg_add_archive name file)
  add_library(tg_${name} STATIC)
  add_library(tg::${name} ALIAS tg_${name})
  set_target_properties(tg_${name} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${name}
                        LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  foreach(target IN LISTS ARGN)
    target_sources(tg_${name} PRIVATE $<TARGET_OBJECTS:${target}>)
    add_dependencies(tg_${name} ${target})
    get_target_property(libraries ${target} LINK_LIBRARIES)
    # The rest are tg's own, headers alone, or CMake's marks of where a library was named.
    list(FILTER libraries EXCLUDE REGEX "^(tg[_:]|cpu_|Boost::|nlohmann|::@)")
    target_link_libraries(tg_${name} PRIVATE ${libraries} tg::plugin_sdk)
  endforeach()
endfunction()

if(WIN32)
  return() # There the objects are compiled to be exported.
endif()

# An imported target is known only in the folder that finds it.
foreach(package JPEG PNG Threads ZLIB)
  find_package(${package} QUIET)
endforeach()

tg_add_archive(core_static tg_static tg_internal tg_loader)
target_include_directories(tg_core_static PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
target_compile_definitions(tg_core_static INTERFACE TG_STATIC)
target_compile_features(tg_core_static PUBLIC cxx_std_20)

if(TARGET tg_cpu AND TARGET tg_plugin_llvm)
  tg_add_archive(cpu_static tg_cpu_static tg_cpu cpu_launcher tg_plugin_llvm)
  target_link_libraries(tg_cpu_static PUBLIC tg::plugin_api)
  # The disk cache tells one build of a plugin from another by this.
  target_link_options(tg_cpu_static INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--build-id>)
endif()
