# Debian's cross compiler for AArch64, with tests run by qemu-user. scripts/test-aarch64 unpacks the
# libraries into the folder that SHOAL_ARM_ROOT names.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SHOAL_ARM_ROOT)
set(CMAKE_FIND_ROOT_PATH ${SHOAL_ARM_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# GCC would note each pair of numbers that versions before 10 passed differently.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)

set(arm_libraries ${SHOAL_ARM_ROOT}/usr/lib/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${arm_libraries})
# The nearest of qemu's processors to Grace. Its default one spends its time on signed pointers.
set(CMAKE_CROSSCOMPILING_EMULATOR
  qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${arm_libraries}
  -E SHOAL_EMULATED=1)
