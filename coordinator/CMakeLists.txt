drover_library(drover_coordinator_core SOURCES core/*.c LINK drover_wire)
drover_library(drover_coordinator SOURCES *.c rollouts/*.c LINK drover_coordinator_core drover_transport)
drover_program(drover-coordinator drover_coordinator)
