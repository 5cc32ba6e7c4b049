#include <boost/test/unit_test.hpp>

#include "tests/gpu/cudnn_support.h"

namespace detshim::test {
namespace {

using Descriptor = std::shared_ptr<void>;

Descriptor create(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  ok(cudnnBackendCreateDescriptor(type, &descriptor));
  return {descriptor, &cudnnBackendDestroyDescriptor};
}

template <class T>
void set(const Descriptor& descriptor, int name, cudnnBackendAttributeType_t type,
         const std::vector<T>& values) {
  ok(cudnnBackendSetAttribute(descriptor.get(), static_cast<cudnnBackendAttributeName_t>(name), type,
                              std::ssize(values), static_cast<const void*>(values.data())));
}
void set(const Descriptor& descriptor, int name, const Numbers& values) {
  set(descriptor, name, CUDNN_TYPE_INT64, values);
}
void link(const Descriptor& descriptor, int name, const Descriptor& child) {
  set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{child.get()});
}

// A program that uses the backend interface the way the frameworks do.
class Backend {
 public:
  Backend(const ConvCase& c, ConvDirection direction) : direction_(direction), data_(c, DType::f32) {
    const int alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA + 6 * static_cast<int>(direction);
    const Descriptor operation = create(std::array{
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR}[static_cast<int>(direction)]);
    const Descriptor convolution = create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set(convolution, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{CUDNN_DATA_FLOAT});
    set(convolution, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
        std::vector{c.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION});
    set(convolution, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {std::ssize(c.image)});
    set(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, c.padding);
    set(convolution, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, c.padding);
    set(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS, c.dilation);
    set(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, c.stride);
    ok(cudnnBackendFinalize(convolution.get()));
    link(operation, alpha + 2, convolution);
    parts_ = {operation, convolution};
    for (int i = 0; i < 3; ++i) {
      const Descriptor tensor = parts_.emplace_back(create(CUDNN_BACKEND_TENSOR_DESCRIPTOR));
      set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{CUDNN_DATA_FLOAT});
      set(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, c.sizes()[i]);
      set(tensor, CUDNN_ATTR_TENSOR_STRIDES, c.strides_of(c.sizes()[i]));
      set(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, {"xwy"[i]});
      set(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {32});
      ok(cudnnBackendFinalize(tensor.get()));
      link(operation, alpha + std::array{4, 3, 5}[i], tensor);
    }
    set(operation, alpha, CUDNN_TYPE_FLOAT, std::vector{1.0F});
    set(operation, alpha + 1, CUDNN_TYPE_FLOAT, std::vector{0.0F});
    ok(cudnnBackendFinalize(operation.get()));
    set(graph_, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{cudnn_handle()});
    link(graph_, CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
    ok(cudnnBackendFinalize(graph_.get()));
  }

  struct Plan {
    Descriptor config;
    Descriptor descriptor;
    std::int64_t workspace_bytes = 0;
  };

  // A plan for each configuration of the heuristics that lacks the note `banned`, and that builds.
  std::vector<Plan> heuristic_plans(int banned = -1, bool baseline = false) {
    std::vector<Plan> plans;
    for (const Descriptor& config : heuristic_configs(baseline)) {
      // Runtime-compiled engines take seconds to build, so baseline's list is cut short.
      if (!has_note(config, banned) && (!baseline || plans.empty())) add_plan(config, plans);
    }
    return plans;
  }

  // 1 for each nondeterministic engine of the heuristics, and 0 for the others.
  std::vector<int> marks(bool baseline) {
    std::vector<int> each;
    for (const Descriptor& config : heuristic_configs(baseline))
      each.push_back(has_note(config, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ? 1 : 0);
    return each;
  }

  // A plan from a list with room for one, whose descriptor the caller may have used before.
  Plan first_plan(const Descriptor& config) {
    std::vector<Plan> plans;
    add_plan(heuristic_configs(false, {config}).at(0), plans);
    return plans.at(0);
  }

  // Plans for the engines, named by index, that cuDNN marks as nondeterministic.
  std::vector<Plan> atomic_plans() {
    std::int64_t engines = 0;
    std::int64_t count = 0;
    ok(cudnnBackendGetAttribute(graph_.get(), CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64,
                                1, &count, &engines));
    std::vector<Plan> plans;
    for (std::int64_t index = 0; index < engines && plans.size() < 2; ++index) {
      const Descriptor engine = parts_.emplace_back(create(CUDNN_BACKEND_ENGINE_DESCRIPTOR));
      link(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph_);
      set(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {index});
      if (cudnnBackendFinalize(engine.get()) != CUDNN_STATUS_SUCCESS) continue;
      const Descriptor config = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
      link(config, CUDNN_ATTR_ENGINECFG_ENGINE, engine);
      if (cudnnBackendFinalize(config.get()) != CUDNN_STATUS_SUCCESS) continue;
      if (has_note(config, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) add_plan(config, plans);
    }
    return plans;
  }

  [[nodiscard]] DeviceArray run(const Plan& plan, bool baseline = false) const {
    return data_.run(direction_, [&](void* x, void* w, void* y) {
      const DeviceArray workspace(DType::f32, plan.workspace_bytes / 4 + 1);
      const Descriptor pack = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
      set(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {'y', 'x', 'w'});
      set(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::vector{y, x, w});
      set(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, std::vector{workspace.data()});
      ok(cudnnBackendFinalize(pack.get()));
      ok((baseline ? DETSHIM_UNHOOKED(cudnnBackendExecute) : &cudnnBackendExecute)(
          cudnn_handle(), plan.descriptor.get(), pack.get()));
      ok(cudaDeviceSynchronize());
    });
  }

  [[nodiscard]] double error(const ConvCase& c, const Plan& plan) const {
    return relative_error(run(plan).values(), reference(c, direction_, data_.values, 1, 0));
  }

 private:
  std::vector<Descriptor> heuristic_configs(bool baseline,
                                            std::vector<Descriptor> configs = std::vector<Descriptor>(64)) {
    const Descriptor heuristics = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    link(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_);
    set(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{CUDNN_HEUR_MODE_A});
    ok(cudnnBackendFinalize(heuristics.get()));
    std::vector<void*> raw;
    raw.reserve(configs.size());
    for (Descriptor& config : configs) {
      if (!config) config = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
      raw.push_back(config.get());
    }
    std::int64_t count = 0;
    ok((baseline ? DETSHIM_UNHOOKED(cudnnBackendGetAttribute) : &cudnnBackendGetAttribute)(
        heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(raw),
        &count, static_cast<void*>(raw.data())));
    configs.resize(count);
    return configs;
  }

  static bool has_note(const Descriptor& config, int note) {
    const Descriptor owned = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    void* engine = owned.get();
    std::int64_t count = 0;
    ok(cudnnBackendGetAttribute(config.get(), CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                &count, static_cast<void*>(&engine)));
    std::array<int, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
    ok(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                notes.size(), &count, notes.data()));
    return std::count(notes.begin(), notes.begin() + count, note) > 0;
  }

  static void add_plan(const Descriptor& config, std::vector<Plan>& plans) {
    Plan plan{config, create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)};
    set(plan.descriptor, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{cudnn_handle()});
    link(plan.descriptor, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    if (cudnnBackendFinalize(plan.descriptor.get()) != CUDNN_STATUS_SUCCESS) return;
    std::int64_t count = 0;
    ok(cudnnBackendGetAttribute(plan.descriptor.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                CUDNN_TYPE_INT64, 1, &count, &plan.workspace_bytes));
    plans.push_back(plan);
  }

  ConvDirection direction_;
  ConvData data_;
  std::vector<Descriptor> parts_;
  Descriptor graph_ = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
};

constexpr double kTf32Tolerance = 2e-3;

template <class Check>
void for_each_problem(const Check& check) {
  for (const ConvCase& c : convolution_cases()) {
    for (const ConvDirection direction : kDirections) {
      BOOST_TEST_INFO_SCOPE(c << ", direction " << static_cast<int>(direction));
      if (c.image.size() > 1) check(c, direction);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(cudnn_backend)

BOOST_AUTO_TEST_CASE(a_tuner_can_run_only_the_first_deterministic_engine_even_with_little_workspace) {
  int short_of_workspace = 0;
  for_each_problem([&](const ConvCase& c, ConvDirection direction) {
    Backend baseline(c, direction);
    const std::string expected =
        baseline.run(baseline.heuristic_plans(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, true).at(0), true)
            .bits();
    Backend rich(c, direction);
    const auto plans = rich.heuristic_plans();
    BOOST_TEST((rich.run(plans.at(0)).bits() == expected));
    BOOST_TEST(rich.error(c, plans[0]) < kTf32Tolerance);
    for (std::size_t i = 1; i < plans.size(); ++i)
      BOOST_CHECK_THROW((void)rich.run(plans[i]), std::runtime_error);

    Backend poor(c, direction);
    auto all = poor.heuristic_plans();
    const auto smallest = all.back();
    short_of_workspace += all.size() > 1;
    BOOST_TEST((poor.run(smallest).bits() == expected));
    all.clear();
    BOOST_TEST((poor.run(smallest).bits() == expected));
  });
  BOOST_TEST(short_of_workspace > 0);
}

BOOST_AUTO_TEST_CASE(deterministic_engines_are_listed_first_and_none_is_lost) {
  std::set<bool> was_in_order;
  for_each_problem([&](const ConvCase& c, ConvDirection direction) {
    std::vector<int> marks = Backend(c, direction).marks(true);
    was_in_order.insert(std::ranges::is_sorted(marks));
    std::ranges::sort(marks);
    BOOST_TEST((Backend(c, direction).marks(false) == marks));
  });
  BOOST_TEST(was_in_order.size() == 2);
}

BOOST_AUTO_TEST_CASE(one_descriptor_used_for_every_list_gets_the_first_engine_of_each) {
  const Descriptor config = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  for_each_problem([&](const ConvCase& c, ConvDirection direction) {
    Backend roomy(c, direction);
    Backend thrifty(c, direction);
    BOOST_TEST(
        (thrifty.run(thrifty.first_plan(config)).bits() == roomy.run(roomy.heuristic_plans().at(0)).bits()));
  });
}

BOOST_AUTO_TEST_CASE(the_programs_ban_on_tensor_cores_is_kept) {
  for_each_problem([](const ConvCase& c, ConvDirection direction) {
    Backend backend(c, direction);
    const auto plans = backend.heuristic_plans(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    BOOST_TEST(backend.error(c, plans.at(0)) < 2e-5);
    BOOST_TEST(distinct_results(3, [&] { return backend.run(plans[0]).bits(); }) == 1);
  });
}

BOOST_AUTO_TEST_CASE(an_atomic_engine_that_the_program_insists_on_is_replaced) {
  std::set<ConvDirection> varying_controls;
  for_each_problem([&](const ConvCase& c, ConvDirection direction) {
    Backend backend(c, direction);
    for (const auto& plan : backend.atomic_plans()) {
      if (distinct_results(5, [&] { return backend.run(plan, true).bits(); }) > 1)
        varying_controls.insert(direction);
      BOOST_TEST(distinct_results(3, [&] { return backend.run(plan).bits(); }) == 1);
      BOOST_TEST(backend.error(c, plan) <= tolerance(DType::f32));
    }
  });
  BOOST_TEST(varying_controls.contains(ConvDirection::data_gradient));
  BOOST_TEST(varying_controls.contains(ConvDirection::filter_gradient));
}

BOOST_AUTO_TEST_CASE(a_first_layers_filter_gradient_takes_the_own_kernel_with_any_workspace) {
  const ConvCase c{64, 3, 32, 1, {66, 66}, {3, 3}, {1, 1}, {0, 0}, {1, 1}};
  Backend baseline(c, ConvDirection::filter_gradient);
  BOOST_TEST_REQUIRE(baseline.marks(true).at(0) == 1);
  const auto atomic = baseline.atomic_plans().at(0);
  BOOST_TEST(distinct_results(5, [&] { return baseline.run(atomic, true).bits(); }) > 1);
  BOOST_TEST(baseline.error(c, atomic) <= tolerance(DType::f32));
  for (const bool is_rich : {true, false}) {
    Backend backend(c, ConvDirection::filter_gradient);
    const auto plans = backend.heuristic_plans();
    for (int turn = 0; turn < 2; ++turn)
      BOOST_TEST((backend.run(is_rich ? plans.front() : plans.back()).bits() == baseline.run(atomic).bits()));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
