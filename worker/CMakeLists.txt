add_subdirectory(reconcile)
add_subdirectory(schema)
add_subdirectory(link)

drover_library(drover_worker SOURCES daemon/*.c schedule/*.c LINK drover_reconcile drover_link drover_io)
drover_program(drover-worker drover_worker)
