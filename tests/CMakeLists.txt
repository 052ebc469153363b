pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each folder of unit tests names the libraries that it tests.
file(GLOB lists CONFIGURE_DEPENDS unit/*/CMakeLists.txt sim/CMakeLists.txt fuzz/CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
