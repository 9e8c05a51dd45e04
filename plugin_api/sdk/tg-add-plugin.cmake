# tg_add_plugin(NAME [NO_SDK] SOURCE...): the target tg_NAME, which builds lib/tg/tg_NAME.so, or
# bin/tg/tg_NAME.dll. It exports tg_plugin_entry alone, and has the project's version as TG_VERSION.
# With NO_SDK it gets only the C headers.
function(tg_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin NO_SDK "" "")
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(tg_${name} MODULE ${plugin_UNPARSED_ARGUMENTS})
  set_target_properties(tg_${name} PROPERTIES PREFIX "" LINK_DEPENDS ${exports}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tg)
  target_compile_definitions(tg_${name} PRIVATE TG_VERSION="${PROJECT_VERSION}")
  if(plugin_NO_SDK)
    target_link_libraries(tg_${name} PRIVATE tg::plugin_api)
  else()
    target_link_libraries(tg_${name} PRIVATE tg::plugin_sdk)
  endif()
  if(WIN32)
    # The hash in the file is what build_id() reads.
    set_target_properties(tg_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tg)
    target_link_options(tg_${name} PRIVATE $<IF:$<BOOL:${MSVC}>,/Brepro,LINKER:--build-id>)
  elseif(APPLE)
    set_target_properties(tg_${name} PROPERTIES SUFFIX .dylib)
    target_link_options(tg_${name} PRIVATE LINKER:-exported_symbol,_tg_plugin_entry,-dead_strip)
  else()
    # Unlike -Wl, -Xlinker does not split a path at its commas.
    target_link_options(tg_${name} PRIVATE "SHELL:-Xlinker \"--version-script=${exports}\""
                        LINKER:--build-id,--no-undefined,--gc-sections,--as-needed,-z,nodelete)
  endif()
endfunction()
