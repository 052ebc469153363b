drover_unit_tests(mover drover_mover)
