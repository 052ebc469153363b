drover_unit_tests(bench drover_bench)
