#include "tests/models/fixture.h"

#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

nlohmann::json member_of(const std::string& json, const std::string& pointer) {
  return nlohmann::json::parse(json).at(nlohmann::json::json_pointer(pointer));
}

std::string shell_word(const std::string& word) {
  std::string quoted = " '";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string{letter};
  return quoted + "'";
}

}  // namespace

double Outcome::number(const std::string& pointer) const { return member_of(out, pointer); }
size_t Outcome::count(const std::string& pointer) const { return member_of(out, pointer).size(); }
std::string Outcome::text(const std::string& pointer) const { return member_of(out, pointer); }
std::vector<int32_t> Outcome::tokens(const std::string& pointer) const {
  return member_of(out, pointer);
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "exit " << outcome.code << "\nstdout: " << outcome.out
                << "\nstderr: " << outcome.err;
}

testing::AssertionResult failed_with(const Outcome& outcome, const Words& phrases, int code) {
  const bool said = std::all_of(phrases.begin(), phrases.end(), [&](const std::string& phrase) {
    return outcome.err.find(phrase) != std::string::npos;
  });
  return testing::AssertionResult(outcome.code == code && outcome.out.empty() && said) << outcome;
}

std::string read_bytes(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_bytes(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::vector<float> read_floats(const std::string& path, const std::string& tensor) {
  const tn::File file(path);
  const tn::FileTensor found = file.tensor(tensor);
  EXPECT_EQ(found.type, tn::f32);
  const auto* first = static_cast<const float*>(found.data);
  return {first, first + found.elements()};
}

std::string random_text(size_t length, uint32_t seed) {
  std::mt19937 random(seed);
  std::string text(length, ' ');
  for (char& letter : text) letter = "abcdefghijklmnopqrstuvwxyz    "[random() % 30];
  return text;
}

std::vector<int32_t> tokens_of(const std::string& text, bool bos) {
  std::vector<int32_t> tokens(bos ? 1 : 0, TinyModel::bos);
  for (const unsigned char byte : text) tokens.push_back(byte);
  return tokens;
}

void InFolder::SetUp() {
  home_ = fs::current_path();
  folder_ = testing::TempDir() + "tenon-models-XXXXXX";
  ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  fs::create_directory(folder_ + "/files");
  fs::current_path(folder_ + "/files");
}

void InFolder::TearDown() {
  fs::current_path(home_);
  fs::remove_all(folder_);
}

Outcome InFolder::run(const Words& arguments, const std::string& prefix) const {
  std::string line =
      prefix + shell_word(fs::read_symlink("/proc/self/exe").parent_path() / "tenon");
  for (const std::string& word : arguments) line += shell_word(word);
  line += " --device " + device_id + " >../out 2>../err";
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_bytes("../out"), read_bytes("../err")};
}

Outcome InFolder::tenon(const Words& arguments) const {
  Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.code, 0) << outcome;
  return outcome;
}

Words InFolder::files() {
  Words names;
  for (const auto& entry : fs::directory_iterator(".")) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

void OnDevice::SetUp() {
  InFolder::SetUp();
  device_id = GetParam();
  try {
    device = tn::Device::open(device_id);
  } catch (const tn::Error& error) {
    if (device_id == "cpu") throw;
    GTEST_SKIP() << error.what();
  }
}

}  // namespace tenon::test
