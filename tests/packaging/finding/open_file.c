/* Calls both libraries: a file that is not there is an error with a message. */
#include <string.h>
#include <tenon/formats.h>

int main(void) {
  tn_file* file;
  return tn_file_open("absent.gguf", &file) == TN_OK || !strstr(tn_last_error(), "absent.gguf");
}
