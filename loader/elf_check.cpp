#include "loader/elf_check.h"

#include <link.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include "common/error.h"

// The linker's name for the ELF header of the library that this code is in.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace tenon::loader {
namespace {

[[noreturn]] void unreadable() {
  const int cause = errno;
  fail(cause == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR,
       "cannot read the file: ", std::generic_category().message(cause));
}

}  // namespace

void check_elf(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) unreadable();
  if (!S_ISREG(facts.st_mode)) fail(TN_BAD_FILE, "it is not a regular file");
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "rbe"), fclose);
  if (!file) unreadable();

  const auto size = static_cast<uint64_t>(facts.st_size);
  const auto need = [&](uint64_t offset, uint64_t bytes) {
    if (offset > size || bytes > size - offset) {
      fail(TN_BAD_FILE, "the file is truncated: it has ", size, " bytes of at least ",
           offset + bytes);
    }
  };

  ElfW(Ehdr) header{};
  if (fread(&header, 1, sizeof header, file.get()) < SELFMAG ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    fail(TN_BAD_FILE, "it is not a shared library");
  }
  need(0, sizeof header);
  const ElfW(Ehdr)& own = __ehdr_start;
  if (header.e_machine != own.e_machine || header.e_ident[EI_CLASS] != own.e_ident[EI_CLASS] ||
      header.e_ident[EI_DATA] != own.e_ident[EI_DATA]) {
    fail(TN_UNSUPPORTED, "it is built for another CPU: ELF machine ", header.e_machine,
         " of class ", int{header.e_ident[EI_CLASS]}, ", where this process is ", own.e_machine,
         " of class ", int{own.e_ident[EI_CLASS]});
  }

  ElfW(Phdr) segment{};
  need(header.e_phoff, header.e_phnum * sizeof segment);
  if (fseek(file.get(), static_cast<long>(header.e_phoff), SEEK_SET) != 0) unreadable();
  for (int i = 0; i < header.e_phnum; ++i) {
    if (fread(&segment, sizeof segment, 1, file.get()) != 1) unreadable();
    need(segment.p_offset, segment.p_filesz);
  }
}

}  // namespace tenon::loader
