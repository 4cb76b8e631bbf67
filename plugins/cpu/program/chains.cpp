#include "plugins/cpu/program/chains.h"

#include <algorithm>
#include <optional>

namespace tenon::cpu {
namespace {

using Action = Step::Action;

// Each member has a strip of its own, and makes at most 5 links.
constexpr size_t most_members = std::min(Link::most_strips - Link::spare_strips, Link::most / 5);

// For a running value that is the first operand, and for one that is the second.
std::optional<std::array<Link::Op, 2>> binary_links(tn_op op) {
  // clang-format off
  switch (op) {
    case TN_OP_ADD: return {{Link::add, Link::add}};
    case TN_OP_SUB: return {{Link::subtract, Link::subtract_from}};
    case TN_OP_MUL: return {{Link::multiply, Link::multiply}};
    case TN_OP_DIV: return {{Link::divide, Link::divide_into}};
    case TN_OP_MINIMUM: return {{Link::minimum, Link::minimum}};
    case TN_OP_MAXIMUM: return {{Link::maximum, Link::maximum}};
    default: return std::nullopt;
  }
  // clang-format on
}

Link::Op unary_link(const sdk::Instruction& instruction) {
  if (instruction.op == TN_OP_ABS) return Link::abs;
  if (instruction.op == TN_OP_NEG) return Link::negate;
  if (instruction.type == TN_F16) return Link::round_to_half;
  return instruction.type == TN_BF16 ? Link::round_to_brain : Link::call;
}

class Chainer {
 public:
  explicit Chainer(const Sweep& steps) : old_(steps), users_(steps.size()), homes_(steps.size()) {
    for (int s = 0; s < std::ssize(old_); ++s) {
      for (const int arg : old_[s].args) {
        if (arg >= 0) users_[arg].push_back(s);
      }
    }
  }

  // A step that needs nothing of the open chain goes in front of it.
  Sweep run() && {
    new_.reserve(old_.size() + 2);
    for (int s = 0; s < std::ssize(old_); ++s) {
      const Step& step = old_[s];
      if (is_member(s)) {
        if (members_.size() == most_members) close_chain();
        members_.push_back(s);
        continue;
      }
      if (step.action == Action::store ||
          std::ranges::any_of(step.args, [&](int arg) { return is_open(arg); })) {
        close_chain();
      }
      homes_[s].place = copy(step);
      new_.back().stays_in_place = may_stay_in_place(s);
    }
    close_chain();
    return std::move(new_);
  }

 private:
  bool is_member(int s) const {
    const Step& step = old_[s];
    if (step.extent != by_point || step.integers) return false;
    return step.action == Action::store ||
           (step.action == Action::map && std::ranges::none_of(step.args, [&](int arg) {
              return arg >= 0 && old_[arg].integers;
            }));
  }

  bool is_open(int s) const { return std::ranges::find(members_, s) != members_.end(); }

  bool may_stay_in_place(int s) const {
    const Step& step = old_[s];
    const bool spreads = step.action == Action::spread;
    return (spreads || step.action == Action::load || step.action == Action::product) &&
           step.may_borrow && !step.integers && step.args[1] < 0 &&
           std::ranges::all_of(users_[s], [&](int user) {
             return is_member(user) || (old_[user].action == Action::fold && !spreads);
           });
  }

  int copy(Step step) {
    for (int& arg : step.args) arg = arg < 0 ? arg : homes_[arg].place;
    new_.push_back(std::move(step));
    return static_cast<int>(new_.size()) - 1;
  }

  void close_chain() {
    if (members_.empty()) return;
    Step chain{Action::chain};
    links_.clear();
    links_.reserve(3 * members_.size());
    held_ = -1;
    for (int strip = Link::spare_strips; const int s : members_) {
      Step room = old_[s];
      const bool stores = room.action == Action::store;
      room.action = stores ? Action::aim : Action::reserve;
      room.args = {stores ? room.args[0] : -1, -1, -1};
      const bool stays_inside =
          !stores && std::ranges::all_of(users_[s], [&](int user) { return is_open(user); });
      homes_[s] = stays_inside ? Link{.strip = strip++} : Link{.place = copy(room)};
      stores ? hold(old_[s].args[1]) : compute(old_[s]);
      link(Link::put, homes_[s]);
      if (!stores) held_ = s;
    }
    // Most values are only ever the running one.
    chain.links.reserve(links_.size());
    std::ranges::copy_if(links_, std::back_inserter(chain.links), [&](const Link& put) {
      return put.op != Link::put || put.place >= 0 || put.strip < Link::spare_strips ||
             std::ranges::any_of(links_, [&](const Link& other) {
               return other.op != Link::put && other.strip == put.strip;
             });
    });
    new_.push_back(std::move(chain));

    for (const int s : members_) {
      if (old_[s].action != Action::store) continue;
      Step store = old_[s];
      store.args[1] = s;
      copy(store);
    }
    members_.clear();
  }

  void link(Link::Op op, Link operand = {}) {
    operand.op = op;
    links_.push_back(operand);
  }

  void hold(int s) {
    if (std::exchange(held_, s) != s) link(Link::get, homes_[s]);
  }

  void compute(const Step& step) {
    const int a = step.args[0], b = step.args[1];
    const tn_op op = step.instruction->op;
    if (op == TN_OP_MUL && a == b) {
      hold(a);
      link(Link::square);
    } else if (const auto links = binary_links(op)) {
      const bool swapped = held_ == b;
      hold(swapped ? b : a);
      link((*links)[swapped ? 1 : 0], homes_[swapped ? a : b]);
    } else {
      if (b >= 0) {
        hold(b);
        link(Link::put, {.strip = 1});
      }
      hold(a);
      link(unary_link(*step.instruction), {.map = step.map});
    }
  }

  const Sweep& old_;
  std::vector<SmallVector<int, 4>> users_;
  std::vector<Link> homes_;  // for each old step, the new step or the strip that has its value
  Sweep new_;

  SmallVector<int, most_members> members_;  // of the open chain
  std::vector<Link> links_;
  int held_ = -1;  // the step whose value is the running one
};

}  // namespace

Sweep chained(const Sweep& sweep) { return Chainer(sweep).run(); }

}  // namespace tenon::cpu
