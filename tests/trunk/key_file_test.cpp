#include "trunk/key_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <latch>

namespace ibemu::trunk {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;

struct TrunkKeyFile : testing::Test {
  TrunkKeyFile() {
    EXPECT_NE(mkdtemp(folder.data()), nullptr);
    path = folder + "/key";
  }
  ~TrunkKeyFile() override {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void save(const std::string& text, fs::perms mode = kPrivate) const {
    std::ofstream{path} << text;
    fs::permissions(path, mode);
  }

  std::string refusal() const try {
    read_key_file(path);
    return "none";
  } catch (const std::system_error& error) {
    return error.what();
  }

  std::string folder = "/tmp/ibemu-key-XXXXXX";
  std::string path;
  std::string digits = "00fFa5" + std::string(58, '1');
};

TEST_F(TrunkKeyFile, OfManyThatMakeItAtOnceOneDoesAndAllReadTheSameKey) {
  constexpr int kMakers = 8;
  std::latch start{kMakers};
  std::vector<std::future<std::pair<bool, Key>>> makers(kMakers);
  for (auto& maker : makers) {
    maker = std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      const bool has_made = create_key_file(path);
      return std::pair{has_made, read_key_file(path)};
    });
  }
  int made = 0;
  for (auto& maker : makers) {
    const auto [has_made, key] = maker.get();
    made += has_made ? 1 : 0;
    EXPECT_EQ(key.bytes, read_key_file(path).bytes);
  }
  EXPECT_EQ(made, 1);
  EXPECT_EQ(fs::status(path).permissions(), kPrivate);
  EXPECT_EQ(std::distance(fs::directory_iterator{folder}, {}), 1);
}

TEST_F(TrunkKeyFile, EachNewKeyIsDifferent) {
  ASSERT_TRUE(create_key_file(path) && create_key_file(path + "2"));
  EXPECT_NE(read_key_file(path).bytes, read_key_file(path + "2").bytes);
}

TEST_F(TrunkKeyFile, WhatCopyingAddsChangesNothing) {
  Key expected;
  expected.bytes.fill(0x11);
  std::ranges::copy(std::to_array<std::uint8_t>({0x00, 0xFF, 0xA5}), expected.bytes.begin());
  for (const std::string& text :
       {digits, digits + "\r\n", "\xEF\xBB\xBF" + digits + "\n", " " + digits + " \t\n\n"}) {
    save(text);
    EXPECT_EQ(read_key_file(path).bytes, expected.bytes);
  }
}

TEST_F(TrunkKeyFile, ABadFileIsRefusedWithTheCauseAndIsNeitherQuotedNorReplaced) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {digits.substr(1), "has 63 digits"},
      {digits + "\n" + digits, "has 128 digits"},
      {"0x" + digits.substr(2), "holds other text"},
      {digits + '\0', "is binary or UTF-16"},
      {digits + std::string(5000, ' '), "is too long"}};
  for (const auto& [text, cause] : cases) {
    save(text);
    EXPECT_FALSE(create_key_file(path));
    EXPECT_THAT(refusal(), AllOf(HasSubstr(path + " " + cause), Not(HasSubstr("11111111"))));
  }
}

TEST_F(TrunkKeyFile, AFileThatOthersCanReadOrWriteIsRefused) {
  save(digits, kPrivate | fs::perms::group_read);
  EXPECT_THAT(refusal(), HasSubstr("has mode 0640"));
  save(digits, kPrivate | fs::perms::others_write);
  EXPECT_THAT(refusal(), HasSubstr("has mode 0602"));
}

TEST_F(TrunkKeyFile, AMissingFileOrFolderAndAPipeAreNamed) {
  EXPECT_THAT(refusal(), HasSubstr(path + ": No such file"));
  EXPECT_THAT([&] { create_key_file(path + "/key"); },
              testing::ThrowsMessage<std::system_error>(HasSubstr("is missing, and cannot be")));
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_THAT(refusal(), HasSubstr("is not a regular file"));
}

}  // namespace
}  // namespace ibemu::trunk
