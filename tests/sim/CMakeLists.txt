if(NOT TARGET drover_link_core)
  add_subdirectory(${PROJECT_SOURCE_DIR}/worker/link link)
endif()
drover_library(drover_sim SOURCES world.c network.c api.c process.c worker.c checks.c faults.c
  LINK drover_coordinator_core drover_link_core)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_executable(simulate main.c)
target_link_libraries(simulate PRIVATE drover_sim)
