// Finding plugins, and reporting those that do not load.
#include <elf.h>
#include <sys/stat.h>
#include <tenon/plugin.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/core/support.h"

namespace {

namespace fs = std::filesystem;

class Loader : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::canonical(fs::temp_directory_path()) / "tenon-XXXXXX";
    directory = mkdtemp(pattern.data());
  }
  void TearDown() override {
    unsetenv("TENON_PLUGIN_PATH");
    fs::current_path(home);
    fs::remove_all(directory);
  }

  std::string drop(const std::string& name, const char* file = ODD_PLUGIN) const {
    std::string path = directory + "/libtenon-" + name + ".so";
    fs::copy_file(file, path);
    return path;
  }
  tn::Runtime search() const { return tn::Runtime::create({.directories = {directory}}); }

  // Why the file is not loaded; "loaded" if it is, and "absent" if the report lacks it.
  static std::string verdict(const tn::Runtime& runtime, const std::string& path) {
    for (const tn_plugin_report& line : runtime.plugins()) {
      if (line.path == path) return line.loaded != 0 ? "loaded" : line.reason;
    }
    return "absent";
  }

  fs::path home = fs::current_path();
  std::string directory;
};

TEST_F(Loader, LoadsAnyNameAndALaterMinorVersion) {
  drop("unforeseen_9");
  drop("later");
  const tn::Runtime runtime = search();
  for (const char* id : {"unforeseen_9:0", "later:0"}) {
    const tn::Device device = tn::Device::open(id, {}, runtime);
    const tn::Graph graph;
    graph.output("y", -graph.input("x", tn::f32, {2}));
    EXPECT_EQ(tn::compute(graph, device, {{"x", row(device, {1, 2})}})["y"].read<float>(),
              Floats({-1, -2}));
  }
}

TEST_F(Loader, ReportsEachBrokenPluginAndLoadsTheRest) {
  std::vector<std::pair<std::string, std::string>> reasons{
      {drop("fails"), "no licence"},
      {drop("silent"), "gave no reason"},
      {drop("throws"), "a tantrum"},
      {drop("throws-late"), "unknown exception"},
      {drop("no-table"), "no table"},
      {drop("major"), "major version 2"},
      {drop("short"), "size 16"},
      {drop("bad-name"), "lower-case"},
      {drop("no-run"), "lacks plan_run"},
      {drop("half-set"), "streams and events"},
      {drop("no-driver"), "too old"},
      {drop("no-entry", PLAIN_LIBRARY), "tn_plugin_open"},
      {drop("needy", NEEDY_PLUGIN), "libplain-library.so"},
      {drop("text", __FILE__), "not a shared library"},
      {drop("zz-cpu", CPU_PLUGIN), "loaded"}};
  for (const int bytes : {20, 100, 5000}) {
    reasons.emplace_back(drop("cut" + std::to_string(bytes)), "truncated");
    fs::resize_file(reasons.back().first, bytes);
  }
  reasons.emplace_back(drop("foreign"), "another CPU");
  std::fstream(reasons.back().first).seekp(offsetof(Elf64_Ehdr, e_machine)).put(EM_SPARC);
  reasons.emplace_back(directory + "/libtenon-pipe.so", "not a regular file");
  mkfifo(reasons.back().first.c_str(), 0600);
  reasons.emplace_back(directory + "/libtenon-dangling.so", "No such file");
  fs::create_symlink("nowhere", reasons.back().first);

  const tn::Runtime runtime = search();
  for (const auto& [path, reason] : reasons)
    EXPECT_PRED2(contains, verdict(runtime, path), reason) << path;
  EXPECT_EQ(runtime.plugins().size(), reasons.size());
  EXPECT_EQ(tn::Device::best({}, runtime).id(), "cpu");
}

TEST_F(Loader, GivesTheCauseWhenABackendCannotStart) {
  drop("no-driver");
  drop("no-compiler");
  drop("cpu", CPU_PLUGIN);
  const tn::Runtime runtime = search();
  EXPECT_FAILS(TN_UNAVAILABLE, "too old", tn::Device::open("no-driver:0", {}, runtime));
  EXPECT_EQ(tn::Device::best({}, runtime).id(), "cpu");
  EXPECT_EQ(runtime.extension<tn_plugin>("no-driver", "any").abi_version, TN_ABI_VERSION);
  EXPECT_FAILS(TN_UNAVAILABLE, "compiler is missing",
               tn::Plan(tn::Graph(), tn::Device::open("no-compiler", {}, runtime)));
}

TEST_F(Loader, StartsOnlyTheBackendThatIsAskedFor) {
  drop("no-driver");
  drop("cpu", CPU_PLUGIN);
  std::string log;
  tn::set_log(
      [](void* text, tn_log_level, const char* line) { *static_cast<std::string*>(text) += line; },
      &log);
  const tn::Runtime runtime = search();
  tn::Device::open("cpu", {}, runtime);
  EXPECT_FALSE(contains(log, "too old"));
  runtime.devices();
  EXPECT_TRUE(contains(log, "too old"));
  tn::set_log(nullptr);
}

TEST_F(Loader, FirstOfTwoNamesakesWins) {
  const std::string second = drop("b", EXAMPLE_PLUGIN);
  const std::string first = drop("a", EXAMPLE_PLUGIN);
  const tn::Runtime runtime = search();
  EXPECT_EQ(verdict(runtime, first), "loaded");
  EXPECT_PRED2(contains, verdict(runtime, second), "shadowed by " + first);
  EXPECT_INVALID("shadowed", runtime.load_plugin(EXAMPLE_PLUGIN));
  EXPECT_EQ(runtime.devices().size(), 1U);
}

TEST_F(Loader, ListsEveryDirectoryWhenNothingIsFound) {
  const tn::Runtime runtime =
      tn::Runtime::create({.directories = {directory, directory + "/missing"}});
  EXPECT_FAILS(TN_NOT_FOUND, "searched " + directory + "\n  searched " + directory + "/missing",
               tn::Device::best({}, runtime));
  EXPECT_FAILS(TN_NOT_FOUND, "searched " + directory, tn::Device::open("cpu", {}, runtime));
  EXPECT_FAILS(TN_NOT_FOUND, "No such file", runtime.load_plugin(directory + "/libtenon-none.so"));
  EXPECT_EQ(runtime.plugins().size(), 2U);
}

TEST_F(Loader, SearchesThePathThenBesideTheCore) {
  const std::string plugin = drop("extra");
  setenv("TENON_PLUGIN_PATH", (plugin + ":" + directory + ":" + directory + "/").c_str(), 1);
  const tn::Runtime runtime = tn::Runtime::create();
  const std::vector<std::string> expected{plugin, directory,
                                          fs::canonical(CPU_PLUGIN).parent_path()};
  EXPECT_EQ(runtime.directories(), expected);
  EXPECT_PRED2(contains, runtime.plugins()[0].reason, "Not a directory");
  EXPECT_EQ(tn::Device::open("extra", {}, runtime).id(), "extra:0");
}

TEST_F(Loader, IgnoresTheWorkingDirectory) {
  const std::string plugin = drop("lurking");
  fs::current_path(directory);
  setenv("TENON_PLUGIN_PATH", "::", 1);
  EXPECT_EQ(verdict(tn::Runtime::create(), plugin), "absent");
  fs::remove_all(directory);
  EXPECT_EQ(tn::Device::open("cpu", {}, tn::Runtime::create()).id(), "cpu");
}

}  // namespace
