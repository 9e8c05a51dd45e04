# What the project's targets have in common.

# tg_optimise(LEVEL TARGET...): at most -OLEVEL, for code that is slow to compile and never hot.
function(tg_optimise level)
  if(MSVC)
    return()
  endif()
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<OR:$<EQUAL:${level},0>,$<CONFIG:Release>>:-O${level}>)
  endforeach()
endfunction()

# tg_sources_by_folder(RESULT FOLDER...): their sources, with each folder as one unit of a unity build.
function(tg_sources_by_folder result)
  set(all)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    list(APPEND all ${sources})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

# tg_add_public_library(NAME SOURCE...): the shared library tg::NAME, whose headers are in include/.
function(tg_add_public_library name)
  add_library(tg_${name} SHARED ${ARGN})
  add_library(tg::${name} ALIAS tg_${name})
  string(TOUPPER TG_BUILDING_${name} is_building)
  set_target_properties(tg_${name} PROPERTIES VERSION ${PROJECT_VERSION} EXPORT_NAME ${name}
                        SOVERSION ${PROJECT_VERSION_MAJOR} DEFINE_SYMBOL ${is_building}
                        UNITY_BUILD_MODE GROUP INSTALL_RPATH ${TG_ORIGIN})
  target_include_directories(tg_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(tg_${name} PUBLIC cxx_std_20)
  if(NOT APPLE AND NOT WIN32)
    # Hidden visibility alone would leave the standard library's templates exported.
    set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.map)
    target_link_options(tg_${name} PRIVATE "SHELL:-Xlinker \"--version-script=${exports}\"")
    set_target_properties(tg_${name} PROPERTIES LINK_DEPENDS ${exports})
  endif()
endfunction()

# tg_use_utf8(PROGRAM): has Windows give it its arguments in UTF-8, as other systems do.
function(tg_use_utf8 program)
  if(MSVC)
    target_sources(${program} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/platforms/utf8.manifest)
  elseif(WIN32)
    target_sources(${program} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/platforms/utf8.rc)
  endif()
endfunction()

# How a run path names the folder of the file that has it.
if(APPLE)
  set(TG_ORIGIN @loader_path)
else()
  set(TG_ORIGIN $ORIGIN)
endif()
