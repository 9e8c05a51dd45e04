include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

foreach(name core plugin_api plugin_sdk)
  set_target_properties(tg_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS tg_core tg_plugin_api tg_plugin_sdk EXPORT tg
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY core/include/ plugin_api/include/ plugin_api/sdk/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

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
foreach(program tg-bench tg-mnist)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
    install(TARGETS ${program})
  endif()
endforeach()

# The package needs no other: the public headers expose none of tg's dependencies.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tg)
install(EXPORT tg NAMESPACE tg:: FILE tg-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tg-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/tg-config.cmake ${PROJECT_BINARY_DIR}/tg-config-version.cmake
        DESTINATION ${package_folder})

if(TG_BUILD_TESTS)
  add_subdirectory(tools/cmake/tests)
endif()
