// cuBLAS and cuSPARSE, with libdetshim.so preloaded.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cusparse.h>

#include <boost/test/unit_test.hpp>

#include "tests/gpu/device_array.h"
#include "tests/gpu/unhooked.h"

namespace detshim::test {
namespace {

// As interpose/steer/cublaslt.cpp takes it to be.
static_assert(sizeof(cublasLtMatmulHeuristicResult_t) == 96);

constexpr float kOne = 1;
constexpr float kZero = 0;

#define DETSHIM_BASELINE(function, name, major) \
  unhooked(&(function), #function, (name ".so." + std::to_string(major)).c_str())
#define DETSHIM_BASELINE_SPARSE(function) DETSHIM_BASELINE(function, "libcusparse", CUSPARSE_VER_MAJOR)

void done(int status) { BOOST_REQUIRE(status == 0); }

// A few long rows, so that several blocks add to each.
struct SparseProduct {
  static constexpr int kRows = 16;
  static constexpr int kColumns = 1 << 16;
  static constexpr int kEntries = kRows * kColumns;

  int width;
  std::vector<double> entries = random_values(DType::f32, kEntries, 1);
  std::vector<double> dense = random_values(DType::f32, std::size_t{1} * kColumns * width, 2);

  static DeviceArray indices(int count, int (*at)(int)) {
    std::vector<double> values(count);
    for (int i = 0; i < count; ++i) values[i] = at(i);
    return {DType::i32, values};
  }

  [[nodiscard]] std::vector<double> reference() const {
    std::vector<double> sums(std::size_t{1} * kRows * width);
    for (int i = 0; i < kEntries; ++i) {
      for (int j = 0; j < width; ++j)
        sums[i / kColumns * width + j] += entries[i] * dense[i % kColumns * width + j];
    }
    return sums;
  }

  // With cuSPARSE's default algorithm.
  [[nodiscard]] DeviceArray run(bool is_csr, bool baseline) const {
    const DeviceArray starts = indices(kRows + 1, [](int i) { return i * kColumns; });
    const DeviceArray rows = indices(kEntries, [](int i) { return i / kColumns; });
    const DeviceArray columns = indices(kEntries, [](int i) { return i % kColumns; });
    const DeviceArray values(DType::f32, entries);
    const DeviceArray in(DType::f32, dense);
    DeviceArray out(DType::f32, std::size_t{1} * kRows * width);
    cusparseHandle_t handle = nullptr;
    cusparseSpMatDescr_t a = nullptr;
    done(cusparseCreate(&handle));
    done(is_csr
             ? cusparseCreateCsr(&a, kRows, kColumns, kEntries, starts.data(), columns.data(), values.data(),
                                 CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F)
             : cusparseCreateCoo(&a, kRows, kColumns, kEntries, rows.data(), columns.data(), values.data(),
                                 CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    const auto multiply = [](auto size, auto product, auto... arguments) {
      std::size_t bytes = 0;
      done(size(arguments..., &bytes));
      const DeviceArray buffer(DType::f32, bytes / 4 + 1);
      done(product(arguments..., buffer.data()));
      ok(cudaDeviceSynchronize());
    };
    constexpr auto kAsItIs = CUSPARSE_OPERATION_NON_TRANSPOSE;
    if (width == 1) {
      cusparseDnVecDescr_t x = nullptr;
      cusparseDnVecDescr_t y = nullptr;
      done(cusparseCreateDnVec(&x, kColumns, in.data(), CUDA_R_32F));
      done(cusparseCreateDnVec(&y, kRows, out.data(), CUDA_R_32F));
      multiply(&cusparseSpMV_bufferSize, baseline ? DETSHIM_BASELINE_SPARSE(cusparseSpMV) : &cusparseSpMV,
               handle, kAsItIs, &kOne, a, x, &kZero, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT);
    } else {
      cusparseDnMatDescr_t b = nullptr;
      cusparseDnMatDescr_t c = nullptr;
      done(cusparseCreateDnMat(&b, kColumns, width, width, in.data(), CUDA_R_32F, CUSPARSE_ORDER_ROW));
      done(cusparseCreateDnMat(&c, kRows, width, width, out.data(), CUDA_R_32F, CUSPARSE_ORDER_ROW));
      multiply(&cusparseSpMM_bufferSize, baseline ? DETSHIM_BASELINE_SPARSE(cusparseSpMM) : &cusparseSpMM,
               handle, kAsItIs, kAsItIs, &kOne, a, b, &kZero, c, CUDA_R_32F, CUSPARSE_SPMM_ALG_DEFAULT);
    }
    done(cusparseDestroySpMat(a));
    done(cusparseDestroy(handle));
    return out;
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(sparse_products_give_one_right_result_where_baseline_varies) {
  int varying = 0;
  for (const int width : {1, 8}) {
    const SparseProduct product{width};
    for (const bool is_csr : {true, false}) {
      const std::size_t baseline = distinct_results(4, [&] { return product.run(is_csr, true).bits(); });
      BOOST_TEST_MESSAGE((is_csr ? "CSR" : "COO")
                         << " times " << width << " columns: baseline gives " << baseline);
      varying += baseline > 1 ? 1 : 0;
      BOOST_TEST(distinct_results(4, [&] { return product.run(is_csr, false).bits(); }) == 1);
      BOOST_TEST(relative_error(product.run(is_csr, false).values(), product.reference()) <= 2e-5);
    }
  }
  BOOST_TEST(varying >= 2);
}

BOOST_AUTO_TEST_CASE(blas_atomics_stay_off) {
  constexpr int kSide = 2048;
  const std::vector<double> matrix = random_values(DType::f32, std::size_t{1} * kSide * kSide, 1);
  const std::vector<double> vector = random_values(DType::f32, kSide, 2);
  std::vector<double> reference(kSide);
  for (int i = 0; i < kSide; ++i) {
    for (int j = 0; j < kSide; ++j)
      reference[i] += matrix[std::min(i, j) * kSide + std::max(i, j)] * vector[j];
  }
  const DeviceArray a(DType::f32, matrix);
  const DeviceArray x(DType::f32, vector);
  cublasHandle_t handle = nullptr;
  done(cublasCreate(&handle));
  const auto product = [&] {
    const DeviceArray y(DType::f32, kSide);
    done(cublasSsymv(handle, CUBLAS_FILL_MODE_LOWER, kSide, &kOne, a.data<float>(), kSide, x.data<float>(), 1,
                     &kZero, y.data<float>(), 1));
    BOOST_TEST(relative_error(y.values(), reference) <= tolerance(DType::f32));
    return y.bits();
  };
  done(DETSHIM_BASELINE(cublasSetAtomicsMode, "libcublas", CUBLAS_VER_MAJOR)(handle, CUBLAS_ATOMICS_ALLOWED));
  BOOST_TEST(distinct_results(8, product) > 1);
  done(cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_ALLOWED));
  BOOST_TEST(distinct_results(8, product) == 1);
}

BOOST_AUTO_TEST_CASE(a_product_that_asks_for_tuning_gets_the_default_algorithm) {
  constexpr int kSide = 32;
  constexpr int kInner = 1 << 14;
  constexpr auto kAutotune = static_cast<cublasGemmAlgo_t>(999);
  const DeviceArray in(DType::f32, random_values(DType::f32, std::size_t{1} * kSide * kInner, 1));
  cublasHandle_t handle = nullptr;
  done(cublasCreate(&handle));
  const auto product = [&](cublasGemmAlgo_t algorithm) {
    const DeviceArray out(DType::f32, std::size_t{1} * kSide * kSide);
    done(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kInner, &kOne, in.data(), CUDA_R_32F,
                      kSide, in.data(), CUDA_R_32F, kInner, &kZero, out.data(), CUDA_R_32F, kSide,
                      CUBLAS_COMPUTE_32F, algorithm));
    return out.bits();
  };
  BOOST_TEST((product(kAutotune) == product(CUBLAS_GEMM_DEFAULT)));
}

BOOST_AUTO_TEST_CASE(every_matmul_that_a_tuner_could_pick_gives_one_right_result) {
  constexpr int kSide = 32;
  constexpr int kInner = 1 << 14;
  constexpr std::size_t kWorkspace = 32 << 20;
  const std::vector<double> values = random_values(DType::f32, std::size_t{1} * kSide * kInner, 1);
  std::vector<double> reference(std::size_t{1} * kSide * kSide);
  for (int i = 0; i < kSide * kSide; ++i) {
    for (int k = 0; k < kInner; ++k)
      reference[i] += values[k * kSide + i % kSide] * values[i / kSide * kInner + k];
  }
  const DeviceArray in(DType::f32, values);
  const DeviceArray workspace(DType::f32, kWorkspace / 4);
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t matmul = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts{};
  done(cublasLtCreate(&handle));
  done(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  done(cublasLtMatrixLayoutCreate(layouts.data(), CUDA_R_32F, kSide, kInner, kSide));
  done(cublasLtMatrixLayoutCreate(&layouts[1], CUDA_R_32F, kInner, kSide, kInner));
  done(cublasLtMatrixLayoutCreate(&layouts[2], CUDA_R_32F, kSide, kSide, kSide));
  done(cublasLtMatmulPreferenceCreate(&preference));
  done(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspace,
                                            sizeof(kWorkspace)));
  const auto results_of_candidates = [&](auto list) {
    std::array<cublasLtMatmulHeuristicResult_t, 10> found{};
    int count = 0;
    done(list(handle, matmul, layouts[0], layouts[1], layouts[2], layouts[2], preference, found.size(),
              found.data(), &count));
    BOOST_TEST(count > 1);
    return distinct_results(count, [&] {
      const DeviceArray out(DType::f32, reference.size());
      done(cublasLtMatmul(handle, matmul, &kOne, in.data(), layouts[0], in.data(), layouts[1], &kZero,
                          out.data(), layouts[2], out.data(), layouts[2], &found[--count].algo,
                          workspace.data(), kWorkspace, nullptr));
      BOOST_TEST(relative_error(out.values(), reference) <= 1e-5);
      return out.bits();
    });
  };
  BOOST_TEST(results_of_candidates(
                 DETSHIM_BASELINE(cublasLtMatmulAlgoGetHeuristic, "libcublasLt", CUBLAS_VER_MAJOR)) > 1);
  BOOST_TEST(results_of_candidates(&cublasLtMatmulAlgoGetHeuristic) == 1);
}

}  // namespace detshim::test
