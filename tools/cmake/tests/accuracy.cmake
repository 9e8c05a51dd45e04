# tg-mnist, with its defaults and this SEED, reaches 82%.
execute_process(COMMAND ${PROGRAM} --seed ${SEED} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "test accuracy ([0-9.]+)%" OR CMAKE_MATCH_1 LESS 82)
  message(FATAL_ERROR "seed ${SEED} should reach 82%, but gave: ${output}")
endif()
message(STATUS "${output}")
