set(worker ${PROJECT_SOURCE_DIR}/worker)
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${worker} *.yaml ${worker}/engines/*/schema.yaml)
list(TRANSFORM schemas PREPEND ${worker}/ OUTPUT_VARIABLE schema_paths)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/sources.c)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${worker} "-DFILES=${schemas}" -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${schema_paths}
  VERBATIM)

drover_library(drover_schema SOURCES check.c kinds.c mistakes.c policies.c rules.c LINK drover_reconcile drover_base)
target_sources(drover_schema PRIVATE ${embedded})
