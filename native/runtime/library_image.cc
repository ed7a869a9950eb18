#include "library_image.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>
#include <system_error>

#if defined(__linux__)
#include <elf.h>
#endif

namespace tf {
namespace {

[[noreturn]] void refuseWithErrno() {
  throw std::system_error(errno, std::generic_category(), "cannot load generated kernels");
}

class File {
 public:
  explicit File(int opened) : descriptor(opened) {
    if (descriptor < 0) refuseWithErrno();
  }
  File(const File&) = delete;
  ~File() { close(descriptor); }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) refuseWithErrno();
      if (written > 0) bytes.remove_prefix(written);
    }
  }

  const int descriptor;
};

std::vector<Kernel> loadFromTemporaryFile(std::string_view image, const std::vector<std::string>& names) {
  const char* folder = getenv("TMPDIR");
  std::string path = std::string(folder != nullptr && *folder != 0 ? folder : "/tmp") + "/tracefuse-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot load generated kernels through a temporary file (set TMPDIR to a writable folder)");
  }
  const File file(descriptor);
  const struct Removal {
    const char* path;
    ~Removal() { unlink(path); }
  } removal{path.c_str()};
  file.write(image);
  return loadKernels(path, names);
}

#if defined(__linux__)

bool contains(std::string_view image, u64 offset, u64 bytes) {
  return offset <= image.size() && bytes <= image.size() - offset;
}

template <class Record>
bool readRecord(std::string_view image, u64 table, u64 index, Record& record) {
  if (!contains(image, table, (index + 1) * sizeof record)) return false;
  std::memcpy(&record, image.data() + table + index * sizeof record, sizeof record);
  return true;
}

bool isWhole(std::string_view image) {
  Elf64_Ehdr header;
  if (!readRecord(image, 0, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return false;
  for (u64 index = 0; index < header.e_phnum; index++) {
    Elf64_Phdr segment;
    if (!readRecord(image, header.e_phoff, index, segment)) return false;
    if (!contains(image, segment.p_offset, segment.p_filesz)) return false;
  }
  // The sections' table comes last. It is zeros in a file that has its full length, but was not written to its end.
  Elf64_Shdr last;
  return header.e_shnum == 0 ||
         (readRecord(image, header.e_shoff, header.e_shnum - 1, last) && last.sh_type != SHT_NULL);
}

std::vector<Kernel> loadFromMemory(std::string_view image, const std::vector<std::string>& names) {
  const File file(memfd_create("tracefuse-kernels", MFD_CLOEXEC));
  file.write(image);
  struct stat status;
  if (fstat(file.descriptor, &status) != 0) refuseWithErrno();
  // The loader takes equal paths for one library, and descriptors are reused. So the path spells the inode in binary.
  std::string path = "/proc/self/fd/";
  for (u64 bits = status.st_ino; bits != 0; bits >>= 1) path += bits & 1 ? "./" : "/";
  return loadKernels(path + std::to_string(file.descriptor), names);
}

#endif

std::vector<Kernel> load(std::string_view image, const std::vector<std::string>& names) {
#if defined(__linux__)
  if (!isWhole(image)) throw std::runtime_error("cannot load generated kernels: the library is cut short or damaged");
  try {
    return loadFromMemory(image, names);
  } catch (const std::runtime_error&) {
    // Some sandboxes have no /proc, or run no code from memory. Any other cause shows again.
  }
#endif
  return loadFromTemporaryFile(image, names);
}

}  // namespace

std::vector<Kernel> loadLibraryImage(const std::string& key, std::string_view image,
                                     const std::vector<std::string>& names) {
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::pair<std::string, std::vector<std::string>>, std::vector<Kernel>>;
  const std::lock_guard lock(mutex);
  const auto found = loaded.find({key, names});
  if (found != loaded.end()) return found->second;
  return loaded.emplace(std::pair(key, names), load(image, names)).first->second;
}

}  // namespace tf
