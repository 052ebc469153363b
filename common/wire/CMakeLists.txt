drover_library(drover_wire SOURCES *.c LINK drover_base)
drover_library(drover_transport SOURCES io/*.c LINK drover_wire drover_io PkgConfig::ZMQ)
