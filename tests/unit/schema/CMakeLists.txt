if(TARGET drover_schema)
  drover_unit_tests(schema drover_schema)
endif()
