#include "io/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <istream>
#include <iterator>

#include "io/text_file.h"
#include "testing/matchers.h"
#include "testing/temp_dir.h"

namespace dovetail::internal {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

auto Refused(const std::string& text) {
  return FailsWith(absl::StatusCode::kInvalidArgument, text);
}

// Several chunks long, and different throughout.
std::string LongText() {
  std::string text;
  for (int i = 0; i < 100'000; ++i) text += std::to_string(i) + "\n";
  return text;
}

std::string Gzipped(std::string_view text) {
  const TempDir dir;
  EXPECT_THAT(WriteTextFile(dir.Path("a.gz"), text), IsOk());
  return dir.Read("a.gz");
}

TEST(ReadFile, GzipIsKnownByItsContentAndNotItsName) {
  const TempDir dir;
  const std::string text = LongText();
  EXPECT_THAT(Gzipped(text), StartsWith("\x1f\x8b"));
  EXPECT_TRUE(Must(ReadTextFile(dir.Write("a.txt", Gzipped(text)))) == text);
  EXPECT_EQ(Must(ReadTextFile(dir.Write("plain.gz", "plain"))), "plain");
  EXPECT_EQ(Must(ReadTextFile(dir.Write("two", Gzipped("a") + Gzipped("b")))), "ab");
}

TEST(ReadFile, IsAlsoAStream) {
  const TempDir dir;
  const std::string text = LongText();
  InputFile file(dir.Write("a", Gzipped(text)), MiB(1));
  EXPECT_EQ(file.PeekChunk().substr(0, 4), "0\n1\n");
  std::istream stream(&file);
  EXPECT_TRUE(std::string(std::istreambuf_iterator<char>(stream), {}) == text);
  EXPECT_THAT(file.status(), IsOk());
}

TEST(ReadFile, DropsAByteOrderMark) {
  const TempDir dir;
  EXPECT_EQ(Must(ReadTextFile(dir.Write("a", "\xEF\xBB\xBFtext"))), "text");
  EXPECT_EQ(Must(ReadTextFile(dir.Write("b", Gzipped("\xEF\xBB\xBFtext")))), "text");
  EXPECT_EQ(Must(ReadTextFile(dir.Write("c", "\xEF\xBB\xBF"))), "");
  EXPECT_THAT(ReadTextFile(dir.Write("d", "\xFF\xFEt")), Refused("save it as UTF-8"));
}

TEST(ReadFile, RefusesGzipThatIsCutOffAnywhere) {
  const TempDir dir;
  const std::string whole = Gzipped("some text, and some more text");
  for (size_t size = 2; size < whole.size(); ++size) {
    EXPECT_THAT(ReadTextFile(dir.Write("a", whole.substr(0, size))),
                Refused("/a: its gzip data is cut off"));
  }
}

TEST(ReadFile, RefusesAWrongChecksum) {
  const TempDir dir;
  std::string bytes = Gzipped("text");
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THAT(ReadTextFile(dir.Write("a", bytes)), Refused("damaged"));
}

TEST(ReadFile, LimitsTheSizeAfterDecompression) {
  const TempDir dir;
  const std::string text(MiB(1).count(), ' ');
  for (const std::string& path : {dir.Write("plain", text), dir.Write("gzip", Gzipped(text))}) {
    EXPECT_THAT(ReadTextFile(path, MiB(1)), IsOk());
    EXPECT_THAT(ReadTextFile(path, KiB(512)), Refused("limit of 512.00 KiB"));
    EXPECT_THAT(CheckSizeAhead(path, MiB(1)), IsOk());
    EXPECT_THAT(CheckSizeAhead(path, KiB(512)), Refused("larger than the limit"));
  }
}

TEST(ReadFile, NamesWhatItCannotOpen) {
  const TempDir dir;
  EXPECT_THAT(ReadTextFile(dir.Path("none")), Refused("/none: cannot read it: No such file"));
  EXPECT_THAT(ReadTextFile(dir.path()), Refused("Is a directory"));
}

TEST(WriteFile, ReplacesALinksTargetAndKeepsItsPermissions) {
  const TempDir dir;
  const std::string target = dir.Write("target", "old and longer");
  ASSERT_EQ(chmod(target.c_str(), 0640), 0);
  ASSERT_EQ(symlink("target", dir.Path("link").c_str()), 0);
  EXPECT_THAT(WriteTextFile(dir.Path("link"), "new"), IsOk());
  EXPECT_EQ(dir.Read("target"), "new");
  struct stat info{};
  ASSERT_EQ(stat(target.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0640U);
  EXPECT_THAT(dir.List(), ElementsAre("link", "target"));
}

TEST(WriteFile, FollowsALinkToAFileThatDoesNotExistYet) {
  const TempDir dir;
  ASSERT_EQ(symlink("middle", dir.Path("link").c_str()), 0);
  ASSERT_EQ(symlink(dir.Path("target").c_str(), dir.Path("middle").c_str()), 0);
  EXPECT_THAT(WriteTextFile(dir.Path("link"), "new"), IsOk());
  EXPECT_EQ(dir.Read("target"), "new");
  ASSERT_EQ(symlink("loop", dir.Path("loop").c_str()), 0);
  EXPECT_THAT(WriteTextFile(dir.Path("loop"), "new"), Refused("/loop: cannot write it"));
}

TEST(WriteFile, WritesNoText) {
  const TempDir dir;
  EXPECT_THAT(WriteTextFile(dir.Write("a", "old"), ""), IsOk());
  EXPECT_EQ(dir.Read("a"), "");
}

TEST(WriteFile, WritesIntoAPipe) {
  const TempDir dir;
  ASSERT_EQ(mkfifo(dir.Path("pipe").c_str(), 0600), 0);
  const int reader = open(dir.Path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  EXPECT_THAT(WriteTextFile(dir.Path("pipe"), "text"), IsOk());
  std::string text(4, ' ');
  EXPECT_EQ(read(reader, text.data(), text.size()), 4);
  EXPECT_EQ(text, "text");
  close(reader);
}

TEST(WriteFile, NamesWhatItCannotWrite) {
  const TempDir dir;
  EXPECT_THAT(WriteTextFile(dir.Path("no/a"), "text"), Refused("/no/a: cannot write it: No such"));
  EXPECT_THAT(WriteTextFile(dir.path(), "text"), Refused("Is a directory"));
}

// A limit on the size of files stands in for a full disk, and its signal for an interrupt.
void WriteTooMuch(const std::string& path, void (*on_signal)(int)) {
  const rlimit no_core{0, 0};
  const rlimit small{1000, 1000};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_FSIZE, &small);
  std::signal(SIGXFSZ, on_signal);
  std::_Exit(WriteTextFile(path, LongText()).ok() ? 0 : 2);
}

TEST(WriteFileDeathTest, AFullDiskOrASignalLeavesTheOldFileAndNoOther) {
  const TempDir dir;
  EXPECT_EXIT(WriteTooMuch(dir.Write("a", "old"), SIG_IGN), testing::ExitedWithCode(2), "");
  EXPECT_EXIT(WriteTooMuch(dir.Path("a"), SIG_DFL), testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EXIT(WriteTooMuch(dir.Path("new.gz"), SIG_IGN), testing::ExitedWithCode(2), "");
  EXPECT_EQ(dir.Read("a"), "old");
  EXPECT_THAT(dir.List(), ElementsAre("a"));
}

}  // namespace
}  // namespace dovetail::internal
