foreach(name IN ITEMS embedding segment_sum)
  add_executable(${name} ${name}.cu)
  target_link_libraries(${name} PRIVATE detshim_common)
endforeach()
# Like most third-party libraries, it has no PTX, so it is patched unless it has a signature.
set_target_properties(embedding PROPERTIES CUDA_ARCHITECTURES "${machine_code_only}")
