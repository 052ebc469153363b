if(TARGET drover_worker)
  drover_unit_tests(worker drover_worker)
endif()
