#include "plugins/cuda/plan/generate/program_code.h"

#include <algorithm>

#include "common/op_table.h"
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"

namespace tenon::cuda {
namespace {

using sdk::Instruction;
using sdk::no_register;
using sdk::Register;
using Kind = Instruction::Kind;

bool once_a_row(const sdk::Program& program, const Instruction& store) {
  const Shape& strides = store.layout.strides;
  return std::all_of(strides.begin() + program.outer_rank, strides.end(),
                     [](const Size& stride) { return stride == 0; });
}

size_t span_axis(const sdk::Program& program, bool down) {
  return (down ? program.outer_rank : program.shape.size()) - 1;
}

const char* register_type(const Instruction& instruction) {
  return is_float(instruction.type) ? "float" : "i64";
}

const char* reduction_name(tn_op op) {
  if (op == TN_OP_ADD) return "op::Add";
  return op == TN_OP_MAXIMUM ? "op::Maximum" : "op::Minimum";
}

// Every register is an array with a value for each point of the span, and each of the struct's
// functions holds all the code that it might need. The compiler drops what is equal or unused.
class ProgramCode {
 public:
  ProgramCode(Writer& out, const sdk::Program& program, int width, bool down)
      : out_(out),
        program_(program),
        width_(width),
        down_(down),
        axis_(span_axis(program, down)),
        depths_(register_depths(program)),
        variation_(program.variation()) {
    // 32-bit arithmetic is faster, and enough if threads past the end cannot overflow it either.
    int64_t reach = largest(out.blueprint(), product(program.shape));
    for (const Instruction& instruction : program.code) {
      if (instruction.storage == sdk::no_storage) continue;
      reach = std::max(reach,
                       largest(out.blueprint(), product(out.storage(instruction.storage).shape)));
    }
    narrow_ = reach < (int64_t{1} << 30);
  }

  void write(std::string_view name) {
    out_.line("struct {} {{", name);
    out_.line("  using Index = {};\n  using Offset = {};", narrow_ ? "u32" : "u64",
              narrow_ ? "i32" : "i64");
    out_.line("  static constexpr int width = {}, passes = {}, reductions = {};", width_,
              reduction_passes(program_), reduction_count(program_));
    out_.line("  static constexpr bool down = {}, stores_points = {}, yields_values = {};", down_,
              stores_points(program_), !program_.has(Kind::store));
    out_.line("  static TN_INLINE Index rows(const Arguments& a) {{ return {}; }}",
              out_.size(program_.rows(), "Index"));
    out_.line("  static TN_INLINE Index columns(const Arguments& a) {{ return {}; }}",
              out_.size(program_.columns(), "Index"));
    write_members();
    write_fetch("fetch_settled", true);
    write_fetch("fetch", false);
    write_run();
    out_.line("}};");
  }

 private:
  int count() const { return static_cast<int>(program_.code.size()); }
  bool is_fetched(Register r) const {
    return program_.code[r].kind == Kind::load && depths_[r] == 0;
  }

  bool is_settled(Register r) const {
    const Instruction& load = program_.code[r];
    return load.args[0] == no_register && out_.is_settled(load.storage);
  }

  void write_members() {
    std::string loaded;
    std::string totals;
    std::string visits;
    for (Register r = 0; r < count(); ++r) {
      const Instruction& instruction = program_.code[r];
      if (is_fetched(r)) loaded += fmt::format("{} r{}[width]; ", register_type(instruction), r);
      if (instruction.kind != Kind::reduce) continue;
      totals += fmt::format("{} r{}[{}]; ", register_type(instruction), r, down_ ? width_ : 1);
      for (int v = 0; v < (down_ ? width_ : 1); ++v) {
        visits += fmt::format(
            "    if constexpr (pass == {0}) visit(mine.r{1}[{3}], other.r{1}[{3}], {2}{{}});\n",
            depths_[r] - 1, r, reduction_name(instruction.op), v);
      }
    }
    out_.line("  struct Loaded {{ {}}};\n  struct Totals {{ {}}};", loaded, totals);
    out_.line("  template <int pass, class Visit>");
    out_.line(
        "  static TN_INLINE void each_total(Totals& mine, const Totals& other, Visit visit) {{\n{} "
        " }}",
        visits);
  }

  void write_coordinates() {
    const std::span shape(program_.shape);
    out_.line("    {}{}", out_.coordinates("row", shape.first(program_.outer_rank), 0, "Index"),
              out_.coordinates("column", shape.subspan(program_.outer_rank), program_.outer_rank,
                               "Index"));
  }

  void write_fetch(std::string_view name, bool settled) {
    std::vector<bool> needed(count(), false);
    for (Register r = count(); r-- > 0;) {
      if (is_fetched(r)) needed[r] = needed[r] || is_settled(r) == settled;
      for (const Register arg : program_.code[r].args) {
        if (needed[r] && arg != no_register) needed[arg] = true;
      }
    }
    out_.line(
        "  static TN_INLINE void {}(const Arguments& a, Index row, Index column, Loaded& loaded) "
        "{{",
        name);
    write_coordinates();
    for (Register r = 0; r < count(); ++r) {
      if (needed[r]) write_value(r);
      if (needed[r] && is_fetched(r) && is_settled(r) == settled) write_load(r);
    }
    out_.line("  }}");
  }

  void write_run() {
    out_.line("  template <int pass>");
    out_.line(
        "  static TN_INLINE void run(const Arguments& a, Index row, Index column, const Loaded& "
        "loaded,");
    out_.line("                            Totals& totals, Exchange x, int at) {{");
    write_coordinates();
    int open = 0;
    // A pass ends where the next one's values begin.
    for (int depth = 0; depth <= reduction_passes(program_); ++depth, ++open) {
      for (Register r = 0; r < count(); ++r) {
        const Instruction& instruction = program_.code[r];
        if (depths_[r] != depth || instruction.kind == Kind::store) continue;
        write_value(r);
        if (instruction.kind == Kind::load && !is_fetched(r)) write_load(r);
      }
      out_.line("    if constexpr (pass == {}) {{", depth);
      for (Register r = 0; r < count(); ++r) {
        const Kind kind = program_.code[r].kind;
        if (kind == Kind::reduce && depths_[r] == depth + 1) write_accumulation(r);
        if (kind == Kind::store && depth == reduction_passes(program_))
          write_store(program_.code[r]);
      }
      if (depth == reduction_passes(program_) && !program_.has(Kind::store)) {
        each_point(fmt::format("x.values[at + v] = r{}[v]", count() - 1));
      }
      out_.line("    }} else {{");
    }
    out_.line("    {}\n  }}", std::string(open, '}'));
  }

  void each_point(std::string_view statement) {
    out_.line("    TN_UNROLL for (int v = 0; v < width; ++v) {};", statement);
  }

  // Declares the register and, unless it is a load, computes it.
  void write_value(Register r) {
    const Instruction& instruction = program_.code[r];
    if (is_fetched(r)) return out_.line("    auto& r{0} = loaded.r{0};", r);
    out_.line("    {} r{}[width];", register_type(instruction), r);
    if (instruction.kind != Kind::load) each_point(fmt::format("r{}[v] = {}", r, expression(r)));
  }

  // A load's guard as a condition. The compiler would not see for itself that the two bounds of a
  // position are one comparison of narrow numbers.
  std::string condition(Register r) const {
    const Instruction& both = program_.code[r];
    if (both.kind != Kind::apply || both.op != TN_OP_MINIMUM)
      return fmt::format("(r{}[v] != 0)", r);
    const Instruction& low = program_.code[both.args[0]];
    const Instruction& high = program_.code[both.args[1]];
    const auto is_size = [&](Register size) {
      const Instruction& number = program_.code[size];
      return number.kind == Kind::number && number.layout.offset.constant() >= 0 &&
             number.layout.offset.constant() <= INT32_MAX;
    };
    if (low.op == TN_OP_GREATER_EQUAL && high.op == TN_OP_LESS && low.args[0] == high.args[0] &&
        program_.code[low.args[0]].kind == Kind::position && is_size(low.args[1]) &&
        program_.code[low.args[1]].layout.offset == 0 && is_size(high.args[1]))
      return fmt::format("(Index(r{}[v]) < Index(r{}[v]))", high.args[0], high.args[1]);
    return condition(both.args[0]) + " & " + condition(both.args[1]);
  }

  std::string offset_of(const Instruction& instruction) {
    return out_.offset(instruction.layout, program_.shape.size(), "Offset", program_.outer_rank);
  }
  std::string step_in_span(const Instruction& instruction) {
    return out_.size(instruction.layout.strides[axis_], "Offset");
  }

  std::string expression(Register r) {
    const Instruction& instruction = program_.code[r];
    std::string args;
    for (const Register arg : instruction.args) {
      if (arg != no_register) args += fmt::format("{}r{}[v]", args.empty() ? "" : ", ", arg);
    }
    switch (instruction.kind) {
      case Kind::number:
        return is_float(instruction.type) ? Writer::real(instruction.numbers[0])
                                          : out_.size(instruction.layout.offset);
      case Kind::position:
        return fmt::format("{} + v * {}", offset_of(instruction), step_in_span(instruction));
      case Kind::cast:
        return fmt::format("{}::cast({})", type_info(instruction.type).name, args);
      case Kind::reduce:
        return fmt::format("totals.r{}[{}]", r, down_ ? "v" : "0");
      case Kind::product:
        return instruction.paired || instruction.weight == 1 ? "x.second[at + v]"
                                                             : "x.first[at + v]";
      case Kind::angle:
        return fmt::format(
            "op::angle({}, __longlong_as_double({:#x}), __longlong_as_double({:#x}))", args,
            std::bit_cast<uint64_t>(instruction.numbers[0]),
            std::bit_cast<uint64_t>(instruction.numbers[1]));
      default:
        return fmt::format("op::{}({})", find_op(instruction.op)->name, args);
    }
  }

  // The span is summed first, which shortens the chain of roundings.
  void write_accumulation(Register r) {
    const char* how = reduction_name(program_.code[r].op);
    const Register from = program_.code[r].args[0];
    if (down_) {
      return each_point(
          fmt::format("totals.r{0}[v] = {1}::combine(totals.r{0}[v], r{2}[v])", r, how, from));
    }
    out_.line("    auto span{} = r{}[0];", r, from);
    each_point(fmt::format("if (v > 0) span{0} = {1}::combine(span{0}, r{2}[v])", r, how, from));
    out_.line("    totals.r{0}[0] = {1}::combine(totals.r{0}[0], span{0});", r, how);
  }

  // Moves the span between `values` and memory. An index that is out of range moves nothing.
  void write_access(const Instruction& access, std::string_view verb, Register values, int width) {
    const std::string step = step_in_span(access);
    std::string at = offset_of(access);
    const Register index = access.args[0];
    const bool varies = index != no_register && (variation_[index] >> axis_ & 1) != 0;
    std::string guard;
    if (index != no_register) {
      guard = fmt::format("if (check_index(a, r{}[v], {}, {}_fault)) ", index,
                          out_.argument(access.index_limit),
                          access.kind == Kind::load ? "read" : "write");
      at += fmt::format(" + Offset(r{}[v]) * {}", index, out_.size(access.index_stride, "Offset"));
    }
    const int together = varies ? 1 : width;
    out_.line(
        "    TN_UNROLL for (int v = 0; v < {}; v += {}) {}{}::{}<{}, {}>(r{} + v, {}, {} + v * {}, "
        "{});",
        width, together, guard, out_.element_type(access.storage), verb, together,
        moves_vectors(access, axis_, together), values, out_.pointer(access.storage), at, step,
        step);
  }

  void write_load(Register r) {
    const Instruction& load = program_.code[r];
    if (load.args[1] != no_register) {
      return each_point(fmt::format("r{}[v] = {}::load_or({}, {}, {}, {}, v * {})", r,
                                    out_.element_type(load.storage), Writer::real(load.numbers[0]),
                                    condition(load.args[1]), out_.pointer(load.storage),
                                    offset_of(load), step_in_span(load)));
    }
    if (load.args[0] != no_register) each_point(fmt::format("r{}[v] = 0", r));
    write_access(load, "load", r, width_);
  }

  void write_store(const Instruction& store) {
    const bool once =
        once_a_row(program_, store) &&
        (store.args[0] == no_register || (variation_[store.args[0]] & program_.inner_axes()) == 0);
    out_.line("    if ({}) {{", once ? "column == 0" : "true");
    write_access(store, "store", store.args[1], once && !down_ ? 1 : width_);
    out_.line("    }}");
  }

  Writer& out_;
  const sdk::Program& program_;
  int width_;
  bool down_;
  size_t axis_;  // of the span
  std::vector<int> depths_;
  std::vector<uint32_t> variation_;
  bool narrow_ = false;
};

}  // namespace

int widest_span(const sdk::Program& program, int limit, bool down) {
  while (!program.shape[span_axis(program, down)].multiple_of(limit)) limit /= 2;
  return limit;
}

int full_span(const Blueprint& blueprint, const sdk::Program& program, bool down) {
  const size_t axis = span_axis(program, down);
  const int64_t points = largest(blueprint, product(program.shape));
  const bool narrow = std::ranges::all_of(program.code, [&](const Instruction& access) {
    if (access.storage == sdk::no_storage) return true;
    const sdk::Storage& storage = blueprint.schedule.storages[access.storage];
    return (type_info(access.type).block_bytes <= 2 && moves_vectors(access, axis, 8)) ||
           largest(blueprint, product(storage.shape)) < points / 8;
  });
  return narrow ? 8 : 4;
}

bool moves_vectors(const Instruction& access, size_t axis, int width) {
  const Shape& strides = access.layout.strides;
  const auto aligned = [&](const Size& size) { return size.multiple_of(width); };
  const bool guarded = access.kind == Kind::load && access.args[1] != no_register;
  return width > 1 && !guarded && strides[axis] == 1 && aligned(access.layout.offset) &&
         aligned(access.index_stride) &&
         std::ranges::count_if(strides, aligned) + 1 == std::ssize(strides);
}

std::vector<int> register_depths(const sdk::Program& program) {
  std::vector<int> depths;
  for (const Instruction& instruction : program.code) {
    int depth = 0;
    for (const Register arg : instruction.args) {
      if (arg != no_register) depth = std::max(depth, depths[arg]);
    }
    depths.push_back(depth + (instruction.kind == Kind::reduce ? 1 : 0));
  }
  return depths;
}

int loaded_words(const sdk::Program& program) {
  int words = 0;
  for (const Instruction& instruction : program.code) {
    if (instruction.kind == Kind::load) words += is_float(instruction.type) ? 1 : 2;
  }
  return words;
}

int reduction_passes(const sdk::Program& program) {
  return std::ranges::max(register_depths(program));
}

int reduction_count(const sdk::Program& program) {
  return static_cast<int>(std::ranges::count(program.code, Kind::reduce, &Instruction::kind));
}

bool stores_points(const sdk::Program& program) {
  return std::ranges::any_of(program.code, [&](const Instruction& instruction) {
    return instruction.kind == Kind::store &&
           (instruction.args[0] != no_register || !once_a_row(program, instruction));
  });
}

int kept_steps(const sdk::Program& program, int64_t columns, int threads, int span, int registers) {
  const int64_t steps = ceil_div(columns, threads * span);
  return steps * span * std::max(loaded_words(program), 1) <= registers ? static_cast<int>(steps)
                                                                        : 0;
}

void write_program(Writer& out, std::string_view name, const sdk::Program& program, int width,
                   bool down) {
  ProgramCode(out, program, width, down).write(name);
}

}  // namespace tenon::cuda
