// Reads the sizes of one chain per line, and prints the nanoseconds that stock
// BLAS calls, reordered ones, Eigen and Armadillo take for it.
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
  std::function<void()> Ways[] = {
      [&] { ChainStock[Length - 3](Sizes.data(), Data.data(), Result.data()); },
      [&] { ChainFolded[Length - 3](Sizes.data(), Data.data(), Result.data()); },
      [&] { multiplyAsWritten(Factors, Result.noalias()); },
      [&] { multiplyAsWritten(ArmaFactors, ArmaResult); }};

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
