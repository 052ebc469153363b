drover_unit_tests(base drover_base)
