pkg_check_modules(SSL REQUIRED IMPORTED_TARGET libssl)
drover_library(drover_bench
  SOURCES *.c report/*.c scenarios/*.c
  LINK drover_pipeline drover_wire drover_kube PkgConfig::SSL)
drover_program(drover-bench drover_bench)
