drover_unit_tests(cli drover_cli)
