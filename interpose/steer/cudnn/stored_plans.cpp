#include "interpose/steer/cudnn/stored_plans.h"

#include <nlohmann/json.hpp>

namespace detshim::cudnn {
namespace {

std::vector<std::shared_ptr<Record>> operations_in(const nlohmann::ordered_json& graph) {
  std::map<std::string, std::shared_ptr<Record>> tensors;
  for (const auto& given : graph.at("tensors")) {
    const auto tensor = tensors[given.at("name")] = std::make_shared<Record>();
    const std::string type = given.at("dataType");
    tensor->attributes[kTensorId].integers = {std::ssize(tensors)};
    if (type == "CUDNN_DATA_HALF") tensor->attributes[kTensorDataType].integers = {kHalf};
    if (type == "CUDNN_DATA_BFLOAT16") tensor->attributes[kTensorDataType].integers = {kBfloat16};
  }
  std::vector<std::shared_ptr<Record>> operations;
  for (const auto& node : graph.at("nodes")) {
    Record& operation = *operations.emplace_back(std::make_shared<Record>());
    const auto take = [&](Attribute role, const char* key) {
      operation.attributes[role].records = {tensors.at(node.at(key))};
    };
    const std::string kind = node.at("operation");
    if (kind == "CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR") {
      take(kMatmulB, "matB");
      take(kMatmulC, "matC");
    } else if (kind == "CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR") {
      take(kReductionX, "X");
    } else if (kind == "CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR" &&
               node.at("pointwiseMode") == "CUDNN_POINTWISE_IDENTITY") {
      take(kPointwiseX, "X");
      take(kPointwiseY, "Y");
      const auto options = std::make_shared<Record>();
      options->attributes[kPointwiseMode].integers = {kIdentity};
      operation.attributes[kPointwiseKind].records = {options};
    }
  }
  return operations;
}

}  // namespace

std::vector<std::shared_ptr<Record>> stored_attention_gradient(std::string_view json) {
  // Most of any plan is its code, which is not worth parsing.
  if (json.find("\"SDPA_BWD\"") == std::string_view::npos) return {};
  try {
    return operations_in(nlohmann::ordered_json::parse(json.substr(0, json.find('\0'))).at("operationGraph"));
  } catch (const nlohmann::ordered_json::exception&) {
    return {};
  } catch (const std::out_of_range&) {
    return {};
  }
}

}  // namespace detshim::cudnn
