drover_unit_tests(data drover_base)
