drover_library(drover_link_core SOURCES core/*.c LINK drover_wire)
drover_library(drover_link SOURCES *.c LINK drover_link_core drover_transport)
