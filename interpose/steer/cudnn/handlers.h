// The handlers for cuDNN's rows of hook_table.h.
#pragma once

#include "interpose/steer/cudnn/abi.h"
#include "replacements/convolution_geometry.h"

namespace detshim::cudnn {

// backend.cpp
using SetAttribute = Status (*)(Descriptor, Attribute, ValueType, std::int64_t, const void*);
using GetAttribute = Status (*)(Descriptor, Attribute, ValueType, std::int64_t, std::int64_t*, void*);
using OnDescriptor = Status (*)(Descriptor);
using Execute = Status (*)(Handle, Descriptor, Descriptor);
Status on_set_attribute(SetAttribute real, Descriptor descriptor, Attribute name, ValueType type,
                        std::int64_t count, const void* values);
Status on_get_attribute(GetAttribute real, Descriptor descriptor, Attribute name, ValueType type,
                        std::int64_t capacity, std::int64_t* count, void* values);
Status on_finalize(OnDescriptor real, Descriptor descriptor);
Status on_destroy(OnDescriptor real, Descriptor descriptor);
Status on_execute(Execute real, Handle handle, Descriptor plan, Descriptor pack);

// legacy_convolution.cpp. In each direction a call has two inputs, `a` and `b`, and an output.
using ListAlgorithms = Status (*)(Handle, Descriptor, Descriptor, Descriptor, Descriptor, int, int*,
                                  AlgorithmResult*);
using FindAlgorithmsEx = Status (*)(Handle, Descriptor, void*, Descriptor, void*, Descriptor, Descriptor,
                                    void*, int, int*, AlgorithmResult*, void*, std::size_t);
using Convolve = Status (*)(Handle, const void*, Descriptor, void*, Descriptor, void*, Descriptor, int, void*,
                            std::size_t, const void*, Descriptor, void*);
Status on_get_algorithms(ListAlgorithms real, Handle handle, Descriptor a, Descriptor b,
                         Descriptor convolution, Descriptor out, int capacity, int* count,
                         AlgorithmResult* results);
template <ConvDirection kDirection>
Status on_find_algorithms(ListAlgorithms real, Handle handle, Descriptor a, Descriptor b,
                          Descriptor convolution, Descriptor out, int capacity, int* count,
                          AlgorithmResult* results);
template <ConvDirection kDirection>
Status on_find_algorithms_ex(FindAlgorithmsEx real, Handle handle, Descriptor a, void* a_data, Descriptor b,
                             void* b_data, Descriptor convolution, Descriptor out, void* out_data,
                             int capacity, int* count, AlgorithmResult* results, void* workspace,
                             std::size_t workspace_bytes);
template <ConvDirection kDirection>
Status on_convolution(Convolve real, Handle handle, const void* alpha, Descriptor a, void* a_data,
                      Descriptor b, void* b_data, Descriptor convolution, int algorithm, void* workspace,
                      std::size_t workspace_bytes, const void* beta, Descriptor out, void* out_data);

// pooling.cpp
Status on_set_pooling_2d(Status (*real)(Descriptor, int, int, int, int, int, int, int, int),
                         Descriptor pooling, int mode, int nan_option, int height, int width, int pad_y,
                         int pad_x, int stride_y, int stride_x);
Status on_set_pooling_nd(Status (*real)(Descriptor, int, int, int, const int*, const int*, const int*),
                         Descriptor pooling, int mode, int nan_option, int axes, const int* window,
                         const int* padding, const int* strides);

// sampler.cpp
using SamplerBackward = Status (*)(Handle, Descriptor, const void*, Descriptor, void*, const void*,
                                   Descriptor, void*, const void*, Descriptor, void*, void*, const void*,
                                   void*);
Status on_sampler_backward(SamplerBackward real, Handle handle, Descriptor sampler, const void* alpha,
                           Descriptor x, void* x_data, const void* beta, Descriptor dx, void* dx_data,
                           const void* grid_alpha, Descriptor dy, void* dy_data, void* grid,
                           const void* grid_beta, void* grid_gradient);

// ctc.cpp
using CtcWorkspace = Status (*)(Handle, Descriptor, Descriptor, const int*, const int*, const int*, int,
                                Descriptor, std::size_t*);
using CtcWorkspaceV8 = Status (*)(Handle, int, Descriptor, Descriptor, Descriptor, std::size_t*);
using CtcLoss = Status (*)(Handle, Descriptor, const void*, const int*, const int*, const int*, void*,
                           Descriptor, void*, int, Descriptor, void*, std::size_t);
using CtcLossV8 = Status (*)(Handle, int, Descriptor, Descriptor, const void*, const int*, const int*,
                             const int*, void*, Descriptor, void*, std::size_t, void*);
Status on_ctc_workspace(CtcWorkspace real, Handle handle, Descriptor probabilities, Descriptor gradients,
                        const int* labels, const int* label_lengths, const int* input_lengths, int algorithm,
                        Descriptor ctc, std::size_t* bytes);
Status on_ctc_workspace_v8(CtcWorkspaceV8 real, Handle handle, int algorithm, Descriptor ctc,
                           Descriptor probabilities, Descriptor gradients, std::size_t* bytes);
Status on_ctc_loss(CtcLoss real, Handle handle, Descriptor probabilities, const void* probability_data,
                   const int* labels, const int* label_lengths, const int* input_lengths, void* costs,
                   Descriptor gradients, void* gradient_data, int algorithm, Descriptor ctc, void* workspace,
                   std::size_t workspace_bytes);
Status on_ctc_loss_v8(CtcLossV8 real, Handle handle, int algorithm, Descriptor ctc, Descriptor probabilities,
                      const void* probability_data, const int* labels, const int* label_lengths,
                      const int* input_lengths, void* costs, Descriptor gradients, void* gradient_data,
                      std::size_t workspace_bytes, void* workspace);

}  // namespace detshim::cudnn
