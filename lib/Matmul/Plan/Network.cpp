//===- Network.cpp - The order of a product of tensors --------------------===//

#include "chainfold/Matmul/Plan/Network.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/bit.h"
#include <array>

using namespace llvm;
using namespace chainfold;

/// Large, so that any other order wins, but finite, so that there is an order.
constexpr double OversizeFactor = 1e30;
constexpr size_t MaxSharedRun = 16;

namespace {
/// An IndexSet whose members are quick to list.
class Mask {
public:
  Mask() = default;
  explicit Mask(IndexSet Set) {
    for (uint64_t &Word : Words) {
      Word = (Set & IndexSet(UINT64_MAX)).to_ullong();
      Set >>= 64;
    }
  }
  Mask operator|(Mask Other) const { return combine(Other, std::bit_or<>()); }
  Mask operator&(Mask Other) const { return combine(Other, std::bit_and<>()); }
  Mask operator-(Mask Other) const {
    return combine(Other, [](uint64_t A, uint64_t B) { return A & ~B; });
  }
  explicit operator bool() const { return Words != Mask().Words; }
  template <typename VisitT> void forEach(VisitT Visit) const {
    for (size_t Position = 0; Position < Words.size(); ++Position)
      for (uint64_t Word = Words[Position]; Word; Word &= Word - 1)
        Visit(64 * Position + countr_zero(Word));
  }

private:
  template <typename OpT> Mask combine(Mask Other, OpT Op) const {
    for (size_t Position = 0; Position < Words.size(); ++Position)
      Other.Words[Position] = Op(Words[Position], Other.Words[Position]);
    return Other;
  }
  std::array<uint64_t, FirstSymbol / 64> Words = {};
};

/// The product of some factors, summed over the indices that only they have.
struct Part {
  Mask Indices;
  double Size = 1, Runs = 1;
  uint64_t Key = 0;
  /// Of having it in memory and reading it once.
  double Cost = 0;
  /// What this network pays of its last step. Zero if it is at hand.
  double Share = 1;
  bool IsFactor = false, IsWhole = false;
  /// Of a matrix: whether it is held as its transpose, as all its factors are.
  bool IsFlipped = false;
};

class Orderer {
public:
  explicit Orderer(const Network &Net);
  Order run();
  void countParts(ReuseTable &Into);

private:
  double sizeOf(Mask Indices) const;
  Part join(const Part &Left, const Part &Right, Mask Outside) const;
  double costOf(const Part &Left, const Part &Right, const Part &Whole);
  bool findPath();
  std::vector<Part> runsOfPath(size_t MaxLength) const;
  void orderSubsets();
  void orderPath();
  void orderGreedily();

  const Network &Net;
  Mask Output;
  std::vector<Part> Factors;
  SmallVector<unsigned> Path;
  Order Found;
};
} // namespace

Orderer::Orderer(const Network &Net) : Net(Net), Output(Net.Output) {
  for (const Network::Factor &Each : Net.Factors) {
    Mask Indices(Each.Indices);
    double Size = sizeOf(Indices);
    Factors.push_back({Indices, Size, Each.Runs, Each.Key,
                       Net.Weights.Element * Size, 1, true});
  }
}

double Orderer::sizeOf(Mask Indices) const {
  double Size = 1;
  Indices.forEach([&](size_t Index) { Size *= Net.Indices[Index].Extent; });
  return Size;
}

/// The other factors have the indices \p Outside.
Part Orderer::join(const Part &Left, const Part &Right, Mask Outside) const {
  Mask Both = Left.Indices | Right.Indices;
  Part Whole{Both & (Outside | Output)};
  Whole.Size = sizeOf(Whole.Indices);
  Whole.Runs = std::max(Left.Runs, Right.Runs);
  Whole.Key = Left.Key + Right.Key;
  (Both - Whole.Indices).forEach([&](size_t Index) {
    Whole.Key += Net.Indices[Index].Key;
  });
  Whole.IsFlipped = Left.IsFlipped && Right.IsFlipped;
  if (!Net.Reused)
    return Whole;
  // What a rare branch computes is not paid for on the usual path.
  if (auto Known = Net.Reused->find(Whole.Key);
      Known != Net.Reused->end() && Known->second.Elements == Whole.Size)
    Whole.Share = 2 * Known->second.Runs > Whole.Runs
                      ? 0
                      : 1.0 / std::max(Known->second.Users, 1U);
  return Whole;
}

/// With the operands.
double Orderer::costOf(const Part &Left, const Part &Right, const Part &Whole) {
  ++Found.Tried;
  double Touch = Net.Weights.Element * Whole.Size;
  if (!Whole.Share)
    return Touch;
  double Columns = sizeOf(Right.Indices - Left.Indices),
         Step = Left.Size * Columns;
  if (const ProductCosts *Matrices = Net.Weights.Matrices)
    Step = Matrices->product(ProductShape{
        uint32_t(Whole.Size / Columns), uint32_t(Right.Size / Columns),
        uint32_t(Columns), Left.IsFlipped, Right.IsFlipped, !Left.IsFactor,
        !Right.IsFactor}
                                 .asComputed());
  Step += Touch + Net.Weights.Statement;
  bool IsSquare = Left.Key && Left.Key == Right.Key && Left.Size == Right.Size;
  double Cost = Left.Cost +
                (IsSquare ? Net.Weights.Element * Right.Size : Right.Cost) +
                Step * Whole.Runs * Whole.Share;
  if (Whole.IsWhole)
    return Cost;
  return Cost + Touch +
         (Whole.Size > Net.MaxElements ? Whole.Size * OversizeFactor : 0);
}

void Orderer::orderSubsets() {
  unsigned All = (1U << Factors.size()) - 1;
  std::vector<Mask> Inside(All + 1);
  for (unsigned Subset = 1; Subset <= All; ++Subset)
    Inside[Subset] =
        Inside[Subset & (Subset - 1)] | Factors[countr_zero(Subset)].Indices;
  std::vector<Part> Parts(All + 1);
  std::vector<unsigned> Rights(All + 1);
  for (unsigned Subset = 1; Subset <= All; ++Subset) {
    // The first factor stays on the left, and the last is tried alone first.
    unsigned Rest = Subset & (Subset - 1), Last = bit_floor(Subset);
    Part &Whole = Parts[Subset];
    if (!Rest) {
      Whole = Factors[countr_zero(Subset)];
      continue;
    }
    Whole = join(Parts[Subset ^ Last], Parts[Last], Inside[All ^ Subset]);
    Whole.IsWhole = Subset == All;
    Whole.Cost = costOf(Parts[Subset ^ Last], Parts[Last], Whole);
    Rights[Subset] = Last;
    for (unsigned Right = Rest; Right; Right = (Right - 1) & Rest) {
      const Part &A = Parts[Subset ^ Right], &B = Parts[Right];
      if (A.Cost + (A.Key == B.Key ? 0 : B.Cost) >= Whole.Cost)
        continue;
      if (double Cost = costOf(A, B, Whole); Cost < Whole.Cost) {
        Whole.Cost = Cost;
        Rights[Subset] = Right;
      }
    }
  }
  Found.Cost = Parts[All].Cost;
  SmallVector<unsigned> Products;
  for (SmallVector<unsigned> Work = {All}; !Work.empty();)
    if (unsigned Subset = Work.pop_back_val(); Rights[Subset]) {
      Products.push_back(Subset);
      Work.append({Subset ^ Rights[Subset], Rights[Subset]});
    }
  std::reverse(Products.begin(), Products.end());
  auto NodeOf = [&](unsigned Subset) -> unsigned {
    return has_single_bit(Subset)
               ? countr_zero(Subset)
               : Factors.size() + (find(Products, Subset) - Products.begin());
  };
  for (unsigned Subset : Products)
    Found.Steps.push_back(
        {NodeOf(Subset ^ Rights[Subset]), NodeOf(Rights[Subset])});
}

/// Puts the factors in a row, if each shares summed indices only with its
/// neighbours. A row of matrices starts with the rows of the result.
bool Orderer::findPath() {
  auto Positions = seq<unsigned>(Factors.size());
  std::vector<bool> IsSeen(Factors.size());
  auto Neighbours = [&](unsigned Of) {
    return to_vector(make_filter_range(Positions, [&](unsigned Other) {
      return Other != Of && !IsSeen[Other] &&
             (Factors[Other].Indices & Factors[Of].Indices) - Output;
    }));
  };
  auto End = find_if(Positions, [&](unsigned Each) {
    return Net.Weights.Matrices ? Net.Factors[Each].Indices[Net.Row]
                                : Neighbours(Each).size() == 1;
  });
  if (End == Positions.end())
    return false;
  for (SmallVector<unsigned> Next = {*End}; Next.size() == 1;
       Next = Neighbours(Path.back())) {
    const Network::Factor &Each = Net.Factors[Next[0]];
    bool IsVector = false;
    Factors[Next[0]].Indices.forEach(
        [&](size_t Index) { IsVector |= Net.Indices[Index].Extent == 1; });
    Factors[Next[0]].IsFlipped =
        !IsVector &&
        (Path.empty() ? Each.Row != Net.Row
                      : !Net.Factors[Path.back()].Indices[Each.Row]);
    Path.push_back(Next[0]);
    IsSeen[Next[0]] = true;
  }
  return Path.size() == Factors.size();
}

/// The run from First to Last is at First * MaxLength + Last - First.
std::vector<Part> Orderer::runsOfPath(size_t MaxLength) const {
  auto IndicesAt = [&](size_t Position) {
    return Position < Path.size() ? Factors[Path[Position]].Indices : Mask();
  };
  std::vector<Part> Runs(Path.size() * MaxLength);
  for (size_t First : seq(Path.size())) {
    Part *Run = &Runs[First * MaxLength];
    *Run = Factors[Path[First]];
    for (size_t Last :
         seq(First + 1, std::min(First + MaxLength, Path.size()))) {
      Run[1] = join(*Run, Factors[Path[Last]],
                    IndicesAt(First - 1) | IndicesAt(Last + 1));
      ++Run;
    }
  }
  return Runs;
}

void Orderer::orderPath() {
  unsigned Length = Path.size();
  std::vector<Part> Runs = runsOfPath(Length);
  auto Run = [&](unsigned First, unsigned Last) -> Part & {
    return Runs[First * Length + Last - First];
  };
  Run(0, Length - 1).IsWhole = true;
  ChainTable Table(Length, [&](const ChainTable &, ChainStep Step) {
    Part &Whole = Run(Step.First, Step.Last);
    double Cost = costOf(Run(Step.First, Step.Split),
                         Run(Step.Split + 1, Step.Last), Whole);
    Whole.Cost =
        Step.Split + 1 == Step.Last ? Cost : std::min(Whole.Cost, Cost);
    return Cost;
  });
  Found.Cost = Run(0, Length - 1).Cost;
  // By its first factor, the longest run that has been multiplied.
  SmallVector<unsigned> Nodes = Path;
  for (ChainStep Step : Table.steps()) {
    Found.Steps.push_back({Nodes[Step.First], Nodes[Step.Split + 1]});
    Nodes[Step.First] = Length + Found.Steps.size() - 1;
  }
}

/// Takes the pair that shrinks the most, and of those the cheapest.
void Orderer::orderGreedily() {
  std::vector<Part> Parts = Factors;
  auto Nodes = to_vector(seq<unsigned>(Parts.size()));
  Found.IsGreedy = true;
  while (Parts.size() > 1) {
    Mask Once, Twice, Thrice;
    for (const Part &Each : Parts) {
      Thrice = Thrice | (Twice & Each.Indices);
      Twice = Twice | (Once & Each.Indices);
      Once = Once | Each.Indices;
    }
    auto Multiply = [&](const Part &A, const Part &B) {
      Part Whole = join(A, B, Thrice | (Twice - (A.Indices & B.Indices)));
      Whole.IsWhole = Parts.size() == 2;
      Whole.Cost = costOf(A, B, Whole);
      return Whole;
    };
    std::optional<std::tuple<bool, double, double, size_t, size_t>> Best;
    for (size_t Right : seq(Parts.size()))
      for (size_t Left : seq(Right)) {
        const Part &A = Parts[Left], &B = Parts[Right];
        Part Whole = Multiply(A, B);
        std::tuple Score(!(A.Indices & B.Indices), Whole.Size - A.Size - B.Size,
                         Whole.Cost - A.Cost - B.Cost, Left, Right);
        Best = Best ? std::min(*Best, Score) : Score;
      }
    size_t Left = std::get<3>(*Best), Right = std::get<4>(*Best);
    Found.Steps.push_back({Nodes[Left], Nodes[Right]});
    Nodes[Left] = Factors.size() + Found.Steps.size() - 1;
    Parts[Left] = Multiply(Parts[Left], Parts[Right]);
    Parts.erase(Parts.begin() + long(Right));
    Nodes.erase(Nodes.begin() + Right);
  }
  Found.Cost = Parts.front().Cost;
}

Order Orderer::run() {
  // Only neighbours in a chain give matrices.
  bool IsSmall = Factors.size() <= Net.MaxExact;
  if ((!IsSmall || Net.Weights.Matrices) && findPath())
    orderPath();
  else if (IsSmall)
    orderSubsets();
  else
    orderGreedily();
  return std::move(Found);
}

void Orderer::countParts(ReuseTable &Into) {
  auto Count = [&](const Part &Each) {
    Reuse &Known = Into[Each.Key];
    Known.Elements = Each.Size;
    ++Known.Users;
  };
  if (findPath()) {
    for (const Part &Run : runsOfPath(std::min(Path.size(), MaxSharedRun)))
      if (Run.Key && !Run.IsFactor)
        Count(Run);
    return;
  }
  for (size_t Right : seq(Factors.size() <= Net.MaxExact ? Factors.size() : 0))
    for (size_t Left : seq(Right)) {
      Mask Outside;
      for (size_t Other : seq(Factors.size()))
        if (Other != Left && Other != Right)
          Outside = Outside | Factors[Other].Indices;
      if ((Factors[Left].Indices & Factors[Right].Indices) - Outside - Output)
        Count(join(Factors[Left], Factors[Right], Outside));
    }
}

Order chainfold::orderNetwork(const Network &Net) { return Orderer(Net).run(); }

void chainfold::countParts(const Network &Net, ReuseTable &Into) {
  Orderer(Net).countParts(Into);
}
