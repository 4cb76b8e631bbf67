// Shell completion. The scripts in shell/ ask `tenon --complete`, so they know no option
// themselves.
#pragma once

#include <string>
#include <vector>

namespace tenon::cli {

// What may stand for the last of `words`, which are those after "tenon". The first line is "files",
// "folders" or "words", and after the last come lines of a word, a tab and its description. For
// "--name=text" they are the values alone.
std::string completions(const std::vector<std::string>& words);

}  // namespace tenon::cli
