// The fake driver's graphs. They have kernel nodes only, and a launch prints them in the order of their
// making.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <list>
#include <string>

#include "tests/hooks/fake_driver.h"

namespace {

constexpr int kRefused = 1;

// The start of every version.
struct Description {
  const FakeKernel* kernel;
  std::array<unsigned, 7> shape;
  void** parameters;
  void** extra;
};

struct GeneralDescription {
  std::array<int, 4> type;
  Description kernel;
};

struct Node {
  std::list<Node>* graph;
  std::vector<Node*> dependencies;
  Description description{};
  std::vector<std::string> arguments{};
  std::vector<void*> addresses{};

  int set(const Description& given) {
    std::vector<std::string> copies;
    copies.reserve(given.kernel->parameter_sizes.size());
    for (const std::size_t size : given.kernel->parameter_sizes)
      copies.emplace_back(static_cast<const char*>(given.parameters[copies.size()]), size);
    arguments = std::move(copies);
    addresses.clear();
    for (std::string& bytes : arguments) addresses.push_back(bytes.data());
    description = {given.kernel, given.shape, addresses.data(), nullptr};
    return 0;
  }
};

using Graph = std::list<Node>;

struct Step {
  const Node* node;
  const FakeKernel* kernel;
  bool is_enabled = true;
};
using Executable = std::vector<Step>;

int add(Node** node, Graph* graph, Node** dependencies, std::size_t count, const Description& description) {
  *node = &graph->emplace_back(Node{graph, {dependencies, dependencies + count}});
  return (*node)->set(description);
}

Step& step_of(Executable* executable, const Node* node) {
  return *std::ranges::find(*executable, node, &Step::node);
}

template <class Test>
int list_nodes(Graph* graph, Node** nodes, std::size_t* count, const Test& is_listed) {
  *count = 0;
  for (Node& node : *graph) {
    if (is_listed(node) && nodes) nodes[*count] = &node;
    *count += is_listed(node) ? 1 : 0;
  }
  return 0;
}

}  // namespace

extern "C" {

int cuGraphCreate(Graph** graph) { return *graph = new Graph, 0; }
int cuGraphAddNode_v2(Node** node, Graph* graph, Node** dependencies, void*, std::size_t count,
                      const GeneralDescription* general) {
  return add(node, graph, dependencies, count, general->kernel);
}
int cuGraphAddNode(Node** node, Graph* graph, Node** dependencies, std::size_t count,
                   const GeneralDescription* general) {
  return add(node, graph, dependencies, count, general->kernel);
}
int cuGraphNodeSetParams(Node* node, const GeneralDescription* general) { return node->set(general->kernel); }
[[gnu::alias("cuGraphAddNode_v2")]] decltype(cuGraphAddNode_v2) cuGraphAddNode_v3;
[[gnu::alias("cuGraphNodeSetParams")]] decltype(cuGraphNodeSetParams) cuGraphNodeSetParams_v2;
int cuGraphNodeGetParams(Node* node, GeneralDescription* general) {
  return *general = {{}, node->description}, 0;
}
int cuGraphExecNodeSetParams(Executable* executable, Node* node, const GeneralDescription* general) {
  return step_of(executable, node).kernel = general->kernel.kernel, 0;
}

#define FAKE_KERNEL_NODES(suffix)                                                                     \
  int cuGraphAddKernelNode##suffix(Node** node, Graph* graph, Node** dependencies, std::size_t count, \
                                   const Description* description) {                                  \
    return add(node, graph, dependencies, count, *description);                                       \
  }                                                                                                   \
  int cuGraphKernelNodeSetParams##suffix(Node* node, const Description* description) {                \
    return node->set(*description);                                                                   \
  }                                                                                                   \
  int cuGraphKernelNodeGetParams##suffix(Node* node, Description* description) {                      \
    return *description = node->description, 0;                                                       \
  }                                                                                                   \
  int cuGraphExecKernelNodeSetParams##suffix(Executable* executable, Node* node,                      \
                                             const Description* description) {                        \
    return step_of(executable, node).kernel = description->kernel, 0;                                 \
  }
FAKE_KERNEL_NODES()
FAKE_KERNEL_NODES(_v2)

int cuGraphKernelNodeSetAttribute(Node* node) {
  return std::printf("attribute of %s\n", node->description.kernel->symbol) < 0;
}
int cuGraphNodeGetType(Node*, int* type) { return *type = 0, 0; }
int cuGraphGetNodes(Graph* graph, Node** nodes, std::size_t* count) {
  return list_nodes(graph, nodes, count, [](const Node&) { return true; });
}
int cuGraphNodeGetDependencies(Node* node, Node** nodes, void*, std::size_t* count) {
  // A capture's nodes are small numbers, and have no edges.
  if (std::bit_cast<std::uintptr_t>(node) < 4096) return *count = 0, 0;
  return list_nodes(node->graph, nodes, count,
                    [node](const Node& other) { return std::ranges::count(node->dependencies, &other) > 0; });
}
int cuGraphNodeGetDependentNodes(Node* node, Node** nodes, void*, std::size_t* count) {
  return list_nodes(node->graph, nodes, count,
                    [node](const Node& other) { return std::ranges::count(other.dependencies, node) > 0; });
}
int cuGraphDestroyNode(Node* node) {
  for (Node& other : *node->graph) std::erase(other.dependencies, node);
  return std::erase_if(*node->graph, [node](const Node& other) { return &other == node; }), 0;
}

int cuGraphInstantiateWithFlags(Executable** executable, Graph* graph) {
  *executable = new Executable;
  for (const Node& node : *graph) (*executable)->push_back({&node, node.description.kernel});
  return 0;
}
int cuGraphNodeSetEnabled(Executable* executable, Node* node, unsigned is_enabled) {
  return step_of(executable, node).is_enabled = is_enabled != 0, 0;
}
int cuGraphLaunch(const Executable* executable) {
  if (std::getenv("FAKE_QUIET")) return 0;
  std::printf("graph runs:");
  for (const Step& step : *executable) {
    if (step.is_enabled) std::printf(" %s", step.kernel->symbol);
  }
  return std::puts("") < 0;
}

int cuGraphReleaseUserObject() { return 0; }
int cuGraphChildGraphNodeGetGraph() { return kRefused; }
int cuGraphHostNodeGetParams() { return kRefused; }
int cuGraphHostNodeSetParams() { return kRefused; }
int cuGraphMemcpyNodeGetParams() { return kRefused; }
int cuGraphMemcpyNodeSetParams() { return kRefused; }
int cuGraphMemsetNodeGetParams() { return kRefused; }
int cuGraphMemsetNodeSetParams() { return kRefused; }

}  // extern "C"
