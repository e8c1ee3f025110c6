// Reads the sizes of one chain per line, and prints the nanoseconds that stock
// BLAS calls, reordered ones, Eigen, Armadillo and the order with the fewest
// multiplications take for it.
#define ARMA_DONT_USE_WRAPPER
#define ARMA_NO_DEBUG
#define EIGEN_NO_DEBUG
#include <armadillo>
#include <chrono>
#include <eigen3/Eigen/Core>
#include <functional>
#include <iostream>
#include <iterator>
#include <sstream>
#include <vector>

using Chain = void (*)(const int *, const double *const *, double *);
extern "C" Chain ChainStock[], ChainFolded[];

template <typename Matrix, typename Target>
static void multiplyAsWritten(const std::vector<Matrix> &F, Target &&Result) {
  if (F.size() == 3)
    Result = F[0] * F[1] * F[2];
  else if (F.size() == 4)
    Result = F[0] * F[1] * F[2] * F[3];
  else if (F.size() == 5)
    Result = F[0] * F[1] * F[2] * F[3] * F[4];
  else
    Result = F[0] * F[1] * F[2] * F[3] * F[4] * F[5];
}

namespace {
/// The textbook's optimal order, planned and given its buffers before timing.
class BestOrder {
public:
  BestOrder(const std::vector<int> &Sizes, std::vector<const double *> Data)
      : Sizes(Sizes), Data(std::move(Data)) {
    int Length = int(Sizes.size()) - 1;
    for (int First = Length - 1; First >= 0; --First)
      for (int End = First + 2; End <= Length; ++End) {
        Cell &Own = Cells[First][End];
        Own.Cost = INFINITY;
        Own.Product.resize(size_t(Sizes[First]) * Sizes[End]);
        for (int Split = First + 1; Split < End; ++Split) {
          double Cost = Cells[First][Split].Cost + Cells[Split][End].Cost +
                        double(Sizes[First]) * Sizes[Split] * Sizes[End];
          if (Cost < Own.Cost) {
            Own.Cost = Cost;
            Own.Split = Split;
          }
        }
      }
  }

  const double *multiply(int First, int End, double *Result = nullptr) {
    if (End == First + 1)
      return Data[First];
    Cell &Own = Cells[First][End];
    const double *Left = multiply(First, Own.Split);
    const double *Right = multiply(Own.Split, End);
    Result = Result ? Result : Own.Product.data();
    int M = Sizes[First], K = Sizes[Own.Split], N = Sizes[End];
    double One = 1, Zero = 0;
    arma::blas::gemm("N", "N", &M, &N, &K, &One, Left, &M, Right, &K, &Zero,
                     Result, &M);
    return Result;
  }

private:
  struct Cell {
    double Cost = 0;
    int Split = 0;
    std::vector<double> Product;
  };
  std::vector<int> Sizes;
  std::vector<const double *> Data;
  Cell Cells[7][7];
};
} // namespace

static double nanoseconds(const std::function<void()> &Work, int Repeats) {
  auto Start = std::chrono::steady_clock::now();
  for (int Repeat = 0; Repeat < Repeats; ++Repeat)
    Work();
  std::chrono::duration<double, std::nano> Took =
      std::chrono::steady_clock::now() - Start;
  return Took.count() / Repeats;
}

static void measure(const std::vector<int> &Sizes) {
  std::vector<Eigen::MatrixXd> Factors;
  std::vector<arma::mat> ArmaFactors;
  std::vector<const double *> Data;
  size_t Length = Sizes.size() - 1;
  for (size_t I = 0; I < Length; ++I) {
    Factors.emplace_back(Eigen::MatrixXd::Random(Sizes[I], Sizes[I + 1]));
    Data.push_back(Factors.back().data());
    ArmaFactors.emplace_back(Data.back(), Sizes[I], Sizes[I + 1]);
  }
  Eigen::MatrixXd Result(Sizes.front(), Sizes.back());
  arma::mat ArmaResult(Result.data(), Result.rows(), Result.cols(),
                       /*copy_aux_mem=*/false, /*strict=*/true);
  BestOrder Optimum(Sizes, Data);
  std::function<void()> Ways[] = {
      [&] { ChainStock[Length - 3](Sizes.data(), Data.data(), Result.data()); },
      [&] {
        ChainFolded[Length - 3](Sizes.data(), Data.data(), Result.data());
      },
      [&] { multiplyAsWritten(Factors, Result.noalias()); },
      [&] { multiplyAsWritten(ArmaFactors, ArmaResult); },
      [&] { Optimum.multiply(0, int(Length), Result.data()); }};

  Ways[0]();
  Eigen::MatrixXd Expected = Result;
  std::vector<int> Repeats;
  for (const auto &Way : Ways) {
    Result.setZero();
    Way();
    if (!Result.isApprox(Expected, 1e-9))
      throw std::runtime_error("the results differ");
    Repeats.push_back(1 + int(2e5 / nanoseconds(Way, 1)));
  }
  std::vector<double> Best(std::size(Ways), INFINITY);
  for (int Round = 0; Round < 15; ++Round)
    for (size_t I = 0; I < Best.size(); ++I)
      Best[I] = std::min(Best[I], nanoseconds(Ways[I], Repeats[I]));
  for (double Time : Best)
    std::cout << Time << ' ';
  std::cout << '\n';
}

int main() {
  for (std::string Line; std::getline(std::cin, Line);) {
    std::istringstream Words(Line);
    measure({std::istream_iterator<int>(Words), {}});
  }
}
