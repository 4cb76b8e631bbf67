// Null, foreign and huge arguments, to every public function.
#include "tests/faults/arguments.h"

#include <gmock/gmock.h>

namespace {

bool has_pattern(const std::string& text, const char* pattern) {
  return testing::Value(text, testing::ContainsRegex(pattern));
}

class Sweeper {
 public:
  Sweeper(const Sweep& what, tn::Device home, tn::Device foreign)
      : what_(what), home_(std::move(home)), foreign_(std::move(foreign)) {}

  template <class Result, class... Parameters>
  void spoil_each(Result (*function)(Parameters...), const std::string& name, const char* list) {
    if (!has_pattern(name, what_.functions)) return;
    const std::vector<std::string> declared = declarations(list);
    const std::vector<bool> is_pointer{std::is_pointer_v<Parameters>...};
    for (size_t spoilt = 0; spoilt < sizeof...(Parameters); ++spoilt) {
      const std::string label = name + "(" + declared[spoilt] + ")";
      if (!has_pattern(label, what_.parameters)) continue;
      if (what_.spoil == Spoil::null && !is_pointer[spoilt]) continue;
      Arguments maker(home_, foreign_);
      [[maybe_unused]] size_t next = 0;
      const std::tuple<Parameters...> arguments{
          argument<Parameters>(maker, declared, next, spoilt)...};
      tn_set_error(TN_OK, "");
      if constexpr (std::is_void_v<Result>) {
        // Such as tn_plan_release(NULL), which need only return.
        if (what_.spoil == Spoil::null) std::apply(function, arguments);
      } else {
        judge(label, is_refusal(std::apply(function, arguments)),
              std::is_same_v<Result, tn_status>);
      }
      ++calls;
    }
  }

  int calls = 0;

 private:
  static std::vector<std::string> declarations(const char* list) {
    std::vector<std::string> all;
    std::istringstream text(list);
    for (std::string one; std::getline(text >> std::ws, one, ',');) all.push_back(one);
    return all;
  }

  template <class T>
  T argument(Arguments& maker, const std::vector<std::string>& declared, size_t& next,
             size_t spoilt) const {
    const size_t position = next++;
    return maker.make<T>(declared[position].substr(declared[position].rfind(' ') + 1),
                         position == spoilt ? what_.spoil : Spoil::none);
  }

  static bool is_refusal(tn_status status) {
    return status != TN_OK && status != TN_INTERNAL_ERROR;
  }
  static bool is_refusal(const void* pointer) { return pointer == nullptr; }
  static bool is_refusal(int64_t number) { return number == -1; }
  static bool is_refusal(uint64_t count) { return count == 0; }
  static bool is_refusal(uint32_t count) { return count == 0; }

  // The message shows that the call failed for the right reason. Getters leave none.
  void judge(const std::string& label, bool refused, bool has_status) const {
    const std::string error = tn_last_error();
    const bool explained = has_pattern(error, what_.message);
    if (has_pattern(label, what_.allowed)) {
      EXPECT_FALSE(explained) << label << ": " << error;
    } else {
      EXPECT_TRUE(refused && (explained || (error.empty() && !has_status)))
          << label << ": " << error;
    }
  }

  Sweep what_;
  tn::Device home_, foreign_;
};

}  // namespace

int sweep(const Sweep& what, const tn::Device& home, const tn::Device& foreign) {
  Sweeper sweeper(what, home, foreign);
#define TN_FUNCTION(name, parameters) sweeper.spoil_each(name, #name, parameters);
#include "functions.inc"
  return sweeper.calls;
}

namespace {

using EveryFunction = Machine;

constexpr const char* all_but_cuda = "^tn_([^c]|c[^u]|cu[^d])";

TEST_F(EveryFunction, RefusesNullUnlessItsHeaderAllowsIt) {
  const char* optional =
      "tn_runtime\\* runtime| options\\)| (release|owner|user)\\)|tn_set_error|"
      "(buffer|tensor|event_record|plan_run).*tn_stream\\* stream|tn_device_open.* id\\)|"
      "(graph_constant|graph_state|set_name).* name\\)|tn_graph_memory.* out_|"
      "tn_tensor_view.* strides|(graph_place|plan_describe|dlpack).* device\\)";
  EXPECT_GT(sweep({all_but_cuda, Spoil::null, ".", optional, "NULL|needs a name"}, cpu, {}), 350);
}

TEST_F(EveryFunction, RefusesAnotherDevicesStream) {
  const char* takes_any = "^tn_stream_";
  for (const tn::Device& other : {gpu1, cpu}) {
    EXPECT_GT(
        sweep({all_but_cuda, Spoil::foreign, "\\(tn_stream\\* ", takes_any, "the stream is of"},
              gpu, other),
        12);
  }
}

TEST_F(EveryFunction, RefusesSizesThatOverflow) {
  const char* sizes = "uint64_t (bytes|[a-z_]*offset)|uint32_t rank|\\* (shape|kernel)\\)";
  const char* says =
      "overflow|limit|do not fit|does not fit|not [0-9]{10}|for [0-9]{10}|lack only|broadcast";
  EXPECT_GT(sweep({all_but_cuda, Spoil::huge, sizes, "^$", says}, cpu, {}), 40);
}

}  // namespace
