// Inside the libraries a failure is an exception; guard() turns it into a status at the boundary.
#pragma once

#include <tenon/base.h>

#include <new>
#include <sstream>
#include <stdexcept>
#include <string>

namespace tenon {

class Error : public std::runtime_error {
 public:
  Error(tn_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  tn_status status() const { return status_; }

 private:
  tn_status status_;
};

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());  // the host's locale must not reach generated source
  text.exceptions(std::ios::badbit);   // or running out of memory would only cut the text short
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold]] void fail(tn_status status, const Parts&... parts) {
  throw Error(status, cat(parts...));
}

// Runs `body`, and hands anything that it throws to `report`: tn_set_error or tn_host::fail.
template <class Body>
tn_status guard(tn_status (*report)(tn_status, const char*), Body&& body) noexcept {
  try {
    body();
    return TN_OK;
  } catch (const Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(TN_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return report(TN_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(TN_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

}  // namespace tenon
