#include "io/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "io/file.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

// Turns a system call's outcome into a status.
absl::Status Check(bool succeeded) {
  if (succeeded) return absl::OkStatus();
  return BadInput("cannot write it: {}", std::generic_category().message(errno));
}

// Holds back the signals that end a program, so that none strands a temporary file.
class DeferredInterrupts {
 public:
  DeferredInterrupts() {
    sigset_t signals;
    sigemptyset(&signals);
    for (int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, &before_);
  }
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Writes through a descriptor of its own, which zlib closes.
absl::Status WriteAll(int descriptor, std::string_view text, bool compress) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  DOVETAIL_RETURN_IF_ERROR(Check(copy >= 0));
  gzFile file = gzdopen(copy, compress ? "wb" : "wbT");
  absl::Status status =
      Check(file != nullptr && gzfwrite(text.data(), 1, text.size(), file) == text.size());
  status.Update(Check(file != nullptr ? gzclose(file) == Z_OK : close(copy) == 0));
  return status;
}

absl::Status WriteDirectly(const std::string& path, std::string_view text, bool compress) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  DOVETAIL_RETURN_IF_ERROR(Check(descriptor >= 0));
  absl::Status status = WriteAll(descriptor, text, compress);
  close(descriptor);
  return status;
}

// Opens a new file in the folder of `path`, since a rename cannot cross file systems.
int CreateBeside(const std::string& path, std::string& name) {
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  for (int attempt = 0;; ++attempt) {
    name = fmt::format("{}.dovetail-{}-{}.tmp", folder, getpid(), attempt);
    const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
}

absl::Status Replace(const std::string& path, std::string_view text, bool compress,
                     std::optional<mode_t> permissions) {
  const DeferredInterrupts deferred;
  std::string temporary;
  const int descriptor = CreateBeside(path, temporary);
  DOVETAIL_RETURN_IF_ERROR(Check(descriptor >= 0));
  if (permissions) fchmod(descriptor, *permissions);  // Some file systems have none to keep.
  absl::Status status = WriteAll(descriptor, text, compress);
  if (status.ok()) status = Check(fsync(descriptor) == 0);
  status.Update(Check(close(descriptor) == 0));
  if (status.ok()) status = Check(std::rename(temporary.c_str(), path.c_str()) == 0);
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

// Where symbolic links lead. Unlike realpath() it can name a file that does not exist yet.
std::string FollowLinks(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code no_link;
  for (int i = 0; i < kMaxLinks; ++i) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / target;
  }
  return path.string();
}

absl::Status Write(const std::string& path, std::string_view text) {
  const bool compress = path.ends_with(".gz");
  struct stat old{};
  if (stat(path.c_str(), &old) != 0) {
    DOVETAIL_RETURN_IF_ERROR(Check(errno == ENOENT));
    return Replace(FollowLinks(path), text, compress, std::nullopt);
  }
  // A shell may have pointed /dev/stdout at a file, to which it still appends.
  if (IsStandardOutput(path)) return WriteAll(STDOUT_FILENO, text, compress);
  if (!S_ISREG(old.st_mode)) return WriteDirectly(path, text, compress);
  const std::string target = FollowLinks(path);
  DOVETAIL_RETURN_IF_ERROR(Check(access(target.c_str(), W_OK) == 0));
  return Replace(target, text, compress, old.st_mode & 0777);
}

}  // namespace

absl::Status WriteTextFile(const std::string& path, std::string_view text) {
  return At(path, Write(path, text));
}

absl::Status WriteSerialized(const std::string& path, const absl::StatusOr<std::string>& text) {
  return At(path, text.ok() ? Write(path, *text) : text.status());
}

}  // namespace dovetail::internal
