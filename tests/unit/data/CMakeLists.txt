drover_unit_tests(data drover_base)

# For tests/e2e/test_merge.py and test_yaml.py. It is not installed.
add_executable(data-probe programs/probe.c)
target_link_libraries(data-probe PRIVATE drover_base)
