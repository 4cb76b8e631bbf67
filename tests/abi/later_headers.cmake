# Writes to ${later} the headers of a made-up later version: those in ${today}, with a higher minor
# version, a field named `later` at the end of every growable struct, and TN_LATER for any new number.
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX REPLACE "(#define TN_ABI_MINOR) [0-9]+" "\\1 99\n#define TN_LATER 0x4000" text "${text}")
  string(REGEX REPLACE "(struct tn_[a-z_]+ {\n  uint(32|64)_t size;[^}]*)}" "\\1  uint64_t later;\n}"
    text "${text}")
  file(RELATIVE_PATH name ${today} ${header})
  set(before "")
  if(EXISTS ${later}/${name})
    file(READ ${later}/${name} before)
  endif()
  if(NOT text STREQUAL before)
    file(WRITE ${later}/${name} "${text}")
  endif()
endforeach()
