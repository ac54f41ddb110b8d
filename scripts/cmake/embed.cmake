# gpulua_embed(TARGET SYMBOL [BASE FOLDER] FILE...) compiles files into a target, as `const EmbeddedFile SYMBOL[]`.
# Each is named by its path from that folder, or else by its name alone.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(gpulua_embed target symbol)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" BASE "")
    set(files ${arg_UNPARSED_ARGUMENTS})
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} -DBASE=${arg_BASE} "-DFILES=${files}" -P
              ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endfunction()

  # gpulua_embed_bytes(TARGET SYMBOL FILE...) does so for files of any size and content, which lie end to end from
  # `const char SYMBOL[]` to `SYMBOL_end`.
  function(gpulua_embed_bytes target symbol)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} -DAS_BYTES=ON "-DFILES=${ARGN}" -P
              ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
    # The linker would not see names that only the assembler defines.
    set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -fno-lto)
  endfunction()
  return()
endif()

if(AS_BYTES)
  set(lines ".section .rodata" ".globl ${SYMBOL}, ${SYMBOL}_end" ".hidden ${SYMBOL}, ${SYMBOL}_end" "${SYMBOL}:")
  foreach(path IN LISTS FILES)
    # The hash keeps a compiler's cache from missing a change.
    file(SHA1 ${path} hash)
    list(APPEND lines ".incbin \\\"${path}\\\" /* ${hash} */")
  endforeach()
  list(APPEND lines "${SYMBOL}_end:" .previous)
  list(JOIN lines "\\n\"\n        \"" text)
  file(WRITE ${OUTPUT} "__asm__(\"${text}\");\n")
  return()
endif()

set(entries "")
foreach(path IN LISTS FILES)
  if(BASE)
    file(RELATIVE_PATH name ${BASE} ${path})
  else()
    get_filename_component(name ${path} NAME)
  endif()
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND entries "  {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/text.h\"\nconst EmbeddedFile ${SYMBOL}[] = {\n${entries}  {0, 0}};\n")
