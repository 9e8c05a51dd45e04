include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

foreach(name core plugin_api plugin_sdk)
  set_target_properties(tg_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS tg_core tg_plugin_api tg_plugin_sdk EXPORT tg
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY core/include/ plugin_api/include/ plugin_api/sdk/include/ TYPE INCLUDE)
if(TARGET tg_onnx)
  install(TARGETS tg_onnx EXPORT tg INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY core/onnx/include/ TYPE INCLUDE)
endif()
install(DIRECTORY plugin_api/template plugin_api/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/tg)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN *.md PATTERN examples EXCLUDE)

# The folder plugins/NAME builds tg_NAME. The core looks for plugins in tg/ beside itself.
add_custom_target(tg_plugins)
get_directory_property(folders DIRECTORY plugins SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  if(TARGET tg_${name})
    add_dependencies(tg_plugins tg_${name})
    install(TARGETS tg_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tg)
  endif()
endforeach()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(name bench conformance devices mnist run)
  if(TARGET tg-${name})
    set_target_properties(tg-${name} PROPERTIES INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${bin_to_lib} EXPORT_NAME ${name})
    if(name MATCHES "conformance|devices")
      install(TARGETS tg-${name} EXPORT tg)
    else()
      install(TARGETS tg-${name})
    endif()
  endif()
endforeach()

# The package needs no other: the public headers expose none of tg's dependencies.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tg)
install(EXPORT tg NAMESPACE tg:: FILE tg-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tg-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/tg-config.cmake ${PROJECT_BINARY_DIR}/tg-config-version.cmake
              plugin_api/sdk/tg-add-plugin.cmake plugin_api/sdk/exports.map
        DESTINATION ${package_folder})

# tg_install_pc(NAME DESCRIPTION LIBS): a pkg-config file, whose paths start from its own place.
function(tg_install_pc name description libs)
  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tg.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
tg_install_pc(tg "Tensors, autograd and a compiler, for C++20" "-L\${libdir} -ltg")
if(TARGET tg_onnx)
  tg_install_pc(tg-onnx "ONNX models for tg" "-L\${libdir} -ltg_onnx -ltg")
endif()
tg_install_pc(tg-plugin-api "The C99 headers for a plugin of tg" "")
tg_install_pc(tg-plugin-sdk "Help for a plugin of tg in C++20"
              "-L\${libdir} -ltg_plugin_sdk -ldl -Wl,--build-id,--exclude-libs,libtg_plugin_sdk.a")

if(TG_BUILD_TESTS)
  add_subdirectory(tools/cmake/tests)
endif()
