// Handlers for cuBLAS, cuSPARSE and the compilers. Their types are spelt out, so that the build needs none of
// them.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace detshim::cublas {

struct Heuristic {
  std::byte opaque[96];
};

int on_set_atomics_mode(int (*real)(void*, int), void* handle, int mode);
int on_get_heuristic(int (*real)(void*, void*, void*, void*, void*, void*, void*, int, Heuristic*, int*),
                     void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference,
                     int wanted, Heuristic* results, int* count);

}  // namespace detshim::cublas

namespace detshim::cusparse {

// The last argument of a product: where its buffer's size goes, or the buffer.
enum class Step : unsigned char { size, prepare, run };

template <Step kStep>
int on_matrix_vector(int (*real)(void*, int, void*, void*, void*, void*, void*, int, int, void*),
                     void* handle, int op_a, void* alpha, void* a, void* x, void* beta, void* y, int type,
                     int algorithm, void* last);
template <Step kStep>
int on_matrix_matrix(int (*real)(void*, int, int, void*, void*, void*, void*, void*, int, int, void*),
                     void* handle, int op_a, int op_b, void* alpha, void* a, void* b, void* beta, void* c,
                     int type, int algorithm, void* last);
int on_destroy_matrix(int (*real)(void*), void* matrix);

}  // namespace detshim::cusparse

namespace detshim::compilers {

// NVRTC's compile call and nvJitLink's create call.
int on_options(int (*real)(void*, int, const char* const*), void* program, int count,
               const char* const* options);
CUresult on_link_data(CUresult (*real)(void*, CUjitInputType, void*, std::size_t, const char*, unsigned,
                                       CUjit_option*, void**),
                      void* state, CUjitInputType type, void* data, std::size_t size, const char* name,
                      unsigned count, CUjit_option* options, void** values);
CUresult on_link_file(CUresult (*real)(void*, CUjitInputType, const char*, unsigned, CUjit_option*, void**),
                      void* state, CUjitInputType type, const char* path, unsigned count,
                      CUjit_option* options, void** values);

}  // namespace detshim::compilers
