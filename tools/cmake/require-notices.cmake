if(CPACK_TG_MISSING_NOTICES)
  list(JOIN CPACK_TG_MISSING_NOTICES ", " names)
  message(FATAL_ERROR "No package is made without the licences of ${names}. The build takes them "
                      "from /usr/share/doc and from conda's unpacked packages.")
endif()
