// The matrix_* and kernel_* workloads with Eigen's fixed-size matrices, as written.
// The argument names the workload.
#include "../harness.h"
#include <Eigen/Core>
#include <map>
#include <string>

template <int Rows, int Columns> using F = Eigen::Matrix<float, Rows, Columns>;
template <int Rows, int Columns> using D = Eigen::Matrix<double, Rows, Columns>;

// Keeps a formula out of the timing loop, as KERNEL does.
template <class Formula> KERNEL void call(Formula formula) { formula(); }

static void attention() {
  static F<32, 4> Q, K, V, out;
  FILL_F(Q, 1), FILL_F(K, 2), FILL_F(V, 3);
  MEASURE(1000, call([] { out.noalias() = Q * K.transpose() * V; }), SUM_F(out));
}

static void bottleneck() {
  static struct {
    D<16, 16> A;
    D<16, 2> B;
    D<2, 12> C;
    D<12, 20> M;
    D<20, 16> E;
  } s;
  static D<16, 16> out;
  FILL_D(s, 1);
  MEASURE(300, call([] { out.noalias() = s.A * s.B * s.C * s.M * s.E; }), SUM_D(out));
}

static void fem() {
  static D<6, 24> B;
  static D<6, 6> material;
  static D<24, 1> u, f;
  FILL_D(B, 1), FILL_D(material, 2), FILL_D(u, 3);
  MEASURE(1000, call([] { f.noalias() = B.transpose() * material * B * u; }), SUM_D(f));
}

template <int States, int Measured, bool Textbook> void kalman() {
  using Covariance = D<States, States>;
  static Covariance P, next;
  static D<States, Measured> K;
  static D<Measured, States> H;
  FILL_D(P, 1), FILL_D(K, 2), FILL_D(H, 3);
  auto update = [] {
    if constexpr (Textbook)
      next.noalias() = (Covariance::Identity() - K * H) * P;
    else
      next.noalias() = P - K * H * P;
  };
  MEASURE(1000, call(update), SUM_D(next));
}

template <int N, int Rank, int Divisor, bool Merged> void adapter() {
  static F<N, N> W;
  static F<N, Rank> B;
  static F<Rank, N> A;
  static F<N, 1> x, y;
  FILL_F(W, 1), FILL_F(B, 2), FILL_F(A, 3), FILL_F(x, 4);
  auto layer = [s = 1.0f / at_run_time(Divisor)] {
    if constexpr (Merged)
      y.noalias() = (W + s * B * A) * x;
    else
      y.noalias() = W * x + s * B * A * x;
  };
  MEASURE(2000, call(layer), SUM_F(y));
}

static void mvp() {
  using Mat4 = Eigen::Matrix<float, 4, 4, Eigen::DontAlign>;
  static struct {
    Mat4 projection, view, model;
    F<4, 1> point;
  } o[64];
  static F<4, 1> clip[64];
  FILL_F(o, 1);
  auto project = [count = at_run_time(64)] {
    for (int i = 0; i < count; i++)
      clip[i].noalias() = o[i].projection * o[i].view * o[i].model * o[i].point;
  };
  MEASURE(1000, call(project), SUM_F(clip));
}

static void projection() {
  static D<24, 4> Q;
  static D<24, 1> x, rest;
  FILL_D(Q, 1), FILL_D(x, 2);
  MEASURE(2000, call([] { rest.noalias() = x - Q * Q.transpose() * x; }), SUM_D(rest));
}

static void shared() {
  static D<8, 8> A, B;
  static D<8, 4> X;
  static struct {
    D<8, 8> transition;
    D<8, 4> moved;
  } out;
  FILL_D(A, 1), FILL_D(B, 2), FILL_D(X, 3);
  auto advance = [] {
    out.transition.noalias() = A * B;
    out.moved.noalias() = out.transition * X;
  };
  MEASURE(5000, call(advance), SUM_D(out));
}

static void vertex_loop() {
  static F<4, 4> P, V, M;
  static F<4, 1> in[512], out[512];
  FILL_F(P, 1), FILL_F(V, 2), FILL_F(M, 3), FILL_F(in, 4);
  auto transform = [count = at_run_time(512)] {
    for (int i = 0; i < count; i++)
      out[i].noalias() = P * V * M * in[i];
  };
  MEASURE(500, call(transform), SUM_F(out));
}

static void blocks() {
  static F<32, 16> U;
  static F<16, 32> V;
  static F<32, 32> X, out;
  FILL_F(U, 1), FILL_F(V, 2), FILL_F(X, 3);
  MEASURE(500, call([] { out.noalias() = U * (V * X); }), SUM_F(out));
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> workloads = {
      {"matrix_attention", attention},
      {"matrix_bottleneck", bottleneck},
      {"matrix_fem", fem},
      {"matrix_kalman", kalman<15, 3, false>},
      {"matrix_lora", adapter<32, 2, 8, false>},
      {"matrix_mvp", mvp},
      {"matrix_projection", projection},
      {"matrix_shared", shared},
      {"matrix_sum_adapter", adapter<24, 4, 4, true>},
      {"matrix_sum_kalman", kalman<16, 2, true>},
      {"matrix_vertex_loop", vertex_loop},
      {"kernel_blocks", blocks}};
  if (auto found = workloads.find(argv[argc - 1]); found != workloads.end())
    found->second();
}
