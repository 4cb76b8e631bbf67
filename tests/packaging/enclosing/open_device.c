/* Opens the device that its argument names. */
#include <stdio.h>
#include <tenon/tenon.h>

int main(int argc, char** argv) {
  tn_device* device;
  if (argc != 2) return 2;
  if (tn_device_open(NULL, argv[1], NULL, &device) != TN_OK) {
    fprintf(stderr, "%s\n", tn_last_error());
    return 1;
  }
  tn_device_release(device);
  return 0;
}
