//===- Network.cpp - The order of a product of tensors --------------------===//

#include "chainfold/Matmul/Plan/Network.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace chainfold;

/// Large, so that any other order wins, but finite, so that there is an order.
constexpr double OversizeFactor = 1e30;

uint64_t Network::indicesOf(uint64_t Subset) const {
  uint64_t Inside = 0, Outside = Output;
  for (auto [Position, Indices] : enumerate(Factors))
    (Subset >> Position & 1 ? Inside : Outside) |= Indices;
  return has_single_bit(Subset) ? Inside : Inside & Outside;
}

double Network::sizeOf(uint64_t Indices) const {
  double Size = 1;
  for (; Indices; Indices &= Indices - 1)
    Size *= Extents[countr_zero(Indices)];
  return Size;
}

static uint64_t allFactors(const Network &Net) {
  return maskTrailingOnes<uint64_t>(Net.Factors.size());
}

/// What it costs to have the product of \p Subset in memory and read it once.
static double holdingCost(const Network &Net, uint64_t Subset, double Size) {
  if (has_single_bit(Subset))
    return Net.Weights.Element * Size;
  if (Subset == allFactors(Net))
    return Net.Weights.Element * Size + Net.Weights.Statement;
  return 2 * Net.Weights.Element * Size + Net.Weights.Statement +
         (Size > Net.MaxElements ? Size * OversizeFactor : 0);
}

static double stepCost(const Network &Net, uint64_t Left, uint64_t Right) {
  return Net.sizeOf(Net.indicesOf(Left) | Net.indicesOf(Right)) +
         holdingCost(Net, Left | Right,
                     Net.sizeOf(Net.indicesOf(Left | Right)));
}

static Order orderSubsets(const Network &Net) {
  struct Cell {
    double Cost, Size;
    uint64_t Indices, Left;
  };
  uint64_t All = allFactors(Net);
  std::vector<Cell> Table(All + 1);
  for (uint64_t Subset = 1; Subset <= All; ++Subset) {
    uint64_t Indices = Net.indicesOf(Subset);
    Cell Best{has_single_bit(Subset) ? 0 : HUGE_VAL, Net.sizeOf(Indices),
              Indices, 0};
    auto Try = [&](uint64_t Right) {
      const Cell &A = Table[Subset ^ Right], &B = Table[Right];
      double Cost = A.Cost + B.Cost;
      if (Best.Left && Cost + Best.Size >= Best.Cost)
        return;
      Cost += A.Size * Net.sizeOf(B.Indices & ~A.Indices);
      if (!Best.Left || Cost < Best.Cost) {
        Best.Cost = Cost;
        Best.Left = Subset ^ Right;
      }
    };
    // The first factor stays on the left, and the last is tried alone first.
    uint64_t Rest = Subset & (Subset - 1);
    if (Rest)
      Try(bit_floor(Subset));
    for (uint64_t Right = Rest; Right; Right = (Right - 1) & Rest)
      Try(Right);
    Best.Cost = is_contained(Net.Known, Subset)
                    ? Net.Weights.Element * Best.Size
                    : Best.Cost + holdingCost(Net, Subset, Best.Size);
    Table[Subset] = Best;
  }
  Order Found{{}, Table[All].Cost};
  for (SmallVector<uint64_t> Work = {All}; !Work.empty();) {
    uint64_t Subset = Work.pop_back_val();
    if (uint64_t Left = Table[Subset].Left) {
      Found.Steps.emplace_back(Left, Subset ^ Left);
      Work.append({Left, Subset ^ Left});
    }
  }
  std::reverse(Found.Steps.begin(), Found.Steps.end());
  return Found;
}

/// The factors in a row, if each shares summed indices only with its
/// neighbours.
static std::optional<SmallVector<uint64_t>> findPath(const Network &Net) {
  auto Neighbours = [&](unsigned Of) {
    uint64_t Found = 0;
    for (auto [Position, Indices] : enumerate(Net.Factors))
      if (Position != Of && (Indices & Net.Factors[Of] & ~Net.Output))
        Found |= uint64_t(1) << Position;
    return Found;
  };
  auto Positions = seq<unsigned>(Net.Factors.size());
  auto End = find_if(Positions, [&](unsigned Each) {
    return has_single_bit(Neighbours(Each));
  });
  SmallVector<uint64_t> Path;
  uint64_t Seen = 0;
  for (uint64_t Next = End == Positions.end() ? 0 : uint64_t(1) << *End;
       has_single_bit(Next); Next = Neighbours(countr_zero(Next)) & ~Seen) {
    Path.push_back(Next);
    Seen |= Next;
  }
  return Seen == allFactors(Net) ? std::optional(Path) : std::nullopt;
}

static Order orderPath(const Network &Net, ArrayRef<uint64_t> Path) {
  SmallVector<uint64_t> Before = {0};
  for (uint64_t Factor : Path)
    Before.push_back(Before.back() | Factor);
  auto Sides = [&](ChainStep Step) {
    return std::pair(Before[Step.Split + 1] ^ Before[Step.First],
                     Before[Step.Last + 1] ^ Before[Step.Split + 1]);
  };
  Order Found;
  for (ChainStep Step : orderChain(Path.size(), [&](ChainStep Each) {
                          return stepCost(Net, Sides(Each).first,
                                          Sides(Each).second);
                        }).steps())
    Found.Steps.push_back(Sides(Step));
  return Found;
}

/// Takes the pair that shrinks the most, and of those the cheapest.
static Order orderGreedily(const Network &Net) {
  SmallVector<uint64_t> Parts;
  for (unsigned Position : seq<unsigned>(Net.Factors.size()))
    Parts.push_back(uint64_t(1) << Position);
  Order Found{{}, 0, true};
  auto Size = [&](uint64_t Subset) {
    return Net.sizeOf(Net.indicesOf(Subset));
  };
  while (Parts.size() > 1) {
    std::optional<std::tuple<bool, double, double, size_t, size_t>> Best;
    for (size_t Right : seq(Parts.size()))
      for (size_t Left : seq(Right)) {
        uint64_t A = Parts[Left], B = Parts[Right];
        std::tuple Score(!(Net.indicesOf(A) & Net.indicesOf(B)),
                         Size(A | B) - Size(A) - Size(B), stepCost(Net, A, B),
                         Left, Right);
        Best = Best ? std::min(*Best, Score) : Score;
      }
    size_t Left = std::get<3>(*Best), Right = std::get<4>(*Best);
    Found.Steps.emplace_back(Parts[Left], Parts[Right]);
    Parts[Left] |= Parts[Right];
    Parts.erase(Parts.begin() + Right);
  }
  return Found;
}

Order chainfold::orderNetwork(const Network &Net) {
  if (Net.Factors.size() <= Net.MaxExact)
    return orderSubsets(Net);
  std::optional<SmallVector<uint64_t>> Path = findPath(Net);
  Order Found = Path ? orderPath(Net, *Path) : orderGreedily(Net);
  for (auto [Left, Right] : Found.Steps)
    Found.Cost += stepCost(Net, Left, Right);
  for (uint64_t Indices : Net.Factors)
    Found.Cost += Net.Weights.Element * Net.sizeOf(Indices);
  return Found;
}
