// Every function that detshim hooks. The exports, the export list, both lookup hooks and the tests are all
// made from this table, so it holds macros only.
#pragma once

// Rows of (symbol, API, name for cuGetProcAddress, first CUDA version with this ABI, handler).
// A handler takes the real function and then its arguments; handlers.h declares them.
// clang-format off
#define DETSHIM_HOOKS(X) \
  X(cuGetProcAddress, driver, "cuGetProcAddress", 11030, on_get_proc_address) \
  X(cuGetProcAddress_v2, driver, "cuGetProcAddress", 12000, on_get_proc_address_v2) \
  X(cuLaunchKernel, driver, "cuLaunchKernel", 4000, Screened<on_launch<NullStream::legacy>>::handle) \
  X(cuLaunchKernel_ptsz, driver, "cuLaunchKernel", 7000, Screened<on_launch<NullStream::per_thread>>::handle) \
  X(cuLaunchKernelEx, driver, "cuLaunchKernelEx", 11060, Screened<on_launch_ex<NullStream::legacy>>::handle) \
  X(cuLaunchKernelEx_ptsz, driver, "cuLaunchKernelEx", 11060, Screened<on_launch_ex<NullStream::per_thread>>::handle) \
  X(cuLaunchCooperativeKernel, driver, "cuLaunchCooperativeKernel", 9000, Screened<on_launch_cooperative<NullStream::legacy>>::handle) \
  X(cuLaunchCooperativeKernel_ptsz, driver, "cuLaunchCooperativeKernel", 9000, Screened<on_launch_cooperative<NullStream::per_thread>>::handle) \
  X(cuDevicePrimaryCtxRetain, driver, "cuDevicePrimaryCtxRetain", 7000, on_primary_context_retain) \
  X(cuCtxCreate_v2, driver, "cuCtxCreate", 3020, on_context_create_v2) \
  X(cuCtxCreate_v3, driver, "cuCtxCreate", 11040, on_context_create_v3) \
  X(cuCtxCreate_v4, driver, "cuCtxCreate", 12050, on_context_create_v4) \
  X(cuCtxDestroy_v2, driver, "cuCtxDestroy", 4000, on_context_destroy) \
  X(cuDevicePrimaryCtxRelease, driver, "cuDevicePrimaryCtxRelease", 7000, on_primary_context_release) \
  X(cuDevicePrimaryCtxRelease_v2, driver, "cuDevicePrimaryCtxRelease", 11000, on_primary_context_release) \
  X(cuDevicePrimaryCtxReset, driver, "cuDevicePrimaryCtxReset", 7000, on_primary_context_release) \
  X(cuDevicePrimaryCtxReset_v2, driver, "cuDevicePrimaryCtxReset", 11000, on_primary_context_release) \
  X(cuModuleUnload, driver, "cuModuleUnload", 2000, on_unload) \
  X(cuLibraryUnload, driver, "cuLibraryUnload", 12000, on_unload) \
  X(cuModuleLoad, driver, "cuModuleLoad", 2000, on_load_file) \
  X(cuModuleLoadData, driver, "cuModuleLoadData", 2000, on_load) \
  X(cuModuleLoadFatBinary, driver, "cuModuleLoadFatBinary", 2000, on_load) \
  X(cuModuleLoadDataEx, driver, "cuModuleLoadDataEx", 2010, on_load_with_options) \
  X(cuLibraryLoadData, driver, "cuLibraryLoadData", 12000, on_load_library<false>) \
  X(cuLibraryLoadFromFile, driver, "cuLibraryLoadFromFile", 12000, on_load_library<true>) \
  X(cuLibraryGetModule, driver, "cuLibraryGetModule", 12000, on_get_part) \
  X(cuLibraryGetKernel, driver, "cuLibraryGetKernel", 12000, on_get_kernel) \
  X(cuModuleGetFunction, driver, "cuModuleGetFunction", 2000, on_get_function) \
  X(cuKernelGetFunction, driver, "cuKernelGetFunction", 12000, on_get_part) \
  X(cuGraphAddKernelNode, driver, "cuGraphAddKernelNode", 10000, AddNode<CUDA_KERNEL_NODE_PARAMS_v1>::handle) \
  X(cuGraphAddKernelNode_v2, driver, "cuGraphAddKernelNode", 12000, AddNode<CUDA_KERNEL_NODE_PARAMS_v2>::handle) \
  X(cuGraphKernelNodeSetParams, driver, "cuGraphKernelNodeSetParams", 10000, SetNode<CUDA_KERNEL_NODE_PARAMS_v1>::handle) \
  X(cuGraphKernelNodeSetParams_v2, driver, "cuGraphKernelNodeSetParams", 12000, SetNode<CUDA_KERNEL_NODE_PARAMS_v2>::handle) \
  X(cuGraphExecKernelNodeSetParams, driver, "cuGraphExecKernelNodeSetParams", 10010, SetExecNode<CUDA_KERNEL_NODE_PARAMS_v1>::handle) \
  X(cuGraphExecKernelNodeSetParams_v2, driver, "cuGraphExecKernelNodeSetParams", 12000, SetExecNode<CUDA_KERNEL_NODE_PARAMS_v2>::handle) \
  X(cuGraphAddNode, driver, "cuGraphAddNode", 12020, AddNode<CUgraphNodeParams>::handle) \
  X(cuGraphAddNode_v2, driver, "cuGraphAddNode", 12030, AddNodeWithEdges::handle) \
  X(cuGraphNodeSetParams, driver, "cuGraphNodeSetParams", 12020, SetNode<CUgraphNodeParams>::handle) \
  X(cuGraphExecNodeSetParams, driver, "cuGraphExecNodeSetParams", 12020, SetExecNode<CUgraphNodeParams>::handle) \
  X(cuGraphKernelNodeGetParams, driver, "cuGraphKernelNodeGetParams", 10000, on_get_node<CUDA_KERNEL_NODE_PARAMS_v1>) \
  X(cuGraphKernelNodeGetParams_v2, driver, "cuGraphKernelNodeGetParams", 12000, on_get_node<CUDA_KERNEL_NODE_PARAMS_v2>) \
  X(cuGraphKernelNodeGetAttribute, driver, "cuGraphKernelNodeGetAttribute", 11000, on_node_attribute) \
  X(cuGraphKernelNodeSetAttribute, driver, "cuGraphKernelNodeSetAttribute", 11000, on_node_attribute) \
  X(cuGraphNodeGetEnabled, driver, "cuGraphNodeGetEnabled", 11060, on_node_enabled<unsigned*>) \
  X(cuGraphNodeSetEnabled, driver, "cuGraphNodeSetEnabled", 11060, on_node_enabled<unsigned>) \
  X(cuGraphDestroyNode, driver, "cuGraphDestroyNode", 10000, on_destroy_node) \
  X(cuGraphAddDependencies, driver, "cuGraphAddDependencies", 10000, Edges<>::handle) \
  X(cuGraphAddDependencies_v2, driver, "cuGraphAddDependencies", 12030, Edges<void*>::handle) \
  X(cuGraphRemoveDependencies, driver, "cuGraphRemoveDependencies", 10000, Edges<>::handle) \
  X(cuGraphRemoveDependencies_v2, driver, "cuGraphRemoveDependencies", 12030, Edges<void*>::handle) \
  X(cuGraphGetNodes, driver, "cuGraphGetNodes", 10000, on_list_nodes<Listed::nodes>) \
  X(cuGraphGetRootNodes, driver, "cuGraphGetRootNodes", 10000, on_list_nodes<Listed::neighbours>) \
  X(cuGraphGetEdges, driver, "cuGraphGetEdges", 10000, Lists<>::edges) \
  X(cuGraphGetEdges_v2, driver, "cuGraphGetEdges", 12030, Lists<CUgraphEdgeData*>::edges) \
  X(cuGraphNodeGetDependencies, driver, "cuGraphNodeGetDependencies", 10000, Lists<>::neighbours<kernel_node_of>) \
  X(cuGraphNodeGetDependencies_v2, driver, "cuGraphNodeGetDependencies", 12030, Lists<CUgraphEdgeData*>::neighbours<kernel_node_of>) \
  X(cuGraphNodeGetDependentNodes, driver, "cuGraphNodeGetDependentNodes", 10000, Lists<>::neighbours<fold_node_of>) \
  X(cuGraphNodeGetDependentNodes_v2, driver, "cuGraphNodeGetDependentNodes", 12030, Lists<CUgraphEdgeData*>::neighbours<fold_node_of>) \
  X(cuGraphInstantiate, driver, "cuGraphInstantiate", 10000, on_instantiate) \
  X(cuGraphInstantiate_v2, driver, "cuGraphInstantiate", 11000, on_instantiate) \
  X(cuGraphInstantiateWithFlags, driver, "cuGraphInstantiateWithFlags", 11040, on_instantiate) \
  X(cuGraphInstantiateWithParams, driver, "cuGraphInstantiateWithParams", 12000, on_instantiate) \
  X(cuGraphInstantiateWithParams_ptsz, driver, "cuGraphInstantiateWithParams", 12000, on_instantiate) \
  X(cuGraphExecUpdate, driver, "cuGraphExecUpdate", 10020, on_update) \
  X(cuGraphExecUpdate_v2, driver, "cuGraphExecUpdate", 12000, on_update) \
  X(cuGraphExecChildGraphNodeSetParams, driver, "cuGraphExecChildGraphNodeSetParams", 11010, on_update_child) \
  X(cuGraphExecDestroy, driver, "cuGraphExecDestroy", 10000, on_destroy_executable) \
  X(cuGraphLaunch, driver, "cuGraphLaunch", 10000, on_graph_launch) \
  X(cuGraphLaunch_ptsz, driver, "cuGraphLaunch", 10000, on_graph_launch) \
  X(cuStreamSynchronize, driver, "cuStreamSynchronize", 2000, on_wait) \
  X(cuStreamSynchronize_ptsz, driver, "cuStreamSynchronize", 7000, on_wait) \
  X(cuEventSynchronize, driver, "cuEventSynchronize", 2000, on_wait) \
  X(cuCtxSynchronize, driver, "cuCtxSynchronize", 2000, on_wait) \
  X(cuCtxSynchronize_v2, driver, "cuCtxSynchronize", 13000, on_wait) \
  X(cuStreamQuery, driver, "cuStreamQuery", 2000, on_wait) \
  X(cuStreamQuery_ptsz, driver, "cuStreamQuery", 7000, on_wait) \
  X(cuEventQuery, driver, "cuEventQuery", 2000, on_wait) \
  X(cuEventElapsedTime, driver, "cuEventElapsedTime", 2000, on_wait) \
  X(cuEventElapsedTime_v2, driver, "cuEventElapsedTime", 12080, on_wait) \
  X(cuMemFreeHost, driver, "cuMemFreeHost", 2000, on_wait) \
  X(cuMemHostUnregister, driver, "cuMemHostUnregister", 4000, on_wait) \
  X(cuLaunchHostFunc, driver, "cuLaunchHostFunc", 10000, on_host_function) \
  X(cuLaunchHostFunc_ptsz, driver, "cuLaunchHostFunc", 10000, on_host_function_ptsz) \
  X(cuStreamAddCallback, driver, "cuStreamAddCallback", 5000, on_stream_callback) \
  X(cuStreamAddCallback_ptsz, driver, "cuStreamAddCallback", 7000, on_stream_callback) \
  X(cuLinkAddData_v2, driver, "cuLinkAddData", 6050, compilers::on_link_data) \
  X(cuLinkAddFile_v2, driver, "cuLinkAddFile", 6050, compilers::on_link_file) \
  X(cudaLaunchKernel, runtime, "", 0, on_runtime_launch) \
  X(cudaLaunchKernel_ptsz, runtime, "", 0, on_runtime_launch) \
  X(cudnnBackendSetAttribute, cudnn, "", 0, cudnn::on_set_attribute) \
  X(cudnnBackendGetAttribute, cudnn, "", 0, cudnn::on_get_attribute) \
  X(cudnnBackendFinalize, cudnn, "", 0, cudnn::on_finalize) \
  X(cudnnBackendExecute, cudnn, "", 0, cudnn::on_execute) \
  X(cudnnBackendDestroyDescriptor, cudnn, "", 0, cudnn::on_destroy) \
  X(cudnnGetConvolutionForwardAlgorithm_v7, cudnn, "", 0, cudnn::on_get_algorithms) \
  X(cudnnFindConvolutionForwardAlgorithm, cudnn, "", 0, cudnn::on_find_algorithms<ConvDirection::forward>) \
  X(cudnnFindConvolutionForwardAlgorithmEx, cudnn, "", 0, cudnn::on_find_algorithms_ex<ConvDirection::forward>) \
  X(cudnnConvolutionForward, cudnn, "", 0, cudnn::on_convolution<ConvDirection::forward>) \
  X(cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnn, "", 0, cudnn::on_get_algorithms) \
  X(cudnnFindConvolutionBackwardDataAlgorithm, cudnn, "", 0, cudnn::on_find_algorithms<ConvDirection::data_gradient>) \
  X(cudnnFindConvolutionBackwardDataAlgorithmEx, cudnn, "", 0, cudnn::on_find_algorithms_ex<ConvDirection::data_gradient>) \
  X(cudnnConvolutionBackwardData, cudnn, "", 0, cudnn::on_convolution<ConvDirection::data_gradient>) \
  X(cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnn, "", 0, cudnn::on_get_algorithms) \
  X(cudnnFindConvolutionBackwardFilterAlgorithm, cudnn, "", 0, cudnn::on_find_algorithms<ConvDirection::filter_gradient>) \
  X(cudnnFindConvolutionBackwardFilterAlgorithmEx, cudnn, "", 0, cudnn::on_find_algorithms_ex<ConvDirection::filter_gradient>) \
  X(cudnnConvolutionBackwardFilter, cudnn, "", 0, cudnn::on_convolution<ConvDirection::filter_gradient>) \
  X(cudnnSetPooling2dDescriptor, cudnn, "", 0, cudnn::on_set_pooling_2d) \
  X(cudnnSetPoolingNdDescriptor, cudnn, "", 0, cudnn::on_set_pooling_nd) \
  X(cudnnSpatialTfSamplerBackward, cudnn, "", 0, cudnn::on_sampler_backward) \
  X(cudnnGetCTCLossWorkspaceSize, cudnn, "", 0, cudnn::on_ctc_workspace) \
  X(cudnnGetCTCLossWorkspaceSize_v8, cudnn, "", 0, cudnn::on_ctc_workspace_v8) \
  X(cudnnCTCLoss, cudnn, "", 0, cudnn::on_ctc_loss) \
  X(cudnnCTCLoss_v8, cudnn, "", 0, cudnn::on_ctc_loss_v8) \
  X(cublasSetAtomicsMode, cublas, "", 0, cublas::on_set_atomics_mode) \
  X(cublasLtMatmulAlgoGetHeuristic, cublas, "", 0, cublas::on_get_heuristic) \
  X(cusparseSpMV_bufferSize, cusparse, "", 0, cusparse::on_matrix_vector<cusparse::Step::size>) \
  X(cusparseSpMV_preprocess, cusparse, "", 0, cusparse::on_matrix_vector<cusparse::Step::prepare>) \
  X(cusparseSpMV, cusparse, "", 0, cusparse::on_matrix_vector<cusparse::Step::run>) \
  X(cusparseSpMM_bufferSize, cusparse, "", 0, cusparse::on_matrix_matrix<cusparse::Step::size>) \
  X(cusparseSpMM_preprocess, cusparse, "", 0, cusparse::on_matrix_matrix<cusparse::Step::prepare>) \
  X(cusparseSpMM, cusparse, "", 0, cusparse::on_matrix_matrix<cusparse::Step::run>) \
  X(cusparseDestroySpMat, cusparse, "", 0, cusparse::on_destroy_matrix) \
  X(nvrtcCompileProgram, compiler, "", 0, compilers::on_options) \
  X(nvJitLinkCreate, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_0, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_1, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_2, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_3, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_4, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_5, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_6, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_8, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_12_9, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_13_0, compiler, "", 0, compilers::on_options) \
  X(__nvJitLinkCreate_13_1, compiler, "", 0, compilers::on_options) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen4halfEE14DoColReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, "", 0, on_bias_column_reduction<DType::f16>) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen4halfEE14DoRowReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, "", 0, on_bias_row_reduction) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen8bfloat16EE14DoColReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, "", 0, on_bias_column_reduction<DType::bf16>) \
  X(_ZN10tensorflow11BiasGradGPUIN5Eigen8bfloat16EE14DoRowReductionEPNS_15OpKernelContextEPS2_PKS2_ii, \
    tensorflow, "", 0, on_bias_row_reduction) \
  X(_ZN10tensorflow11BiasGradGPUIdE14DoColReductionEPNS_15OpKernelContextEPdPKdii, \
    tensorflow, "", 0, on_bias_column_reduction<DType::f64>) \
  X(_ZN10tensorflow11BiasGradGPUIdE14DoRowReductionEPNS_15OpKernelContextEPdPKdii, \
    tensorflow, "", 0, on_bias_row_reduction) \
  X(_ZN10tensorflow11BiasGradGPUIfE14DoColReductionEPNS_15OpKernelContextEPfPKfii, \
    tensorflow, "", 0, on_bias_column_reduction<DType::f32>) \
  X(_ZN10tensorflow11BiasGradGPUIfE14DoRowReductionEPNS_15OpKernelContextEPfPKfii, \
    tensorflow, "", 0, on_bias_row_reduction) \
  X(cuMemcpyHtoD_v2, driver, "cuMemcpyHtoD", 3020, inspect::On<inspect::Copy::upload>::copy_in<inspect::Order::at_once>) \
  X(cuMemcpyHtoD_v2_ptds, driver, "cuMemcpyHtoD", 7000, inspect::On<inspect::Copy::upload>::copy_in<inspect::Order::at_once>) \
  X(cuMemcpyHtoDAsync_v2, driver, "cuMemcpyHtoDAsync", 3020, inspect::On<inspect::Copy::upload>::copy_in<inspect::Order::legacy>) \
  X(cuMemcpyHtoDAsync_v2_ptsz, driver, "cuMemcpyHtoDAsync", 7000, inspect::On<inspect::Copy::upload>::copy_in<inspect::Order::per_thread>) \
  X(cuMemcpyDtoH_v2, driver, "cuMemcpyDtoH", 3020, inspect::On<inspect::Copy::download>::copy_in<inspect::Order::at_once>) \
  X(cuMemcpyDtoH_v2_ptds, driver, "cuMemcpyDtoH", 7000, inspect::On<inspect::Copy::download>::copy_in<inspect::Order::at_once>) \
  X(cuMemcpyDtoHAsync_v2, driver, "cuMemcpyDtoHAsync", 3020, inspect::On<inspect::Copy::download>::copy_in<inspect::Order::legacy>) \
  X(cuMemcpyDtoHAsync_v2_ptsz, driver, "cuMemcpyDtoHAsync", 7000, inspect::On<inspect::Copy::download>::copy_in<inspect::Order::per_thread>) \
  X(cuMemcpy, driver, "cuMemcpy", 4000, inspect::On<inspect::Copy::any>::copy_in<inspect::Order::at_once>) \
  X(cuMemcpy_ptds, driver, "cuMemcpy", 7000, inspect::On<inspect::Copy::any>::copy_in<inspect::Order::at_once>) \
  X(cuMemcpyAsync, driver, "cuMemcpyAsync", 4000, inspect::On<inspect::Copy::any>::copy_in<inspect::Order::legacy>) \
  X(cuMemcpyAsync_ptsz, driver, "cuMemcpyAsync", 7000, inspect::On<inspect::Copy::any>::copy_in<inspect::Order::per_thread>) \
  X(cuMemcpyDtoD_v2, driver, "cuMemcpyDtoD", 3020, inspect::on_change<>) \
  X(cuMemcpyDtoD_v2_ptds, driver, "cuMemcpyDtoD", 7000, inspect::on_change<>) \
  X(cuMemcpyDtoDAsync_v2, driver, "cuMemcpyDtoDAsync", 3020, inspect::on_change<>) \
  X(cuMemcpyDtoDAsync_v2_ptsz, driver, "cuMemcpyDtoDAsync", 7000, inspect::on_change<>) \
  X(cuMemcpy2D_v2, driver, "cuMemcpy2D", 3020, inspect::on_change<>) \
  X(cuMemcpy2D_v2_ptds, driver, "cuMemcpy2D", 7000, inspect::on_change<>) \
  X(cuMemcpy2DAsync_v2, driver, "cuMemcpy2DAsync", 3020, inspect::on_change<>) \
  X(cuMemcpy2DAsync_v2_ptsz, driver, "cuMemcpy2DAsync", 7000, inspect::on_change<>) \
  X(cuMemcpy3D_v2, driver, "cuMemcpy3D", 3020, inspect::on_change<>) \
  X(cuMemcpy3D_v2_ptds, driver, "cuMemcpy3D", 7000, inspect::on_change<>) \
  X(cuMemcpy3DAsync_v2, driver, "cuMemcpy3DAsync", 3020, inspect::on_change<>) \
  X(cuMemcpy3DAsync_v2_ptsz, driver, "cuMemcpy3DAsync", 7000, inspect::on_change<>) \
  X(cuMemcpy2DUnaligned_v2, driver, "cuMemcpy2DUnaligned", 3020, inspect::on_change<>) \
  X(cuMemcpy2DUnaligned_v2_ptds, driver, "cuMemcpy2DUnaligned", 7000, inspect::on_change<>) \
  X(cuMemcpyPeer, driver, "cuMemcpyPeer", 4000, inspect::on_change<>) \
  X(cuMemcpyPeer_ptds, driver, "cuMemcpyPeer", 7000, inspect::on_change<>) \
  X(cuMemcpyPeerAsync, driver, "cuMemcpyPeerAsync", 4000, inspect::on_change<>) \
  X(cuMemcpyPeerAsync_ptsz, driver, "cuMemcpyPeerAsync", 7000, inspect::on_change<>) \
  X(cuMemcpy3DPeer, driver, "cuMemcpy3DPeer", 4000, inspect::on_change<>) \
  X(cuMemcpy3DPeer_ptds, driver, "cuMemcpy3DPeer", 7000, inspect::on_change<>) \
  X(cuMemcpy3DPeerAsync, driver, "cuMemcpy3DPeerAsync", 4000, inspect::on_change<>) \
  X(cuMemcpy3DPeerAsync_ptsz, driver, "cuMemcpy3DPeerAsync", 7000, inspect::on_change<>) \
  X(cuMemsetD8_v2, driver, "cuMemsetD8", 3020, inspect::on_change<>) \
  X(cuMemsetD8_v2_ptds, driver, "cuMemsetD8", 7000, inspect::on_change<>) \
  X(cuMemsetD8Async, driver, "cuMemsetD8Async", 3020, inspect::on_change<>) \
  X(cuMemsetD8Async_ptsz, driver, "cuMemsetD8Async", 7000, inspect::on_change<>) \
  X(cuMemsetD16_v2, driver, "cuMemsetD16", 3020, inspect::on_change<>) \
  X(cuMemsetD16_v2_ptds, driver, "cuMemsetD16", 7000, inspect::on_change<>) \
  X(cuMemsetD16Async, driver, "cuMemsetD16Async", 3020, inspect::on_change<>) \
  X(cuMemsetD16Async_ptsz, driver, "cuMemsetD16Async", 7000, inspect::on_change<>) \
  X(cuMemsetD32_v2, driver, "cuMemsetD32", 3020, inspect::on_change<>) \
  X(cuMemsetD32_v2_ptds, driver, "cuMemsetD32", 7000, inspect::on_change<>) \
  X(cuMemsetD32Async, driver, "cuMemsetD32Async", 3020, inspect::on_change<>) \
  X(cuMemsetD32Async_ptsz, driver, "cuMemsetD32Async", 7000, inspect::on_change<>) \
  X(cuMemsetD2D8_v2, driver, "cuMemsetD2D8", 3020, inspect::on_change<>) \
  X(cuMemsetD2D8_v2_ptds, driver, "cuMemsetD2D8", 7000, inspect::on_change<>) \
  X(cuMemsetD2D8Async, driver, "cuMemsetD2D8Async", 3020, inspect::on_change<>) \
  X(cuMemsetD2D8Async_ptsz, driver, "cuMemsetD2D8Async", 7000, inspect::on_change<>) \
  X(cuMemsetD2D16_v2, driver, "cuMemsetD2D16", 3020, inspect::on_change<>) \
  X(cuMemsetD2D16_v2_ptds, driver, "cuMemsetD2D16", 7000, inspect::on_change<>) \
  X(cuMemsetD2D16Async, driver, "cuMemsetD2D16Async", 3020, inspect::on_change<>) \
  X(cuMemsetD2D16Async_ptsz, driver, "cuMemsetD2D16Async", 7000, inspect::on_change<>) \
  X(cuMemsetD2D32_v2, driver, "cuMemsetD2D32", 3020, inspect::on_change<>) \
  X(cuMemsetD2D32_v2_ptds, driver, "cuMemsetD2D32", 7000, inspect::on_change<>) \
  X(cuMemsetD2D32Async, driver, "cuMemsetD2D32Async", 3020, inspect::on_change<>) \
  X(cuMemsetD2D32Async_ptsz, driver, "cuMemsetD2D32Async", 7000, inspect::on_change<>) \
  X(cuMemcpyBatchAsync, driver, "cuMemcpyBatchAsync", 12080, inspect::on_change<>) \
  X(cuMemcpyBatchAsync_ptsz, driver, "cuMemcpyBatchAsync", 12080, inspect::on_change<>) \
  X(cuMemcpyBatchAsync_v2, driver, "cuMemcpyBatchAsync", 13000, inspect::on_change<>) \
  X(cuMemcpyBatchAsync_v2_ptsz, driver, "cuMemcpyBatchAsync", 13000, inspect::on_change<>) \
  X(cuMemcpyAtoH_v2, driver, "cuMemcpyAtoH", 3020, inspect::on_change<>) \
  X(cuMemcpyAtoH_v2_ptds, driver, "cuMemcpyAtoH", 7000, inspect::on_change<>) \
  X(cuMemcpyAtoHAsync_v2, driver, "cuMemcpyAtoHAsync", 3020, inspect::on_change<>) \
  X(cuMemcpyAtoHAsync_v2_ptsz, driver, "cuMemcpyAtoHAsync", 7000, inspect::on_change<>) \
  X(cuMemcpy3DBatchAsync, driver, "cuMemcpy3DBatchAsync", 12080, inspect::on_change<>) \
  X(cuMemcpy3DBatchAsync_ptsz, driver, "cuMemcpy3DBatchAsync", 12080, inspect::on_change<>) \
  X(cuMemcpy3DBatchAsync_v2, driver, "cuMemcpy3DBatchAsync", 13000, inspect::on_change<>) \
  X(cuMemcpy3DBatchAsync_v2_ptsz, driver, "cuMemcpy3DBatchAsync", 13000, inspect::on_change<>) \
  X(cuStreamWaitValue32, driver, "cuStreamWaitValue32", 8000, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue32_ptsz, driver, "cuStreamWaitValue32", 8000, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue32_v2, driver, "cuStreamWaitValue32", 11070, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue32_v2_ptsz, driver, "cuStreamWaitValue32", 11070, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue64, driver, "cuStreamWaitValue64", 9000, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue64_ptsz, driver, "cuStreamWaitValue64", 9000, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue64_v2, driver, "cuStreamWaitValue64", 11070, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamWaitValue64_v2_ptsz, driver, "cuStreamWaitValue64", 11070, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamBatchMemOp, driver, "cuStreamBatchMemOp", 8000, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamBatchMemOp_ptsz, driver, "cuStreamBatchMemOp", 8000, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamBatchMemOp_v2, driver, "cuStreamBatchMemOp", 11070, inspect::on_change<inspect::Change::wait>) \
  X(cuStreamBatchMemOp_v2_ptsz, driver, "cuStreamBatchMemOp", 11070, inspect::on_change<inspect::Change::wait>) \
  X(cuWaitExternalSemaphoresAsync, driver, "cuWaitExternalSemaphoresAsync", 10000, inspect::on_change<inspect::Change::wait>) \
  X(cuWaitExternalSemaphoresAsync_ptsz, driver, "cuWaitExternalSemaphoresAsync", 10000, inspect::on_change<inspect::Change::wait>) \
  X(cuIpcOpenMemHandle, driver, "cuIpcOpenMemHandle", 4010, inspect::on_open_shared) \
  X(cuIpcOpenMemHandle_v2, driver, "cuIpcOpenMemHandle", 11000, inspect::on_open_shared) \
  X(cuIpcGetMemHandle, driver, "cuIpcGetMemHandle", 4010, inspect::on_change<inspect::Change::share>) \
  X(cuMemExportToShareableHandle, driver, "cuMemExportToShareableHandle", 10020, inspect::on_change<inspect::Change::share>) \
  X(cuMemImportFromShareableHandle, driver, "cuMemImportFromShareableHandle", 10020, inspect::on_change<inspect::Change::share>) \
  X(cuMemPoolExportPointer, driver, "cuMemPoolExportPointer", 11020, inspect::on_change<inspect::Change::share>) \
  X(cuMemPoolImportPointer, driver, "cuMemPoolImportPointer", 11020, inspect::on_change<inspect::Change::share>) \
  X(cuImportExternalMemory, driver, "cuImportExternalMemory", 10000, inspect::on_change<inspect::Change::share>) \
  X(cuMemAlloc_v2, driver, "cuMemAlloc", 3020, inspect::on_change<inspect::Change::allocate>) \
  X(cuMemAllocPitch_v2, driver, "cuMemAllocPitch", 3020, inspect::on_change<inspect::Change::allocate_pitched>) \
  X(cuMemAllocHost_v2, driver, "cuMemAllocHost", 3020, inspect::on_change<inspect::Change::allocate_on_host>) \
  X(cuMemHostAlloc, driver, "cuMemHostAlloc", 2020, inspect::on_change<inspect::Change::allocate_on_host>) \
  X(cuMemHostRegister_v2, driver, "cuMemHostRegister", 6050, inspect::on_change<inspect::Change::register_host>) \
  X(cuMemFree_v2, driver, "cuMemFree", 3020, inspect::on_change<inspect::Change::free>) \
  X(cuMemCreate, driver, "cuMemCreate", 10020, inspect::on_change<>) \
  X(cuMemSetAccess, driver, "cuMemSetAccess", 10020, inspect::on_change<inspect::Change::map>) \
  X(cuMemUnmap, driver, "cuMemUnmap", 10020, inspect::on_change<inspect::Change::unmap>) \
  X(cuMemAllocAsync, driver, "cuMemAllocAsync", 11020, inspect::on_change<inspect::Change::allocate_in_stream>) \
  X(cuMemAllocAsync_ptsz, driver, "cuMemAllocAsync", 11020, inspect::on_change<inspect::Change::allocate_in_stream>) \
  X(cuMemAllocFromPoolAsync, driver, "cuMemAllocFromPoolAsync", 11020, inspect::on_change<inspect::Change::allocate_in_stream>) \
  X(cuMemAllocFromPoolAsync_ptsz, driver, "cuMemAllocFromPoolAsync", 11020, inspect::on_change<inspect::Change::allocate_in_stream>) \
  X(cuMemFreeAsync, driver, "cuMemFreeAsync", 11020, inspect::on_change<inspect::Change::free>) \
  X(cuMemFreeAsync_ptsz, driver, "cuMemFreeAsync", 11020, inspect::on_change<inspect::Change::free>) \
  X(cuStreamBeginCapture_v2, driver, "cuStreamBeginCapture", 10010, inspect::on_change<inspect::Change::begin_capture>) \
  X(cuStreamBeginCapture_v2_ptsz, driver, "cuStreamBeginCapture", 10010, inspect::on_change<inspect::Change::begin_capture>) \
  X(cuStreamBeginCaptureToGraph, driver, "cuStreamBeginCaptureToGraph", 12030, inspect::on_change<inspect::Change::begin_capture>) \
  X(cuStreamBeginCaptureToGraph_ptsz, driver, "cuStreamBeginCaptureToGraph", 12030, inspect::on_change<inspect::Change::begin_capture>) \
  X(cuStreamEndCapture, driver, "cuStreamEndCapture", 10000, inspect::on_change<inspect::Change::end_capture>) \
  X(cuStreamEndCapture_ptsz, driver, "cuStreamEndCapture", 10000, inspect::on_change<inspect::Change::end_capture>)
// clang-format on

// These run before anything else can be relied on, so each is written out: see libc_hooks.cpp.
#define DETSHIM_LIBC_HOOKS(X) X(dlsym) X(dlclose) X(getenv)
