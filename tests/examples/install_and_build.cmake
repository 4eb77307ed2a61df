# Installs `build`, moves it to `prefix`, and builds `examples` against it in `consumer`.

function(run_cmake)
  execute_process(COMMAND ${CMAKE_COMMAND} ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${prefix} ${prefix}-before-move ${consumer})
run_cmake(--install ${build} --prefix ${prefix}-before-move)
file(RENAME ${prefix}-before-move ${prefix})
run_cmake(-S ${examples} -B ${consumer} -G ${generator} -C settings.cmake -Dshoal_ROOT=${prefix})
run_cmake(--build ${consumer})
