cmake_minimum_required(VERSION 3.18)
project(predators Fortran)

find_program(ODYSSEY odyssey REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS src/*.f)
set(generated generated/odyssey_runtime.f90 generated/costcl.f)

add_custom_command(
  OUTPUT ${generated}
  COMMAND ${ODYSSEY} cotangent ${sources} --head cost --wrt p --of j -o generated
  DEPENDS ${sources}
  VERBATIM)

add_executable(gradient main.f ${sources} ${generated})
