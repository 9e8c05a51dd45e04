# What is installed, as components: core, static, onnx, models, mpi, tools and plugin-NAME.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/Notices.cmake)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tg)
set(TG_COMPONENTS)

# tg_install_targets(COMPONENT TARGET...): with a file of their own in the CMake package, which thus
# works with any choice of components.
macro(tg_install_targets component)
  install(TARGETS ${ARGN} EXPORT tg-${component} COMPONENT ${component}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT tg-${component} NAMESPACE tg:: FILE tg-${component}-targets.cmake
          DESTINATION ${package_folder} COMPONENT ${component})
  list(APPEND TG_COMPONENTS ${component})
endmacro()

# tg_install_pc(COMPONENT NAME DESCRIPTION LIBS): a pkg-config file, whose paths start from its own
# place.
function(tg_install_pc component name description libs)
  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tg.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT ${component})
endfunction()

# ---- The core, with the vendor kit and the manual ----

set_target_properties(tg_plugin_api PROPERTIES EXPORT_NAME plugin_api)
set_target_properties(tg_plugin_sdk PROPERTIES EXPORT_NAME plugin_sdk)
tg_install_targets(core tg_core tg_plugin_api tg_plugin_sdk)
install(DIRECTORY core/include/ plugin_api/include/ plugin_api/sdk/include/ TYPE INCLUDE COMPONENT core)
install(DIRECTORY plugin_api/template plugin_api/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/tg
        COMPONENT core)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tg-core COMPONENT core
        FILES_MATCHING PATTERN *.md PATTERN *.svg PATTERN *.cpp)
write_basic_package_version_file(tg-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES tools/cmake/tg-config.cmake ${PROJECT_BINARY_DIR}/tg-config-version.cmake
              plugin_api/sdk/tg-add-plugin.cmake plugin_api/sdk/exports.map
        DESTINATION ${package_folder} COMPONENT core)
tg_install_pc(core tg "Tensors, autograd and a compiler, for C++20" "-L\${libdir} -ltg")
tg_install_pc(core tg-plugin-api "The C99 headers for a plugin of tg" "")
tg_install_pc(core tg-plugin-sdk "Help for a plugin of tg in C++20"
              "-L\${libdir} -ltg_plugin_sdk -ldl -Wl,--build-id,--exclude-libs,libtg_plugin_sdk.a")

if(TARGET tg_core_static)
  tg_install_targets(static tg_core_static)
endif()
if(TARGET tg_cpu_static)
  install(TARGETS tg_cpu_static EXPORT tg-static COMPONENT static)
endif()

# ---- The optional libraries ----

set(purpose_onnx "ONNX models for tg")
set(purpose_models "Pretrained models for tg")
set(purpose_mpi "Training over MPI for tg")
foreach(name onnx models mpi)
  if(TARGET tg_${name})
    tg_install_targets(${name} tg_${name})
    install(DIRECTORY core/${name}/include/ TYPE INCLUDE COMPONENT ${name})
    tg_install_pc(${name} tg-${name} ${purpose_${name}} "-L\${libdir} -ltg_${name} -ltg")
  endif()
endforeach()

# ---- Plugins ----

# The folder plugins/NAME builds tg_NAME. The core looks for plugins in tg/ beside itself.
set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/tg)
if(WIN32)
  set(plugin_folder ${CMAKE_INSTALL_BINDIR}/tg)
endif()
add_custom_target(tg_plugins)
get_directory_property(folders DIRECTORY plugins SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  if(TARGET tg_${name})
    add_dependencies(tg_plugins tg_${name})
    string(REPLACE _ - component plugin-${name})
    install(TARGETS tg_${name} LIBRARY DESTINATION ${plugin_folder} COMPONENT ${component})
    list(APPEND TG_COMPONENTS ${component})
  endif()
endforeach()

# ---- Tools ----

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(TG_TOOLS)
foreach(name bench conformance devices mnist model run)
  if(TARGET tg-${name})
    set_target_properties(tg-${name} PROPERTIES INSTALL_RPATH ${TG_ORIGIN}/${bin_to_lib} EXPORT_NAME ${name})
    list(APPEND TG_TOOLS tg-${name})
  endif()
endforeach()
if(TG_TOOLS)
  tg_install_targets(tools ${TG_TOOLS})
endif()

foreach(component IN LISTS TG_COMPONENTS)
  tg_install_notices(${component})
endforeach()
