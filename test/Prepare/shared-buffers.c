// A helper whose arrays all belong to a caller's object has nothing to link, so
// it is not spread.
// RUN: %clang -O3 -S -emit-llvm %s -o - | FileCheck %s

struct Model {
  int n;
  float *in, *weights, *out, *errors, *gradient;
};

void backward(int n, const float *in, const float *weights, const float *errors,
              float *out, float *gradient) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        out[i * n + k] += errors[i * n + j] * weights[j * n + k];
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      for (int k = 0; k < n; k++)
        gradient[j * n + k] += errors[i * n + j] * in[i * n + k];
}

// CHECK-LABEL: @train(
// CHECK-COUNT-2: call void @backward(
void train(struct Model *m) {
  backward(m->n, m->in, m->weights, m->errors, m->out, m->gradient);
  backward(m->n, m->errors, m->weights, m->out, m->in, m->gradient);
}
