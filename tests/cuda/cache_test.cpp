#include <sys/wait.h>

#include <future>

#include "plugins/cuda/compiler/cache.h"
#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

class Cache : public InFolder {
 protected:
  ~Cache() override { unsetenv("TENON_CACHE_MB"); }

  static bool hits(const std::string& source, const cu::SourceOptions& program = {},
                   const cu::CompileOptions& options = {TN_CUDA_CODE_PTX, "sm_80"}) {
    return cu::Program(source, program).compile(options).info().from_cache != 0;
  }
  static std::string key(int number) { return std::string(30, '0') + std::to_string(10 + number); }
  std::vector<fs::path> entries() const { return {fs::directory_iterator(folder / "cache"), {}}; }
};

TEST_F(Cache, EveryInputIsInTheKey) {
  const cu::SourceOptions header{.headers = {{"a.h", "struct a;"}}};
  const std::string source = std::string("#include \"a.h\"\n") + saxpy_source;
  EXPECT_FALSE(hits(source, header));
  EXPECT_TRUE(hits(source, header));
  EXPECT_FALSE(hits(source + " ", header));
  EXPECT_FALSE(hits(source, {.headers = {{"a.h", "struct b;"}}}));
  EXPECT_FALSE(hits(source, header, {TN_CUDA_CODE_CUBIN, "sm_80"}));
  EXPECT_FALSE(hits(source, header, {TN_CUDA_CODE_PTX, "sm_86"}));
  EXPECT_FALSE(hits(source, header, {TN_CUDA_CODE_PTX, "sm_80", {"-DX"}}));
  EXPECT_FALSE(hits(source, header, {TN_CUDA_CODE_PTX, "sm_80", {}, {"saxpy<int>"}}));
  EXPECT_FALSE(hits(source, header, {.target = TN_CUDA_CODE_PTX, .arch = "sm_80", .cache = false}));
}

TEST_F(Cache, AHeaderOnDiskIsNeverStale) {
  const std::string body = "\n__global__ void k(int* p) { *p = N; }";
  const std::string path = folder / "n.h";
  const cu::SourceOptions beside{.name = folder / "k.cu"};
  const std::vector<std::pair<std::string, std::vector<std::string>>> ways{
      {"#include \"n.h\"", {}},
      {"#  include <" + path + ">", {}},
      {"#define NAME \"n.h\"\n#include NAME", {}},
      {"#include <n.h>", {"-I" + folder.string()}},
      {"", {"--pre-include=" + path}}};
  for (const auto& [directive, options] : ways) {
    for (const std::string value : {"1234", "5678"}) {
      write("n.h", "#define N " + value);
      EXPECT_THAT(cu::Program(directive + body, beside)
                      .compile({TN_CUDA_CODE_PTX, "sm_80", options})
                      .bytes(),
                  HasSubstr(value))
          << directive;
    }
  }
}

TEST_F(Cache, ADamagedEntryIsReplaced) {
  hits(empty_source);
  const std::string entry = entries().at(0), good = contents(entry);
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, good.substr(0, good.size() - 1), std::string()}) {
    write(entry, damaged);
    EXPECT_FALSE(hits(empty_source));
    EXPECT_EQ(contents(entry), good);
  }
}

TEST_F(Cache, IsPrivateToTheUser) {
  hits(empty_source);
  EXPECT_EQ(fs::status(folder / "cache").permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entries().at(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(entries().at(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(hits(empty_source));
}

TEST_F(Cache, FollowsXdgAndDoesWithoutAWritableHome) {
  in_fresh_process([&] {
    unsetenv("TENON_CACHE_DIR");
    setenv("XDG_CACHE_HOME", folder.c_str(), 1);
    hits(empty_source);
    EXPECT_FALSE(fs::is_empty(folder / "tenon"));

    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", write("file", "").c_str(), 1);  // not even root can make a folder in it
    EXPECT_FALSE(hits(empty_source));
    EXPECT_FALSE(hits(empty_source));
  });
}

TEST_F(Cache, EvictsTheLongestUnusedAndNothingElse) {
  setenv("TENON_CACHE_MB", "1", 1);
  const cuda::DiskCache cache;
  const std::string third(300 << 10, 'x');
  for (int i = 0; i < 3; ++i) cache.store(key(i), {third});
  write("cache/notes.txt", third + third);
  for (const fs::path& entry : entries()) {
    fs::last_write_time(entry, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  EXPECT_FALSE(cache.find(key(0)).empty());
  EXPECT_FALSE(cache.find(key(2)).empty());
  cache.store(key(3), {third});
  for (int i = 0; i < 4; ++i) EXPECT_EQ(cache.find(key(i)).empty(), i == 1) << i;
  EXPECT_TRUE(fs::exists(folder / "cache/notes.txt"));
}

TEST_F(Cache, ProcessesNeverSeeAPartOfAnEntry) {
  const cuda::DiskCache cache;
  cache.store(key(0), {std::string(100000, 'a')});
  for (char writer = 'a'; writer < 'e'; ++writer) {
    if (fork() != 0) continue;
    for (int round = 0; round < 50; ++round) {
      cache.store(key(0), {std::string(100000, writer)});
      const std::vector<std::string> found = cache.find(key(0));
      if (found.size() != 1 || found[0] != std::string(100000, found[0][0])) _exit(1);
    }
    _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) EXPECT_EQ(status, 0);
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(Cache, ThreadsCompileOneProgramAtOnce) {
  const cu::Program program("__global__ void k(int* p) { *p = N; }");
  std::vector<std::future<cu::Code>> results(4);
  for (int i = 0; i < 4; ++i) {
    results[i] = std::async(std::launch::async, [&, i] {
      return program.compile({TN_CUDA_CODE_PTX, "sm_80", {"-DN=777" + std::to_string(i % 2)}});
    });
  }
  for (int i = 0; i < 4; ++i)
    EXPECT_THAT(results[i].get().bytes(), HasSubstr("777" + std::to_string(i % 2)));
}

}  // namespace
}  // namespace tenon::test
