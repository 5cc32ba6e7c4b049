// Every function that detshim hooks. The exports, the export list, both lookup hooks and the tests are all
// made from this table, so it holds macros only.
//
// A row is (symbol, API, first CUDA version with this ABI, handler). A handler takes the real function and
// then its arguments. Each group's handlers are in one file, which ends by passing the group DETSHIM_DEFINE.
#pragma once

// clang-format off
// A row, and one for its twin that takes the null stream to be the thread's own. Pasting nothing onto the
// symbol keeps cuda.h's macros from renaming it.
#define DETSHIM_AND(X, suffix, symbol, api, version, handler, ...) \
  X(symbol##__VA_ARGS__, api, version, handler) X(symbol##suffix, api, version, handler)

// hooks/proc_address.cpp
#define DETSHIM_LOOKUP_HOOKS(X) \
  X(cuGetProcAddress, driver, 11030, on_get_proc_address) \
  X(cuGetProcAddress_v2, driver, 12000, on_get_proc_address_v2)

// hooks/launches.cpp
#define DETSHIM_LAUNCH_HOOKS(X) \
  X(cuLaunchKernel, driver, 4000, Screened<on_launch<NullStream::legacy>>::handle) \
  X(cuLaunchKernel_ptsz, driver, 7000, Screened<on_launch<NullStream::per_thread>>::handle) \
  X(cuLaunchKernelEx, driver, 11060, Screened<on_launch_ex<NullStream::legacy>>::handle) \
  X(cuLaunchKernelEx_ptsz, driver, 11060, Screened<on_launch_ex<NullStream::per_thread>>::handle) \
  X(cuLaunchCooperativeKernel, driver, 9000, Screened<on_launch_cooperative<NullStream::legacy>>::handle) \
  X(cuLaunchCooperativeKernel_ptsz, driver, 9000, Screened<on_launch_cooperative<NullStream::per_thread>>::handle) \
  DETSHIM_AND(X, _ptsz, cudaLaunchKernel, runtime, 0, on_runtime_launch)

// hooks/lifetimes.cpp
#define DETSHIM_LIFETIME_HOOKS(X) \
  X(cuDevicePrimaryCtxRetain, driver, 7000, on_primary_context_retain) \
  X(cuCtxCreate_v2, driver, 3020, on_context_create_v2) \
  X(cuCtxCreate_v3, driver, 11040, on_context_create_v3) \
  X(cuCtxCreate_v4, driver, 12050, on_context_create_v4) \
  X(cuCtxDestroy_v2, driver, 4000, on_context_destroy) \
  X(cuDevicePrimaryCtxRelease, driver, 7000, on_primary_context_release) \
  X(cuDevicePrimaryCtxRelease_v2, driver, 11000, on_primary_context_release) \
  X(cuDevicePrimaryCtxReset, driver, 7000, on_primary_context_release) \
  X(cuDevicePrimaryCtxReset_v2, driver, 11000, on_primary_context_release) \
  X(cuModuleUnload, driver, 2000, on_unload) \
  X(cuLibraryUnload, driver, 12000, on_unload)

// hooks/images.cpp
#define DETSHIM_IMAGE_HOOKS(X) \
  X(cuModuleLoad, driver, 2000, on_load_file) \
  X(cuModuleLoadData, driver, 2000, on_load) \
  X(cuModuleLoadFatBinary, driver, 2000, on_load) \
  X(cuModuleLoadDataEx, driver, 2010, on_load_with_options) \
  X(cuLibraryLoadData, driver, 12000, on_load_library<false>) \
  X(cuLibraryLoadFromFile, driver, 12000, on_load_library<true>) \
  X(cuLibraryGetModule, driver, 12000, on_get_part) \
  X(cuLibraryGetKernel, driver, 12000, on_get_kernel) \
  X(cuModuleGetFunction, driver, 2000, on_get_function) \
  X(cuKernelGetFunction, driver, 12000, on_get_part)

// hooks/graphs.cpp
#define DETSHIM_GRAPH_HOOKS(X) \
  X(cuGraphAddKernelNode, driver, 10000, AddNode<CUDA_KERNEL_NODE_PARAMS_v1>::handle) \
  X(cuGraphAddKernelNode_v2, driver, 12000, AddNode<CUDA_KERNEL_NODE_PARAMS_v2>::handle) \
  X(cuGraphKernelNodeSetParams, driver, 10000, SetNode<CUDA_KERNEL_NODE_PARAMS_v1>::handle) \
  X(cuGraphKernelNodeSetParams_v2, driver, 12000, SetNode<CUDA_KERNEL_NODE_PARAMS_v2>::handle) \
  X(cuGraphExecKernelNodeSetParams, driver, 10010, SetExecNode<CUDA_KERNEL_NODE_PARAMS_v1>::handle) \
  X(cuGraphExecKernelNodeSetParams_v2, driver, 12000, SetExecNode<CUDA_KERNEL_NODE_PARAMS_v2>::handle) \
  X(cuGraphAddNode, driver, 12020, AddNode<CUgraphNodeParams>::handle) \
  X(cuGraphAddNode_v2, driver, 12030, AddNodeWithEdges::handle) \
  X(cuGraphAddNode_v3, driver, 13040, AddNodeWithEdges::handle) \
  X(cuGraphNodeSetParams, driver, 12020, SetNode<CUgraphNodeParams>::handle) \
  X(cuGraphNodeSetParams_v2, driver, 13040, SetNode<CUgraphNodeParams>::handle) \
  X(cuGraphNodeGetParams, driver, 13020, on_get_any_node) \
  X(cuGraphExecNodeSetParams, driver, 12020, SetExecNode<CUgraphNodeParams>::handle) \
  X(cuGraphKernelNodeGetParams, driver, 10000, on_get_node<CUDA_KERNEL_NODE_PARAMS_v1>) \
  X(cuGraphKernelNodeGetParams_v2, driver, 12000, on_get_node<CUDA_KERNEL_NODE_PARAMS_v2>) \
  X(cuGraphKernelNodeGetAttribute, driver, 11000, AskFirstNode<>::handle) \
  X(cuGraphKernelNodeSetAttribute, driver, 11000, on_set_node_attribute) \
  X(cuGraphNodeGetEnabled, driver, 11060, AskFirstNode<CUgraphExec>::handle) \
  X(cuGraphNodeSetEnabled, driver, 11060, on_enable_node) \
  X(cuGraphDestroyNode, driver, 10000, on_destroy_node) \
  X(cuGraphAddDependencies, driver, 10000, Edges<>::handle) \
  X(cuGraphAddDependencies_v2, driver, 12030, Edges<const CUgraphEdgeData*>::handle) \
  X(cuGraphRemoveDependencies, driver, 10000, Edges<>::handle) \
  X(cuGraphRemoveDependencies_v2, driver, 12030, Edges<const CUgraphEdgeData*>::handle) \
  X(cuGraphGetNodes, driver, 10000, on_list_nodes<Listed::nodes>) \
  X(cuGraphGetRootNodes, driver, 10000, on_list_nodes<Listed::neighbours>) \
  X(cuGraphGetEdges, driver, 10000, Lists<>::edges) \
  X(cuGraphGetEdges_v2, driver, 12030, Lists<CUgraphEdgeData*>::edges) \
  X(cuGraphNodeGetDependencies, driver, 10000, Lists<>::neighbours<first_node_of>) \
  X(cuGraphNodeGetDependencies_v2, driver, 12030, Lists<CUgraphEdgeData*>::neighbours<first_node_of>) \
  X(cuGraphNodeGetDependentNodes, driver, 10000, Lists<>::neighbours<last_node_of>) \
  X(cuGraphNodeGetDependentNodes_v2, driver, 12030, Lists<CUgraphEdgeData*>::neighbours<last_node_of>) \
  X(cuGraphInstantiate, driver, 10000, on_instantiate) \
  X(cuGraphInstantiate_v2, driver, 11000, on_instantiate) \
  X(cuGraphInstantiateWithFlags, driver, 11040, on_instantiate) \
  DETSHIM_AND(X, _ptsz, cuGraphInstantiateWithParams, driver, 12000, on_instantiate) \
  X(cuGraphExecUpdate, driver, 10020, on_update) \
  X(cuGraphExecUpdate_v2, driver, 12000, on_update) \
  X(cuGraphExecChildGraphNodeSetParams, driver, 11010, on_update_child) \
  X(cuGraphExecDestroy, driver, 10000, on_destroy_executable)

// hooks/progress.cpp
#define DETSHIM_PROGRESS_HOOKS(X) \
  DETSHIM_AND(X, _ptsz, cuGraphLaunch, driver, 10000, on_graph_launch) \
  DETSHIM_AND(X, _ptsz, cuStreamSynchronize, driver, 2000, on_wait) \
  X(cuEventSynchronize, driver, 2000, on_wait) \
  X(cuCtxSynchronize, driver, 2000, on_wait) \
  X(cuCtxSynchronize_v2, driver, 13000, on_wait) \
  DETSHIM_AND(X, _ptsz, cuStreamQuery, driver, 2000, on_wait) \
  X(cuEventQuery, driver, 2000, on_wait) \
  X(cuEventElapsedTime, driver, 2000, on_elapsed_time) \
  X(cuEventElapsedTime_v2, driver, 12080, on_elapsed_time) \
  X(cuMemFreeHost, driver, 2000, on_wait) \
  X(cuMemHostUnregister, driver, 4000, on_wait) \
  X(cuLaunchHostFunc, driver, 10000, on_host_function) \
  X(cuLaunchHostFunc_ptsz, driver, 10000, on_host_function_ptsz) \
  X(cuLaunchHostFunc_v2, driver, 13010, on_host_function) \
  X(cuLaunchHostFunc_v2_ptsz, driver, 13010, on_host_function_ptsz) \
  DETSHIM_AND(X, _ptsz, cuStreamAddCallback, driver, 5000, on_stream_callback)

// hooks/memory.cpp
#define DETSHIM_MEMORY_HOOKS(X) \
  DETSHIM_AND(X, _ptds, cuMemcpyHtoD_v2, driver, 3020, Copy<Direction::upload>::in<Order::at_once>) \
  X(cuMemcpyHtoDAsync_v2, driver, 3020, Copy<Direction::upload>::in<Order::legacy>) \
  X(cuMemcpyHtoDAsync_v2_ptsz, driver, 7000, Copy<Direction::upload>::in<Order::per_thread>) \
  DETSHIM_AND(X, _ptds, cuMemcpyDtoH_v2, driver, 3020, Copy<Direction::download>::in<Order::at_once>) \
  X(cuMemcpyDtoHAsync_v2, driver, 3020, Copy<Direction::download>::in<Order::legacy>) \
  X(cuMemcpyDtoHAsync_v2_ptsz, driver, 7000, Copy<Direction::download>::in<Order::per_thread>) \
  DETSHIM_AND(X, _ptds, cuMemcpy, driver, 4000, Copy<Direction::any>::in<Order::at_once>) \
  X(cuMemcpyAsync, driver, 4000, Copy<Direction::any>::in<Order::legacy>) \
  X(cuMemcpyAsync_ptsz, driver, 7000, Copy<Direction::any>::in<Order::per_thread>) \
  X(cuMemcpyWithAttributesAsync, driver, 13020, on_copy_with_attributes<Order::legacy>) \
  X(cuMemcpyWithAttributesAsync_ptsz, driver, 13020, on_copy_with_attributes<Order::per_thread>) \
  DETSHIM_AND(X, _ptsz, cuMemcpy3DWithAttributesAsync, driver, 13020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpyDtoD_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpyDtoDAsync_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpy2D_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpy2DAsync_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpy3D_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpy3DAsync_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpy2DUnaligned_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpyPeer, driver, 4000, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpyPeerAsync, driver, 4000, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpy3DPeer, driver, 4000, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpy3DPeerAsync, driver, 4000, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemsetD8_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemsetD8Async, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemsetD16_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemsetD16Async, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemsetD32_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemsetD32Async, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemsetD2D8_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemsetD2D8Async, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemsetD2D16_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemsetD2D16Async, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemsetD2D32_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemsetD2D32Async, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpyBatchAsync, driver, 12080, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpyBatchAsync_v2, driver, 13000, on_change<>) \
  DETSHIM_AND(X, _ptds, cuMemcpyAtoH_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpyAtoHAsync_v2, driver, 3020, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpy3DBatchAsync, driver, 12080, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuMemcpy3DBatchAsync_v2, driver, 13000, on_change<>) \
  DETSHIM_AND(X, _ptsz, cuStreamWaitValue32, driver, 8000, on_change<Change::wait>) \
  DETSHIM_AND(X, _ptsz, cuStreamWaitValue32_v2, driver, 11070, on_change<Change::wait>) \
  DETSHIM_AND(X, _ptsz, cuStreamWaitValue64, driver, 9000, on_change<Change::wait>) \
  DETSHIM_AND(X, _ptsz, cuStreamWaitValue64_v2, driver, 11070, on_change<Change::wait>) \
  DETSHIM_AND(X, _ptsz, cuStreamBatchMemOp, driver, 8000, on_change<Change::wait>) \
  DETSHIM_AND(X, _ptsz, cuStreamBatchMemOp_v2, driver, 11070, on_change<Change::wait>) \
  DETSHIM_AND(X, _ptsz, cuWaitExternalSemaphoresAsync, driver, 10000, on_change<Change::wait>) \
  X(cuIpcOpenMemHandle, driver, 4010, on_open_shared) \
  X(cuIpcOpenMemHandle_v2, driver, 11000, on_open_shared) \
  X(cuIpcGetMemHandle, driver, 4010, on_change<Change::share>) \
  X(cuMemExportToShareableHandle, driver, 10020, on_change<Change::share>) \
  X(cuMemImportFromShareableHandle, driver, 10020, on_change<Change::share>) \
  X(cuMemPoolExportPointer, driver, 11020, on_change<Change::share>) \
  X(cuMemPoolImportPointer, driver, 11020, on_change<Change::share>) \
  X(cuImportExternalMemory, driver, 10000, on_change<Change::share>) \
  X(cuMemAlloc_v2, driver, 3020, on_change<Change::allocate>) \
  X(cuMemAllocPitch_v2, driver, 3020, on_change<Change::allocate_pitched>) \
  X(cuMemAllocHost_v2, driver, 3020, on_change<Change::allocate_on_host>) \
  X(cuMemHostAlloc, driver, 2020, on_change<Change::allocate_on_host>) \
  X(cuMemHostRegister_v2, driver, 6050, on_change<Change::register_host>) \
  X(cuMemFree_v2, driver, 3020, on_change<Change::free>) \
  X(cuMemCreate, driver, 10020, on_change<>) \
  X(cuMemSetAccess, driver, 10020, on_change<Change::map>) \
  X(cuMemUnmap, driver, 10020, on_change<Change::unmap>) \
  DETSHIM_AND(X, _ptsz, cuMemAllocAsync, driver, 11020, on_change<Change::allocate_in_stream>) \
  DETSHIM_AND(X, _ptsz, cuMemAllocFromPoolAsync, driver, 11020, on_change<Change::allocate_in_stream>) \
  DETSHIM_AND(X, _ptsz, cuMemFreeAsync, driver, 11020, on_change<Change::free>) \
  DETSHIM_AND(X, _ptsz, cuStreamBeginCapture_v2, driver, 10010, on_change<Change::begin_capture>) \
  DETSHIM_AND(X, _ptsz, cuStreamBeginCaptureToGraph, driver, 12030, on_change<Change::begin_capture>) \
  DETSHIM_AND(X, _ptsz, cuStreamBeginRecaptureToGraph, driver, 13030, on_change<Change::begin_capture>) \
  DETSHIM_AND(X, _ptsz, cuStreamEndCapture, driver, 10000, on_change<Change::end_capture>)

// steer/compilers.cpp. nvJitLink's header binds to a new name in each release, so some are listed ahead.
#define DETSHIM_COMPILER_HOOKS(X) \
  X(cuLinkAddData_v2, driver, 6050, on_link_data) \
  X(cuLinkAddFile_v2, driver, 6050, on_link_file) \
  X(nvrtcCompileProgram, compiler, 0, on_options) \
  X(nvJitLinkCreate, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_0, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_1, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_2, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_3, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_4, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_5, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_6, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_8, compiler, 0, on_options) \
  X(__nvJitLinkCreate_12_9, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_0, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_1, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_2, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_3, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_4, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_5, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_6, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_7, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_8, compiler, 0, on_options) \
  X(__nvJitLinkCreate_13_9, compiler, 0, on_options)

// steer/cudnn/backend.cpp
#define DETSHIM_CUDNN_BACKEND_HOOKS(X) \
  X(cudnnBackendSetAttribute, cudnn, 0, on_set_attribute) \
  X(cudnnBackendGetAttribute, cudnn, 0, on_get_attribute) \
  X(cudnnBackendFinalize, cudnn, 0, on_finalize) \
  X(cudnnBackendExecute, cudnn, 0, on_execute) \
  X(cudnnBackendDestroyDescriptor, cudnn, 0, on_destroy)

// steer/cudnn/legacy_convolution.cpp
#define DETSHIM_CUDNN_CONVOLUTION_HOOKS(X) \
  X(cudnnGetConvolutionForwardAlgorithm_v7, cudnn, 0, on_get_algorithms) \
  X(cudnnFindConvolutionForwardAlgorithm, cudnn, 0, on_find_algorithms<ConvDirection::forward>) \
  X(cudnnFindConvolutionForwardAlgorithmEx, cudnn, 0, on_find_algorithms_ex<ConvDirection::forward>) \
  X(cudnnConvolutionForward, cudnn, 0, on_convolution<ConvDirection::forward>) \
  X(cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnn, 0, on_get_algorithms) \
  X(cudnnFindConvolutionBackwardDataAlgorithm, cudnn, 0, on_find_algorithms<ConvDirection::data_gradient>) \
  X(cudnnFindConvolutionBackwardDataAlgorithmEx, cudnn, 0, on_find_algorithms_ex<ConvDirection::data_gradient>) \
  X(cudnnConvolutionBackwardData, cudnn, 0, on_convolution<ConvDirection::data_gradient>) \
  X(cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnn, 0, on_get_algorithms) \
  X(cudnnFindConvolutionBackwardFilterAlgorithm, cudnn, 0, on_find_algorithms<ConvDirection::filter_gradient>) \
  X(cudnnFindConvolutionBackwardFilterAlgorithmEx, cudnn, 0, on_find_algorithms_ex<ConvDirection::filter_gradient>) \
  X(cudnnConvolutionBackwardFilter, cudnn, 0, on_convolution<ConvDirection::filter_gradient>)

// steer/cudnn/pooling.cpp
#define DETSHIM_CUDNN_POOLING_HOOKS(X) \
  X(cudnnSetPooling2dDescriptor, cudnn, 0, on_set_pooling_2d) \
  X(cudnnSetPoolingNdDescriptor, cudnn, 0, on_set_pooling_nd)

// steer/cudnn/sampler.cpp
#define DETSHIM_CUDNN_SAMPLER_HOOKS(X) \
  X(cudnnSpatialTfSamplerBackward, cudnn, 0, on_sampler_backward)

// steer/cudnn/ctc.cpp
#define DETSHIM_CUDNN_CTC_HOOKS(X) \
  X(cudnnGetCTCLossWorkspaceSize, cudnn, 0, on_ctc_workspace) \
  X(cudnnGetCTCLossWorkspaceSize_v8, cudnn, 0, on_ctc_workspace_v8) \
  X(cudnnCTCLoss, cudnn, 0, on_ctc_loss) \
  X(cudnnCTCLoss_v8, cudnn, 0, on_ctc_loss_v8)

// steer/cublas.cpp
#define DETSHIM_CUBLAS_HOOKS(X) \
  X(cublasSetAtomicsMode, cublas, 0, on_set_atomics_mode) \
  X(cublasGemmEx, cublas, 0, Gemm<19>::call) \
  X(cublasGemmEx_64, cublas, 0, Gemm<19>::call) \
  X(cublasGemmBatchedEx, cublas, 0, Gemm<20>::call) \
  X(cublasGemmBatchedEx_64, cublas, 0, Gemm<20>::call) \
  X(cublasGemmStridedBatchedEx, cublas, 0, Gemm<23>::call) \
  X(cublasGemmStridedBatchedEx_64, cublas, 0, Gemm<23>::call)

// steer/cublaslt.cpp
#define DETSHIM_CUBLASLT_HOOKS(X) \
  X(cublasLtMatmulAlgoGetHeuristic, cublas, 0, on_get_heuristic) \
  X(cublasLtMatmul, cublas, 0, on_matmul)

// steer/cusparse.cpp
#define DETSHIM_CUSPARSE_HOOKS(X) \
  X(cusparseSpMV_bufferSize, cusparse, 0, on_matrix_vector<Step::size>) \
  X(cusparseSpMV_preprocess, cusparse, 0, on_matrix_vector<Step::prepare>) \
  X(cusparseSpMV, cusparse, 0, on_matrix_vector<Step::run>) \
  X(cusparseSpMM_bufferSize, cusparse, 0, on_matrix_matrix<Step::size>) \
  X(cusparseSpMM_preprocess, cusparse, 0, on_matrix_matrix<Step::prepare>) \
  X(cusparseSpMM, cusparse, 0, on_matrix_matrix<Step::run>) \
  X(cusparseDestroySpMat, cusparse, 0, on_destroy_matrix)

// steer/tensorflow.cpp
#define DETSHIM_TENSORFLOW_HOOKS(X) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen4halfEE14DoColReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, 0, on_bias_column_reduction<DType::f16>) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen4halfEE14DoRowReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, 0, on_bias_row_reduction) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen8bfloat16EE14DoColReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, 0, on_bias_column_reduction<DType::bf16>) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen8bfloat16EE14DoRowReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, 0, on_bias_row_reduction) \
  X(_ZN10tensorflow11BiasGradGPUIdE14DoColReductionEPNS_15OpKernelContextEPdPKdii, \
    tensorflow, 0, on_bias_column_reduction<DType::f64>) \
  X(_ZN10tensorflow11BiasGradGPUIdE14DoRowReductionEPNS_15OpKernelContextEPdPKdii, \
    tensorflow, 0, on_bias_row_reduction) \
  X(_ZN10tensorflow11BiasGradGPUIfE14DoColReductionEPNS_15OpKernelContextEPfPKfii, \
    tensorflow, 0, on_bias_column_reduction<DType::f32>) \
  X(_ZN10tensorflow11BiasGradGPUIfE14DoRowReductionEPNS_15OpKernelContextEPfPKfii, \
    tensorflow, 0, on_bias_row_reduction)

#define DETSHIM_HOOKS(X) \
  DETSHIM_LOOKUP_HOOKS(X) DETSHIM_LAUNCH_HOOKS(X) DETSHIM_LIFETIME_HOOKS(X) \
  DETSHIM_IMAGE_HOOKS(X) DETSHIM_GRAPH_HOOKS(X) DETSHIM_PROGRESS_HOOKS(X) \
  DETSHIM_MEMORY_HOOKS(X) DETSHIM_COMPILER_HOOKS(X) DETSHIM_CUDNN_BACKEND_HOOKS(X) \
  DETSHIM_CUDNN_CONVOLUTION_HOOKS(X) DETSHIM_CUDNN_POOLING_HOOKS(X) DETSHIM_CUDNN_SAMPLER_HOOKS(X) \
  DETSHIM_CUDNN_CTC_HOOKS(X) DETSHIM_CUBLAS_HOOKS(X) DETSHIM_CUSPARSE_HOOKS(X) \
  DETSHIM_CUBLASLT_HOOKS(X) DETSHIM_TENSORFLOW_HOOKS(X)
// clang-format on

// These run before anything else can be relied on, so each is written out: see exports/libc.cpp.
#define DETSHIM_LIBC_HOOKS(X) X(dlsym) X(dlclose) X(getenv)
