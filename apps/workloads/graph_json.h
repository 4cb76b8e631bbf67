// A graph as JSON, from which bench/torch_graph.py runs it in PyTorch.
#pragma once

#include <tenon/tenon.hpp>

#include <map>

#include "apps/cli/json.h"

namespace tenon::workloads {

// A list of nodes. Inputs are places in that list, and attributes are keyed by their tag's number.
inline cli::Json graph_json(const tn::Graph& graph) {
  cli::Json nodes = cli::Json::array();
  std::map<const tn_value*, size_t> places;
  for (const tn::Value value : graph.values()) {
    const tn_value_info info = value.info();
    cli::Json inputs = cli::Json::array();
    for (const tn::Value input : value.inputs()) inputs.push(places.at(input.get()));
    cli::Json attrs = cli::Json::object();
    for (const tn_attr& attr : tn::List(info.attrs, info.attr_count)) {
      const tn::Shape integers(attr.integers, attr.integers + attr.count);
      attrs.set(std::to_string(attr.tag),
                attr.tag >= TN_ATTR_VALUE ? cli::Json(attr.real) : cli::Json(integers));
    }
    nodes.push(cli::Json::object({{"op", tn_op_name(info.op)},
                                  {"name", info.name},
                                  {"type", tn::type_name(info.type)},
                                  {"shape", value.shape()},
                                  {"inputs", inputs},
                                  {"attrs", attrs}}));
    places.emplace(value.get(), places.size());
  }
  return nodes;
}

}  // namespace tenon::workloads
