find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(NOTICE "tg::mpi is left out: MPI is missing (libopenmpi-dev on Debian)")
  if(TG_BUILD_TESTS)
    add_test(NAME mpi COMMAND ${CMAKE_COMMAND} -E false)
  endif()
  return()
endif()
find_package(fmt REQUIRED)

add_library(tg_mpi SHARED data_parallel.cpp world.cpp)
add_library(tg::mpi ALIAS tg_mpi)
set_target_properties(tg_mpi PROPERTIES DEFINE_SYMBOL TG_BUILDING_MPI VERSION ${PROJECT_VERSION}
                      INSTALL_RPATH $ORIGIN EXPORT_NAME mpi
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(tg_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tg_mpi PUBLIC tg::core PRIVATE MPI::MPI_C fmt::fmt)
target_compile_definitions(tg_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

add_executable(tg-mnist-mpi ${PROJECT_SOURCE_DIR}/docs/examples/mnist_mpi.cpp)
target_link_libraries(tg-mnist-mpi PRIVATE tg::mpi)

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
