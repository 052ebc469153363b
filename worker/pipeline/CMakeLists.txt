# Pure: no curl, libuv or ZeroMQ.
drover_library(drover_pipeline
  SOURCES *.c ../steps/*.c ../ops/*.c ../backup/*.c ../engines/*.c ../engines/*/*.c
  LINK drover_base)
