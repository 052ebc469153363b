if(NOT TARGET drover_transport)
  return()
endif()
drover_unit_tests(fleet drover_coordinator_core drover_transport)
