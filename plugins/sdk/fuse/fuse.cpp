// Forms the groups, in three sweeps:
//
//   1. From the last group to the first, each program takes in the producers that only it reads.
//      If one of them is a matmul, the program becomes its epilogue.
//   2. Matmuls with one activation become sections of one group.
//   3. Each matmul's activation takes in its producers, norms included.
#include <algorithm>
#include <bit>
#include <map>

#include "plugins/sdk/accesses.h"
#include "plugins/sdk/draft.h"
#include "plugins/sdk/fuse/inline.h"
#include "plugins/sdk/passes.h"
#include "plugins/sdk/prefetch.h"

namespace tenon::sdk {
namespace {

using Kind = Instruction::Kind;

// These bound the time that compiling one kernel takes, and its number of arguments.
constexpr size_t most_instructions = 96;
constexpr size_t most_sections = 4;

// Fills and ranges are cheaper to compute again than to load.
bool is_trivial(const Program& program) {
  return program.code.size() <= 8 && !program.has(Kind::load) && !program.has(Kind::reduce);
}

// Whether all reductions run over the same axes: with `columns`, over the trailing ones.
bool reductions_agree(const Program& draft, const Size* columns) {
  std::optional<uint32_t> expected;
  if (columns != nullptr) {
    expected = 0;
    for (size_t axis = rank_before(draft.shape, *columns).value(); axis < draft.shape.size();
         ++axis) {
      if (draft.shape[axis] != 1) *expected |= 1U << axis;
    }
  }
  for (const Instruction& instruction : draft.code) {
    if (instruction.kind != Kind::reduce) continue;
    const uint32_t axes = reduced_axes(draft, instruction);
    if (axes != expected.value_or(axes)) return false;
    expected = axes;
  }
  return true;
}

// Puts an epilogue's axes in the order of its products, and finds which of those are `paired`.
bool align_with_products(Matmul::Section& section) {
  Program& draft = section.epilogue;
  const auto traversal = [&](const Instruction& instruction) {
    return traversal_of(draft.shape, instruction.layout, product(draft.shape)).value();
  };
  permute_axes(draft,
               traversal(*std::ranges::find(draft.code, Kind::product, &Instruction::kind)).axes);
  const std::optional<size_t> outer_rank = rank_before(draft.shape, section.columns);
  if (!outer_rank) return false;
  for (Instruction& instruction : draft.code) {
    if (instruction.kind != Kind::product) continue;
    const Traversal own = traversal(instruction);
    if (!std::ranges::is_sorted(own.axes)) return false;
    if (own.flipped == 0) continue;
    const size_t axis = std::countr_zero(own.flipped);
    const Size distance = -instruction.layout.strides[axis];
    if (section.weights.size() > 1 || !std::has_single_bit(own.flipped) || axis < *outer_rank ||
        draft.shape[axis] != 2 || !distance.fixed() || distance.constant() > 64 ||
        !std::has_single_bit(static_cast<uint64_t>(distance.constant())) ||
        (section.pair_distance != 0 && section.pair_distance != distance)) {
      return false;
    }
    instruction.paired = true;
    section.pair_distance = distance.constant();
  }
  return true;
}

bool same_activation(const Matmul& a, const Matmul& b) {
  return !a.experts && !b.experts && a.tf32 == b.tf32 && a.batch == b.batch && a.depth == b.depth &&
         a.activation.shape == b.activation.shape && a.activation.code == b.activation.code;
}

// The program that makes a group's result, for groups that have one such program.
Program* result_program(Group& group) {
  auto* matmul = std::get_if<Matmul>(&group.work);
  return matmul != nullptr ? &matmul->sections[0].epilogue : std::get_if<Program>(&group.work);
}

class Fusion {
 public:
  Fusion(Schedule& schedule, std::vector<Users> users)
      : groups_(schedule.groups),
        storages_(schedule.storages),
        alive_(groups_.size(), true),
        users_(std::move(users)) {}

  void run() {
    sweep<Program>();
    // A reduction that has taken in what follows it may now suit a program that came up before.
    only_reductions_ = true;
    if (grew_reductions_) sweep<Program>();
    only_reductions_ = false;
    join_siblings();
    sweep<Matmul>();
    std::erase_if(groups_, [&](const Group& group) { return !alive_[&group - groups_.data()]; });
  }

 private:
  template <class Work>
  void sweep() {
    for (size_t at = groups_.size(); at-- > 0;) {
      prefetch_ahead(groups_, at, -1);
      if (alive_[at] && std::holds_alternative<Work>(groups_[at].work))
        take_in_producers(at, std::is_same_v<Work, Matmul>);
    }
  }

  void count_reads(const Group& group, int change) {
    for (const Access& access : accesses(group)) {
      if (!access.writes) users_[access.storage].readers += change;
    }
  }

  static Program& growing(Group& group, bool activation) {
    return activation ? std::get<Matmul>(group.work).activation : *result_program(group);
  }

  // The latest producer goes first, so that a value's other users are inside by its turn.
  void take_in_producers(size_t at, bool activation) {
    SmallVector<std::pair<size_t, StorageId>, 8> waiting;  // sorted
    const auto offer_loads = [&](const Program& program) {
      for (const Access& access : accesses(program)) {
        const auto& writers = users_[access.storage].writers;
        if (access.writes || writers.size() != 1 ||
            storages_[access.storage].role != Storage::Role::temporary)
          continue;
        const std::pair offer(writers[0], access.storage);
        const auto* place = std::ranges::lower_bound(waiting, offer);
        if (place == waiting.end() || *place != offer) waiting.insert(place, offer);
      }
    };
    offer_loads(growing(groups_[at], activation));
    while (!waiting.empty()) {
      const auto [from, storage] = waiting.back();
      waiting.pop_back();
      if (!take_in(at, from, storage, activation)) continue;
      offer_loads(*result_program(groups_[from]));
      // Its memory is in the cache now, and serves the next join.
      if (!alive_[from]) groups_[from].work = Program();
    }
  }

  // How the program fills the storage, if that is all that it stores.
  enum class Filling { no, by_points, by_rows };

  Filling filling(const Program& program, StorageId storage) const {
    Filling found = Filling::no;
    for (const Instruction& store : program.code) {
      if (store.kind != Kind::store) continue;
      Shape stored = program.shape;
      for (size_t axis = 0; axis < stored.size(); ++axis) {
        if (store.layout.strides[axis] == 0) stored[axis] = 1;
      }
      if (store.storage != storage || !is_contiguous(stored, store.layout) ||
          product(stored) != product(storages_[storage].shape))
        return Filling::no;
      found = stored == program.shape ? Filling::by_points : Filling::by_rows;
    }
    return found;
  }

  // Whether a group would read the same at a later place.
  bool can_wait(size_t from, size_t until) const {
    return std::ranges::none_of(accesses(groups_[from]), [&](const Access& access) {
      const auto& writers = users_[access.storage].writers;
      const size_t* next = std::ranges::upper_bound(writers, from);
      return next != writers.end() && *next < until;
    });
  }

  // Whether the group reads something that it also writes, other than each point its own element.
  static bool overwrites_its_reads(const Group& group) {
    const Accesses all = accesses(group);
    return std::ranges::any_of(all, [&](const Access& write) {
      return write.writes && std::ranges::any_of(all, [&](const Access& read) {
               return !read.writes && read.storage == write.storage &&
                      (read.shape != write.shape || *read.layout != *write.layout || read.indexed ||
                       write.indexed);
             });
    });
  }

  bool take_in(size_t at, size_t from, StorageId storage, bool activation) {
    Group& consumer = groups_[at];
    Group& producer = groups_[from];
    const Program* source = alive_[from] ? result_program(producer) : nullptr;
    if (source == nullptr) return false;
    const Filling fills = filling(*source, storage);
    if (fills == Filling::no || (only_reductions_ && fills != Filling::by_rows) ||
        !can_wait(from, at))
      return false;

    const Program& target = growing(consumer, activation);
    const auto loads = std::ranges::count(target.code, storage, &Instruction::storage);
    const bool is_program = std::holds_alternative<Program>(producer.work);
    const bool trivial = is_program && is_trivial(*source);
    if ((loads != users_[storage].readers && !trivial) || (activation && !is_program) ||
        target.code.size() + loads * source->code.size() > most_instructions) {
      return false;
    }

    // Only a join that could turn out wrong is tried on a copy.
    const bool plain = is_program && !source->has(Kind::reduce) && !reads_state(*source);
    count_reads(consumer, -1);
    bool joined = false;
    if (plain) {
      joined = inline_producer(growing(consumer, activation), *source, trivial);
    } else if (Group trial = consumer;
               (joined = fills == Filling::by_rows ? join_reduction(trial, *source, activation)
                                                   : join_checked(trial, producer, activation))) {
      consumer = std::move(trial);
    }
    count_reads(consumer, 1);
    if (!joined) return false;

    consumer.nodes.insert(consumer.nodes.end(), producer.nodes.begin(), producer.nodes.end());
    if (users_[storage].readers == 0) {
      count_reads(producer, -1);
      alive_[from] = false;
    }
    return true;
  }

  bool reads_state(const Program& program) const {
    return std::ranges::any_of(program.code, [&](const Instruction& instruction) {
      return instruction.kind == Kind::load &&
             storages_[instruction.storage].role == Storage::Role::state;
    });
  }

  // State that a program both loads and stores would be loaded at each point of the new axis.
  bool join_reduction(Group& consumer, const Program& producer, bool activation) {
    auto* program = std::get_if<Program>(&consumer.work);
    const auto writes_state = [&](const Access& access) {
      return access.writes && storages_[access.storage].role == Storage::Role::state;
    };
    if (activation || program == nullptr || std::ranges::any_of(accesses(consumer), writes_state))
      return false;
    const bool joined = inline_reduction(*program, producer) && reductions_agree(*program, nullptr);
    grew_reductions_ = grew_reductions_ || joined;
    return joined;
  }

  bool join_checked(Group& consumer, const Group& producer, bool activation) const {
    if (const auto* matmul = std::get_if<Matmul>(&producer.work)) {
      return join_matmul(consumer, *matmul) && !overwrites_its_reads(consumer);
    }
    Program& target = growing(consumer, activation);
    if (!inline_producer(target, std::get<Program>(producer.work), false)) return false;
    const auto* matmul = std::get_if<Matmul>(&consumer.work);
    if (matmul != nullptr && !activation && target.has(Kind::reduce)) return false;
    return reductions_agree(target, activation ? &matmul->depth : nullptr) &&
           !overwrites_its_reads(consumer);
  }

  // Makes the consumer the matmul's epilogue or, if it is one already, adds a second weight.
  bool join_matmul(Group& consumer, const Matmul& producer) const {
    const Matmul::Section& offered = producer.sections[0];
    Program source = offered.epilogue;
    if (auto* program = std::get_if<Program>(&consumer.work)) {
      if (program->has(Kind::reduce)) return false;
      Matmul matmul = producer;
      matmul.sections[0].epilogue = std::move(*program);
      consumer.work = std::move(matmul);
    } else {
      auto& matmul = std::get<Matmul>(consumer.work);
      std::vector<View>& weights = matmul.sections[0].weights;
      if (weights.size() != 1 || !same_activation(matmul, producer) ||
          offered.weights[0].shape != weights[0].shape ||
          storages_[offered.weights[0].storage].type != storages_[weights[0].storage].type) {
        return false;
      }
      weights.push_back(offered.weights[0]);
      std::ranges::find(source.code, Kind::product, &Instruction::kind)->weight = 1;
    }
    Matmul::Section& section = std::get<Matmul>(consumer.work).sections[0];
    return inline_producer(section.epilogue, source, false) && align_with_products(section);
  }

  // Moves a matmul up to the last one with its activation, where nothing in between is in the way.
  void join_siblings() {
    std::map<StorageId, size_t> last_matmul;
    std::vector<size_t> written_before(storages_.size(), 0);
    std::vector<size_t> used_before(storages_.size(), 0);
    for (size_t at = 0; at < groups_.size(); ++at) {
      prefetch_ahead(groups_, at);
      if (!alive_[at]) continue;
      const Accesses all = accesses(groups_[at]);
      auto* matmul = std::get_if<Matmul>(&groups_[at].work);
      size_t place = at;
      if (matmul != nullptr) {
        size_t& sibling =
            last_matmul.try_emplace(matmul->activation.code[0].storage, at).first->second;
        const auto& other = std::get<Matmul>(groups_[sibling].work);
        const bool free_to_move = std::ranges::all_of(all, [&](const Access& access) {
          return (access.writes ? used_before : written_before)[access.storage] <= sibling;
        });
        if (!free_to_move || other.sections.size() == most_sections ||
            !same_activation(*matmul, other)) {
          sibling = at;
        }
        place = sibling;
      }
      for (const Access& access : all) {
        used_before[access.storage] = std::max(used_before[access.storage], place + 1);
        if (!access.writes) continue;
        written_before[access.storage] = place + 1;
        *std::ranges::lower_bound(users_[access.storage].writers, at) = place;
      }
      if (place != at) move_section(at, place);
    }
  }

  void move_section(size_t from, size_t to) {
    auto& matmul = std::get<Matmul>(groups_[from].work);
    --users_[matmul.activation.code[0].storage].readers;
    std::get<Matmul>(groups_[to].work).sections.push_back(std::move(matmul.sections[0]));
    groups_[to].nodes.insert(groups_[to].nodes.end(), groups_[from].nodes.begin(),
                             groups_[from].nodes.end());
    alive_[from] = false;
  }

  std::vector<Group>& groups_;
  const std::vector<Storage>& storages_;
  bool grew_reductions_ = false;
  bool only_reductions_ = false;
  std::vector<bool> alive_;
  std::vector<Users> users_;  // by storage; only living groups count as readers
};

}  // namespace

void fuse(Schedule& schedule, std::vector<Users> users) {
  Fusion(schedule, std::move(users)).run();
}

}  // namespace tenon::sdk
