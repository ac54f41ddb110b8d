# Compiled here so that they stay in step with core/io. The script `run` links them with libFuzzer.
add_library(fuzz_targets OBJECT csv.c npy.c tzif.c)
target_link_libraries(fuzz_targets PRIVATE gpulua_io ZLIB::ZLIB)
