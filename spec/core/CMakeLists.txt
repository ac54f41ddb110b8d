find_library(CMOCKA cmocka REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)

# LAYER_TOPIC_test.c is a cmocka program over core/LAYER, built as spec/core/LAYER_TOPIC_test.
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "^[a-z]+" layer ${name})
  if(TARGET gpulua_${layer})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE gpulua_${layer} ${CMOCKA})
  endif()
  # These are hosts: they see the public header alone, and call the emulator as their driver.
  if(layer STREQUAL pool AND TARGET gpulua_pool)
    target_link_libraries(${name} PRIVATE gpulua_flags emulator_driver)
  endif()
  if(layer STREQUAL embed AND (CUDAToolkit_FOUND OR NOT name MATCHES _cuda_))
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/lua)
    target_include_directories(${name} SYSTEM PRIVATE ${LUA_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR})
    target_link_libraries(${name} PRIVATE gpulua::gpulua gpulua_flags ${LUA_LIBRARIES} ${CMOCKA}
                                          $<$<BOOL:${CUDAToolkit_FOUND}>:emulator_driver>)
  endif()
endforeach()
