#include "formats/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

namespace tenon::formats {

void fail_on_file(const char* verb, const std::string& path) {
  const int error = errno;
  fail(error == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "cannot ", verb, " ", path, ": ",
       std::generic_category().message(error));
}

Mapping::Mapping(std::string path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_on_file("open", path_);
  const std::unique_ptr<int, void (*)(int*)> closer(&descriptor, [](int* open) { close(*open); });

  struct stat status {};
  if (fstat(descriptor, &status) != 0) fail_on_file("examine", path_);
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file, so it cannot be mapped");
  if (status.st_size == 0) refuse("the file is empty");
  const void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail_on_file("map", path_);
  bytes_ = {static_cast<const char*>(address), static_cast<size_t>(status.st_size)};
}

Mapping::~Mapping() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

}  // namespace tenon::formats
