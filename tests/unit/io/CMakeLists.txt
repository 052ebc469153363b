find_package(Threads REQUIRED)
drover_unit_tests(io drover_io Threads::Threads)

# For tests/e2e/test_client*.py. It is not installed.
add_executable(kube-probe programs/probe.c)
target_link_libraries(kube-probe PRIVATE drover_io)
