# gpulua_embed(TARGET SYMBOL FILE...) compiles files into a target, as `const EmbeddedFile SYMBOL[]`.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(gpulua_embed target symbol)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} "-DFILES=${ARGN}" -P
              ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endfunction()
  return()
endif()

set(entries "")
foreach(path IN LISTS FILES)
  get_filename_component(name ${path} NAME)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND entries "  {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"\nconst EmbeddedFile ${SYMBOL}[] = {\n${entries}  {0, 0}};\n")
