void add_bias(int *out, const int *bias, int size, int plane, int channels) {
  for (int i = 0; i < size; i++)
    out[i] += bias[i / plane % channels];
}
