#include "plugins/cpu/program/steps.h"

#include "plugins/cpu/program/access.h"
#include "plugins/cpu/program/chains.h"

namespace tenon::cpu {
namespace {

using Kind = sdk::Instruction::Kind;
using Action = Step::Action;
using sdk::no_register;
using sdk::Register;

struct Facts {
  Extent extent = uniform;
  int depth = 0;  // how many sweeps must come before it
  int item = 0;
};

int effort_of(const Step& step) {
  constexpr int effort_of_call = 8;
  if (step.extent != by_point || step.action == Action::reserve || step.action == Action::aim)
    return 0;
  if (step.action != Action::chain)
    return step.stays_in_place || (step.action == Action::store && !step.integers) ? 0 : 1;
  const auto calls = std::ranges::count(step.links, Link::call, &Link::op);
  return static_cast<int>(std::ssize(step.links) + calls * effort_of_call);
}

bool fills_buffer(const Step& step) {
  if (step.extent != by_point || step.result < 0) return false;
  const bool is_access = step.action == Action::load || step.action == Action::aim;
  if (is_access && (step.first_extent & by_column) != 0) return true;  // an index along the lines
  return !step.stays_in_place && step.action != Action::aim;
}

class SweepBuilder {
 public:
  SweepBuilder(const sdk::Program& program, const Setup& setup, bool delivers, Steps& steps)
      : code_(program.code),
        setup_(setup),
        delivers_(delivers),
        steps_(steps),
        facts_(code_.size()) {
    for (size_t i = 0; i < code_.size(); ++i) {
      const sdk::Instruction& instruction = code_[i];
      Facts& facts = facts_[i];
      const Shape& strides = instruction.layout.strides;
      int extent = instruction.kind == Kind::product ? by_point : uniform;
      for (size_t axis = 0; axis < strides.size(); ++axis) {
        if (strides[axis] != 0) extent |= axis < program.outer_rank ? by_row : by_column;
      }
      if (extent == by_column && program.rows() == 1) extent = by_point;
      for (const Register arg : instruction.args) {
        if (arg == no_register) continue;
        extent |= facts_[arg].extent;
        facts.depth = std::max(facts.depth, facts_[arg].depth);
      }
      facts.extent = static_cast<Extent>(extent);
      if (instruction.kind == Kind::reduce) {
        facts = {by_row, facts.depth + 1, static_cast<int>(steps.reductions.size())};
        steps.reductions.push_back(&instruction);
        deepest_ = std::max(deepest_, facts.depth);
      } else if (instruction.kind == Kind::load || instruction.kind == Kind::store ||
                 instruction.kind == Kind::position) {
        facts.item = static_cast<int>(steps.accesses.size());
        steps.accesses.push_back(&instruction);
      }
      store_count_ += instruction.kind == Kind::store;
    }
  }

  int deepest() const { return deepest_; }

  // The steps for the stores and reductions that `wanted` picks.
  template <class Wanted>
  Sweep build(Wanted wanted, bool delivers) {
    const auto count = static_cast<Register>(code_.size());
    std::vector<bool> goal(count), needed(count);
    needed.back() = delivers && delivers_;
    for (Register i = count - 1; i >= 0; --i) {
      const bool is_sink = code_[i].kind == Kind::store || code_[i].kind == Kind::reduce;
      goal[i] = is_sink && wanted(code_[i].kind, facts_[i]);
      if (is_sink ? !goal[i] : !needed[i]) continue;
      for (const Register arg : code_[i].args) {
        if (arg != no_register) needed[arg] = true;
      }
    }

    sweep_.clear();
    value_.assign(count, -1);
    spread_.assign(count, -1);
    for (Register i = 0; i < count; ++i) {
      if (goal[i] && code_[i].kind == Kind::reduce)
        add(Action::fold, i, by_point, {argument(code_[i].args[0], by_point), -1, -1});
      if (needed[i] && !is_direct_load(i)) value_[i] = compute(i, facts_[i].extent);
    }
    // Stores come last, so that every load sees memory as it was.
    std::vector<Step> stores;
    for (Register i = 0; i < count; ++i) {
      if (!goal[i] || code_[i].kind != Kind::store) continue;
      compute(i, facts_[i].extent);
      stores.push_back(sweep_.back());
      sweep_.pop_back();
    }
    sweep_.insert(sweep_.end(), stores.begin(), stores.end());
    if (delivers && delivers_)
      add(Action::deliver, count - 1, by_point, {argument(count - 1, by_point), -1, -1});
    sweep_ = chained(sweep_);
    for (Step& step : sweep_) step.effort = effort_of(step);
    assign_slots();
    return std::move(sweep_);
  }

 private:
  // Until assign_slots(), a step's arguments are the numbers of the steps that make them.
  int add(Action action, Register i, Extent extent, std::array<Slot, 3> args) {
    Step step{action, &code_[i], extent, args[0] >= 0 ? sweep_[args[0]].extent : uniform};
    step.integers = holds_integers(code_[code_[i].kind == Kind::store ? code_[i].args[1] : i].type);
    step.item = facts_[i].item;
    step.args = args;
    sweep_.push_back(step);
    return last_step();
  }

  int last_step() const { return static_cast<int>(sweep_.size()) - 1; }

  // Such a position or load, of a bias perhaps, waits for its user: it fills a tile as quickly as a
  // spread does.
  bool is_direct_load(Register i) const {
    return (code_[i].kind == Kind::load || code_[i].kind == Kind::position) &&
           code_[i].args[0] == no_register && code_[i].args[1] == no_register &&
           facts_[i].extent == by_column;
  }

  // The step that gives a register to a step of this extent.
  int argument(Register i, Extent extent) {
    const Extent own = facts_[i].extent;
    int& step = own == extent || own == uniform ? value_[i] : spread_[i];
    if (step < 0)
      step = is_direct_load(i) ? compute(i, extent)
                               : add(Action::spread, i, by_point, {value_[i], -1, -1});
    return step;
  }

  int compute(Register i, Extent extent) {
    const sdk::Instruction& instruction = code_[i];
    const bool is_access = instruction.kind == Kind::load || instruction.kind == Kind::store;
    std::array<Slot, 3> args{-1, -1, -1};
    bool from_integers = false;
    for (size_t a = 0; a < args.size() && instruction.kind != Kind::reduce; ++a) {
      const Register arg = instruction.args[a];
      if (arg == no_register) continue;
      const bool is_index = is_access && a == 0;
      args[a] = argument(arg, is_index ? facts_[arg].extent : extent);
      from_integers = holds_integers(code_[arg].type);
      // An earlier store might overwrite what was borrowed.
      if (instruction.kind == Kind::store && store_count_ > 1) sweep_[args[a]].may_borrow = false;
    }
    Step& step = sweep_[add(action_of(instruction.kind), i, extent, args)];
    if (instruction.kind == Kind::apply)
      step.map = setup_.target.maps.apply(instruction.op, from_integers);
    if (instruction.kind == Kind::cast)
      step.map = setup_.target.maps.cast(from_integers, instruction.type);
    return last_step();
  }

  static Action action_of(Kind kind) {
    // clang-format off
    switch (kind) {
      case Kind::number: return Action::number;
      case Kind::position: return Action::position;
      case Kind::load: return Action::load;
      case Kind::store: return Action::store;
      case Kind::reduce: return Action::total;
      case Kind::product: return Action::product;
      case Kind::angle: return Action::angle;
      default: return Action::map;
    }
    // clang-format on
  }

  // A slot is free again after its value's last use. The latest one freed is the warmest.
  void assign_slots() {
    std::vector<int> last_use(sweep_.size());
    for (int s = last_step(); s >= 0; --s) {
      // A spread that stays in place leaves its users to read its argument.
      const int until = sweep_[s].stays_in_place ? last_use[s] : s;
      sweep_[s].for_each_operand([&](int arg) { last_use[arg] = std::max(last_use[arg], until); });
    }
    SmallVector<Slot, 16> free;
    SmallVector<int, 16> live;
    int used = 0;
    for (int s = 0; s <= last_step(); ++s) {
      Step& step = sweep_[s];
      const auto release = [&](bool floats_only) {
        const auto dies = [&](int made) {
          if (last_use[made] > s || (floats_only && sweep_[made].integers)) return false;
          free.push_back(sweep_[made].result);
          return true;
        };
        live.erase(std::remove_if(live.begin(), live.end(), dies), live.end());
      };
      if (step.action == Action::map && !step.integers) release(true);
      if (step.action != Action::fold && step.action != Action::chain &&
          step.action != Action::store && step.action != Action::deliver) {
        if (free.empty()) free.push_back(used++);
        step.result = free.back();
        free.pop_back();
        live.push_back(s);
      }
      release(false);
      step.for_each_operand([&](Slot& arg) { arg = sweep_[arg].result; });
    }
    steps_.slot_count = std::max(steps_.slot_count, used);
  }

  const std::vector<sdk::Instruction>& code_;
  const Setup& setup_;
  bool delivers_;
  Steps& steps_;
  std::vector<Facts> facts_;
  int deepest_ = 0;
  int store_count_ = 0;

  Sweep sweep_;
  std::vector<int> value_;   // for each register, the step that makes it
  std::vector<int> spread_;  // and the one that spreads it
};

}  // namespace

Steps::Steps(const sdk::Program& program, const Setup& setup, bool delivers) {
  SweepBuilder builder(program, setup, delivers, *this);
  whole = builder.build([](Kind, const Facts&) { return true; }, true);
  for (const Step& step : whole) effort += step.effort;
  fills_buffers = std::ranges::any_of(whole, fills_buffer);
  if (reductions.empty()) return;
  for (int depth = 1; depth <= builder.deepest(); ++depth) {
    sweeps.push_back(builder.build(
        [&](Kind kind, const Facts& facts) { return kind == Kind::reduce && facts.depth == depth; },
        false));
  }
  Sweep last = builder.build(
      [](Kind kind, const Facts& facts) {
        return kind == Kind::store && (facts.extent & by_column) != 0;
      },
      true);
  if (!last.empty()) sweeps.push_back(std::move(last));
  per_row = builder.build(
      [](Kind kind, const Facts& facts) {
        return kind == Kind::store && (facts.extent & by_column) == 0;
      },
      false);
}

}  // namespace tenon::cpu
