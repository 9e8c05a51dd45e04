add_subdirectory(ref)
if(TG_WITH_LLVM)
  add_subdirectory(cpu)
endif()

if(TG_BUILD_TESTS AND TG_WITH_LLVM)
  tg_add_test(plugins tests tg_internal)
  add_dependencies(test_plugins tg_cpu tg_ref)
endif()
