#include "plugins/sdk/accesses.h"

namespace tenon::sdk {
namespace {

struct AccessList {
  Accesses all;

  void read(const View& view) { all.push_back({view.storage, false, &view.shape, &view.layout}); }
  void write(const View& view) { all.push_back({view.storage, true, &view.shape, &view.layout}); }
  void read(const std::optional<View>& view) {
    if (view) read(*view);
  }

  void operator()(const Program& program) {
    for (const Instruction& instruction : program.code) {
      if (instruction.storage == no_storage) continue;
      all.push_back({instruction.storage, instruction.kind == Instruction::Kind::store,
                     &program.shape, &instruction.layout, instruction.args[0] != no_register});
    }
  }
  void operator()(const Matmul& matmul) {
    (*this)(matmul.activation);
    if (matmul.experts) read(matmul.experts->ids);
    for (const Matmul::Section& section : matmul.sections) {
      for (const View& weight : section.weights) read(weight);
      (*this)(section.epilogue);
    }
  }
  void operator()(const Attention& attention) {
    read(attention.queries);
    read(attention.keys);
    read(attention.values);
    read(attention.lengths);
    read(attention.mask);
    write(attention.result);
  }
  void operator()(const Scan& scan) {
    read(scan.source);
    write(scan.result);
  }
  void operator()(const Sort& sort) {
    read(sort.source);
    write(sort.result);
  }
  void operator()(const Scatter& scatter) {
    read(scatter.indices);
    read(scatter.updates);
    write(scatter.target);
  }
  void operator()(const Quantize& quantize) {
    read(quantize.source);
    read(quantize.importance);
    all.push_back({quantize.result, true, &quantize.source.shape, nullptr});
  }
  void operator()(const Custom& custom) {
    for (const View& input : custom.inputs) read(input);
    write(custom.result);
  }
};

}  // namespace

Accesses accesses(const Program& program) {
  AccessList list;
  list(program);
  return std::move(list.all);
}

Accesses accesses(const Group& group) {
  AccessList list;
  std::visit(list, group.work);
  return std::move(list.all);
}

}  // namespace tenon::sdk
