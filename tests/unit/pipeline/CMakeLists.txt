drover_unit_tests(pipeline drover_pipeline)

# Nearly all of its time is allocation, and ASan's record of each one's stack is dear.
set_tests_properties(test_pipeline_seeded PROPERTIES ENVIRONMENT ASAN_OPTIONS=malloc_context_size=0)

add_test(NAME seeded_soak COMMAND test_pipeline_seeded CONFIGURATIONS soak)
set_tests_properties(seeded_soak PROPERTIES LABELS soak TIMEOUT 7200
                     ENVIRONMENT "SEEDS=100;ASAN_OPTIONS=malloc_context_size=0")
