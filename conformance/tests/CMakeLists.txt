# Not in lib/tg, where it would be found as a plugin.
add_library(faulty_plugin MODULE faulty/miscompile.cpp faulty/plugin.cpp)
target_compile_definitions(faulty_plugin PRIVATE TG_REF_PLUGIN="$<TARGET_FILE:tg_ref>")
target_link_libraries(faulty_plugin PRIVATE tg::plugin_sdk ${CMAKE_DL_LIBS})

tg_add_test(conformance . tg_conformance_kit)
target_compile_definitions(test_conformance PRIVATE TG_CONFORMANCE="$<TARGET_FILE:tg-conformance>"
                                                    TG_FAULTY_PLUGIN="$<TARGET_FILE:faulty_plugin>")
add_dependencies(test_conformance tg-conformance faulty_plugin tg_cpu)

add_test(NAME conformance_cpu COMMAND tg-conformance CPU)
add_test(NAME conformance_ref COMMAND tg-conformance REF)
set_tests_properties(conformance_cpu conformance_ref PROPERTIES LABELS host)
add_test(NAME conformance_ref_able COMMAND tg-conformance REF::groups,claim ~opcodes ~training)
add_test(NAME conformance_ref_basic COMMAND tg-conformance REF::basic kernels opcodes tensors)
add_test(NAME conformance_ref_h100 COMMAND tg-conformance REF::h100 abilities tensors random)
add_test(NAME conformance_ref_words COMMAND tg-conformance --quick REF::groups,words,bindings=8,claim
         ~training)
add_test(NAME conformance_small_gpu COMMAND tg-conformance --quick
         $<TARGET_FILE:faulty_plugin>:NONE:groups,scalar,index32,nof64,bindings=8,align=256,claim=products)
include(drivers.cmake)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_test(NAME conformance_avx2 COMMAND tg-conformance CPU::-avx512f kernels opcodes)
  add_test(NAME conformance_sse2 COMMAND tg-conformance CPU::x86_64,x86-64 kernels opcodes)
endif()
