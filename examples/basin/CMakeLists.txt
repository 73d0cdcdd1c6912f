cmake_minimum_required(VERSION 3.19)
project(basin Fortran)

find_program(ODYSSEY odyssey REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS src/*.f90)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

execute_process(
  COMMAND ${ODYSSEY} cotangent ${sources} --head basin::cost --wrt f%h,f%rate --of j
          -o ${CMAKE_BINARY_DIR}/generated --with-sources
  OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" files "${files}")

add_executable(gradient main.f90 ${files})
