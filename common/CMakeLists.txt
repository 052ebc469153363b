# No curl, libuv or ZeroMQ here: everything pure builds on this library alone.
drover_library(drover_base
  SOURCES base/*.c data/*.c pki/*.c
  LINK PkgConfig::JANSSON PkgConfig::YAML PkgConfig::CRYPTO m)

add_subdirectory(wire)
