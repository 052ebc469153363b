find_package(Threads REQUIRED)
pkg_check_modules(SSL REQUIRED IMPORTED_TARGET libssl)
drover_unit_tests(io drover_io PkgConfig::SSL Threads::Threads)

# For tests/e2e/test_client.py. It is not installed.
add_executable(kube-probe programs/probe.c)
target_link_libraries(kube-probe PRIVATE drover_io)
