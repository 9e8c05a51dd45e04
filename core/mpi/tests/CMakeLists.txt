add_executable(test_mpi mpi_test.cpp)
target_link_libraries(test_mpi PRIVATE tg_test_main tg::mpi)
tg_optimise(0 test_mpi)
add_dependencies(test_mpi tg_cpu tg_ref)

set(two_ranks ${MPIEXEC_EXECUTABLE} -n 2)
add_test(NAME mpi COMMAND ${two_ranks} $<TARGET_FILE:test_mpi> [together])
add_test(NAME mpi_leaver COMMAND ${two_ranks} $<TARGET_FILE:test_mpi> [leaver])
add_test(NAME mpi_killed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/killed.sh ${MPIEXEC_EXECUTABLE}
                                 $<TARGET_FILE:tg-mnist-mpi> $<TARGET_FILE:tg-mnist>)
# The ranks stay on this machine, and talk through shared memory.
set(environment DEV=CPU TG_THREADS=1 TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
                OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
                OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_plm=isolated)
set_tests_properties(mpi mpi_leaver mpi_killed PROPERTIES ENVIRONMENT "${environment}"
                     LABELS driver TIMEOUT 300)
