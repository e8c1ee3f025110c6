void add_bias(int *out, const int *bias, int size, int plane, int channels);

int out[100], bias[] = {1, 2, 3};
volatile int size = 100, plane = 20, channels = 3;

int main(void) {
  add_bias(out, bias, size, plane, channels);
  return out[99] != 2;
}
