drover_unit_tests(pipeline drover_reconcile)

# Nearly all of their time is allocation, and ASan's record of each one's stack is dear.
get_property(simulations DIRECTORY PROPERTY TESTS)
set_tests_properties(${simulations} PROPERTIES ENVIRONMENT ASAN_OPTIONS=malloc_context_size=0)
set_tests_properties(test_pipeline_seeded PROPERTIES COST 100) # the longest starts first

add_test(NAME seeded_soak COMMAND test_pipeline_seeded CONFIGURATIONS soak)
set_tests_properties(seeded_soak PROPERTIES LABELS soak TIMEOUT 7200
                     ENVIRONMENT "SEEDS=100;ASAN_OPTIONS=malloc_context_size=0")
