# drover_library(NAME SOURCES <globs> LINK <libraries>)
function(drover_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
endfunction()

# drover_program(NAME <libraries>): main.c of the current folder, installed.
function(drover_program name)
  add_executable(${name} main.c)
  target_link_libraries(${name} PRIVATE ${ARGN})
  install(TARGETS ${name})
endfunction()

# drover_unit_tests(FOLDER <libraries>): one cmocka program for each test_*.c below FOLDER.
# worker/ops/test_permit.c becomes test_ops_permit.
function(drover_unit_tests folder)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${folder}/test_*.c)
  foreach(source ${tests})
    string(REGEX REPLACE ".*/([^/]+)/test_([^/]+)\\.c$" "test_\\1_\\2" name ${source})
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(${name} PRIVATE ${ARGN} PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endfunction()
