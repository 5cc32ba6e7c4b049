// Steers cuSPARSE's sparse-dense products to the algorithms that it documents as deterministic. A product
// that has none is left alone. Either way the scan judges its kernels.
#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>

#include "base/lasting.h"
#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/loader/modules.h"
#include "interpose/report/summary.h"

namespace detshim::cusparse {
namespace {

// The last argument of a product: where its buffer's size goes, or the buffer.
enum class Step : unsigned char { size, prepare, run };

constexpr int kAsItIs = 0;
constexpr int kConjugateTranspose = 2;
constexpr int kCsr = 1;
constexpr int kCoo = 3;
constexpr int kVectorCsrAlgorithm2 = 3;
constexpr int kVectorCooAlgorithm2 = 4;
constexpr int kMatrixCooAlgorithm2 = 2;
constexpr int kMatrixCsrAlgorithm3 = 12;
constexpr int kIndex32 = 2;
constexpr int kNotSupported = 10;
// No algorithm of cuSPARSE's: see multiply_as_coo().
constexpr int kThroughCoo = -1;

// Calls a getter in the library that defines `real`. It returns an int, and perhaps more, which is dropped.
template <class... More, class Subject>
std::optional<int> ask(const void* real, const char* getter, Subject subject) {
  const auto module = module_at(real);
  const auto get =
      reinterpret_cast<int (*)(Subject, int*, More*...)>(module ? module->find(getter) : nullptr);
  int value = 0;
  std::tuple<More...> more;
  const auto call = [&](More&... rest) { return get(subject, &value, &rest...); };
  return get && std::apply(call, more) == 0 ? std::optional(value) : std::nullopt;
}

// Before 12.7 it varies, whatever its documentation says.
bool has_working_algorithm_3(const void* real) {
  return std::pair(ask(real, "cusparseGetProperty", 0).value_or(0),
                   ask(real, "cusparseGetProperty", 1).value_or(0)) >= std::pair(12, 7);
}

// Spells a CSR matrix's rows out at the start of the buffer. `multiply` takes a matrix and the last argument.
template <Step kStep, class Multiply>
int multiply_as_coo(const Module& library, void* handle, void* csr, void* last, const Multiply& multiply) {
  const auto call = [&library](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(library.find(name));
    return function ? function(arguments...) : kNotSupported;
  };
  if (kStep == Step::prepare) return 0;
  std::array<std::int64_t, 3> sizes{};
  std::array<void*, 3> arrays{};
  std::array<int, 4> types{};
  auto& [rows, columns, entries] = sizes;
  auto& [starts, column_ids, values] = arrays;
  auto& [start_type, id_type, base, value_type] = types;
  int status = call("cusparseCsrGet", csr, &rows, &columns, &entries, &starts, &column_ids, &values,
                    &start_type, &id_type, &base, &value_type);
  if (status != 0 || start_type != kIndex32 || id_type != kIndex32 || entries == 0) return kNotSupported;
  const std::size_t own_bytes = (entries * sizeof(int) + 255) / 256 * 256;
  void* coo = nullptr;
  // For the size, any address will do.
  status = call("cusparseCreateCoo", &coo, rows, columns, entries, kStep == Step::size ? column_ids : last,
                column_ids, values, kIndex32, base, value_type);
  if (status != 0) return status;
  if constexpr (kStep == Step::size) {
    status = multiply(coo, last);
    *static_cast<std::size_t*>(last) += own_bytes;
  } else {
    status = call("cusparseXcsr2coo", handle, starts, static_cast<int>(entries), static_cast<int>(rows), last,
                  base);
    if (status == 0) status = multiply(coo, static_cast<std::byte*>(last) + own_bytes);
  }
  call("cusparseDestroySpMat", coo);
  return status;
}

// The deterministic algorithms need larger buffers. So only a product whose buffer was sized here, for that
// matrix, is steered: the program may have a size from anywhere.
struct Sized {
  using Product = std::tuple<void*, int, int, int>;  // the sparse matrix, its form, and both algorithms

  std::mutex mutex;
  std::set<Product> products;
};

Sized& sized() { return immortal<Sized>(); }

// `call` takes the algorithm and the last argument. `choose` gives the deterministic algorithm, if any.
template <Step kStep, class Call, class Choose>
int steer(Sized::Product product, void* last, const Call& call, const Choose& choose) {
  const int asked = std::get<2>(product);
  const std::optional<int> chosen = settings().leaves_alone(kSparseSteering) ? std::nullopt : choose();
  if (!chosen) return call(asked, last);
  std::get<3>(product) = *chosen;
  std::unique_lock lock(sized().mutex, std::defer_lock);
  if constexpr (kStep == Step::size) {
    const int status = call(asked, last);
    std::size_t bytes = 0;
    if (status != 0 || call(*chosen, &bytes) != 0) return status;
    *static_cast<std::size_t*>(last) = std::max(*static_cast<std::size_t*>(last), bytes);
    lock.lock();
    sized().products.insert(product);
    return status;
  } else {
    lock.lock();
    const bool fits = *chosen == asked || sized().products.contains(product);
    lock.unlock();
    if (!fits) return call(asked, last);
    static Tally& counter = tally(Outcome::steered, kSparseSteering, "deterministic algorithm");
    if (kStep == Step::run) counter.add();
    return call(*chosen, last);
  }
}

}  // namespace

template <Step kStep>
int on_matrix_vector(int (*real)(void*, int, void*, void*, void*, void*, void*, int, int, void*),
                     void* handle, int op_a, void* alpha, void* a, void* x, void* beta, void* y, int type,
                     int algorithm, void* last) {
  const auto choose = [&]() -> std::optional<int> {
    const auto format = ask(reinterpret_cast<const void*>(real), "cusparseSpMatGetFormat", a);
    if (op_a != kAsItIs || (format != kCsr && format != kCoo)) return std::nullopt;
    return format == kCsr ? kVectorCsrAlgorithm2 : kVectorCooAlgorithm2;
  };
  return steer<kStep>(
      {a, 1, algorithm, 0}, last,
      [&](int which, void* end) { return real(handle, op_a, alpha, a, x, beta, y, type, which, end); },
      choose);
}

template <Step kStep>
int on_matrix_matrix(int (*real)(void*, int, int, void*, void*, void*, void*, void*, int, int, void*),
                     void* handle, int op_a, int op_b, void* alpha, void* a, void* b, void* beta, void* c,
                     int type, int algorithm, void* last) {
  const auto* library = reinterpret_cast<const void*>(real);
  const auto choose = [&]() -> std::optional<int> {
    const auto format = ask(library, "cusparseSpMatGetFormat", a);
    if (op_a != kAsItIs) return std::nullopt;
    if (format == kCoo) return kMatrixCooAlgorithm2;
    if (format != kCsr || ask<std::int64_t>(library, "cusparseDnMatGetStridedBatch", c) > 1)
      return std::nullopt;
    return op_b != kConjugateTranspose && has_working_algorithm_3(library) ? kMatrixCsrAlgorithm3
                                                                           : kThroughCoo;
  };
  const auto call = [&](int which, void* end) {
    if (which != kThroughCoo) return real(handle, op_a, op_b, alpha, a, b, beta, c, type, which, end);
    return multiply_as_coo<kStep>(module_at(library).value(), handle, a, end, [&](void* coo, void* rest) {
      return real(handle, op_a, op_b, alpha, coo, b, beta, c, type, kMatrixCooAlgorithm2, rest);
    });
  };
  return steer<kStep>({a, 2, algorithm, 0}, last, call, choose);
}

int on_destroy_matrix(int (*real)(void*), void* matrix) {
  {
    const std::scoped_lock lock(sized().mutex);
    std::erase_if(sized().products, [matrix](const auto& product) { return std::get<0>(product) == matrix; });
  }
  return real(matrix);
}

DETSHIM_CUSPARSE_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cusparse
