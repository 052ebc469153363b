pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_subdirectory(unit)
add_subdirectory(sim)
add_subdirectory(fuzz)
