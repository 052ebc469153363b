# Every layer from here down. Pure: no curl, libuv or ZeroMQ.
drover_library(drover_reconcile
  SOURCES *.c ../engines/*.c ../engines/*/*.c ../backup/*.c ../ops/*.c ../steps/*.c ../pass/*.c
          ../cache/*.c ../model/*.c ../schema/tables.c
  LINK drover_base)
