add_subdirectory(pipeline)
add_subdirectory(schema)
add_subdirectory(link)

drover_library(drover_worker SOURCES *.c LINK drover_pipeline drover_link drover_io)
drover_program(drover-worker drover_worker)
