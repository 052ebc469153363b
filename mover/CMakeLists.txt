# Blocking code, for Jobs and for the drover command. No daemon links it.
drover_library(drover_mover SOURCES *.c LINK drover_base PkgConfig::EXPAT)
