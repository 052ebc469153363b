# cmake -DROOT=<worker folder> -DFILES=<paths below it> -DOUTPUT=<C file> -P embed.cmake
set(rows "")
foreach(path ${FILES})
  file(READ ${ROOT}/${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "    { \"${path}\", \"${escaped}\" },\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"worker/schema/internal.h\"\n\n"
     "const struct schema_source schema_sources[] = {\n${rows}    { 0 },\n};\n")
