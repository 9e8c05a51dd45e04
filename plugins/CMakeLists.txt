add_subdirectory(ref)
