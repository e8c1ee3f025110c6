//===- CommonPairs.cpp - Parts that sums have in common -------------------===//

#include "chainfold/Algebra/CommonPairs.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include <queue>

using namespace llvm;
using namespace chainfold;

/// The two numbers and whether the second is subtracted.
using PairKey = std::tuple<unsigned, unsigned, unsigned>;

/// -a - b is -(a + b), but b - a is not taken for -(a - b): a sum with only
/// negated terms would need one more operation.
static PairKey getKey(SignedTerm A, SignedTerm B) {
  if (std::pair(A.IsNegated, A.Number) > std::pair(B.IsNegated, B.Number))
    std::swap(A, B);
  return {A.Number, B.Number, A.IsNegated != B.IsNegated};
}

namespace {

class PairFinder {
public:
  PairFinder(std::vector<TermSum> Sums, unsigned NumTerms)
      : Sums(std::move(Sums)), NumTerms(NumTerms) {}

  std::vector<CommonPair> run();

private:
  using Groups = SmallVector<CommonPair, 1>;

  void notePairs(unsigned Sum, size_t WithTerm);
  void enqueueNoted();
  Groups findGroups(PairKey Key);
  void takeOut(CommonPair Pair);

  std::vector<TermSum> Sums;
  unsigned NumTerms;
  /// The sums that contain each pair, or once did, in order.
  DenseMap<PairKey, SmallVector<unsigned, 2>> Holders;
  SmallVector<PairKey> Noted;
  /// Holds minus an upper bound of each pair's saving.
  std::priority_queue<std::pair<int, PairKey>,
                      std::vector<std::pair<int, PairKey>>, std::greater<>>
      Queue;
  std::vector<CommonPair> Found;
};

} // namespace

/// Records the pairs of one term with those before it.
void PairFinder::notePairs(unsigned Sum, size_t WithTerm) {
  ArrayRef<SignedTerm> Terms = Sums[Sum].Terms;
  for (SignedTerm Earlier : Terms.take_front(WithTerm)) {
    PairKey Key = getKey(Earlier, Terms[WithTerm]);
    SmallVectorImpl<unsigned> &List = Holders[Key];
    List.push_back(Sum);
    if (List.size() == 2)
      Noted.push_back(Key);
  }
}

void PairFinder::enqueueNoted() {
  for (PairKey Key : Noted)
    Queue.emplace(1 - int(Holders[Key].size()), Key);
  Noted.clear();
}

/// Groups the sums that still hold a pair under those that can compute it.
PairFinder::Groups PairFinder::findGroups(PairKey Key) {
  auto [FirstNumber, SecondNumber, IsDifference] = Key;
  SignedTerm First{FirstNumber}, Second{SecondNumber, IsDifference != 0};
  Groups Result;
  for (unsigned Sum : Holders[Key]) {
    ArrayRef<SignedTerm> Terms = Sums[Sum].Terms;
    if (!(is_contained(Terms, First) && is_contained(Terms, Second)) &&
        !(is_contained(Terms, -First) && is_contained(Terms, -Second)))
      continue;
    if (Result.empty() || Sum >= Sums[Result.back().Sums.front()].ScopeEnd)
      Result.push_back({First, Second, {}});
    Result.back().Sums.push_back(Sum);
  }
  erase_if(Result, [](const CommonPair &P) { return P.Sums.size() < 2; });
  return Result;
}

void PairFinder::takeOut(CommonPair Pair) {
  for (unsigned Sum : Pair.Sums) {
    SmallVectorImpl<SignedTerm> &Terms = Sums[Sum].Terms;
    bool IsNegated = !is_contained(Terms, Pair.First);
    erase_if(Terms, [&](SignedTerm T) {
      return T.Number == Pair.First.Number || T.Number == Pair.Second.Number;
    });
    Terms.push_back({NumTerms + unsigned(Found.size()), IsNegated});
    notePairs(Sum, Terms.size() - 1);
  }
  Found.push_back(std::move(Pair));
}

std::vector<CommonPair> PairFinder::run() {
  for (auto [Index, Sum] : enumerate(Sums))
    for (size_t Term = 1; Term < Sum.Terms.size(); ++Term)
      notePairs(Index, Term);
  for (enqueueNoted(); !Queue.empty(); enqueueNoted()) {
    auto [Bound, Key] = Queue.top();
    Queue.pop();
    Groups Current = findGroups(Key);
    int Saving = 0;
    for (const CommonPair &Group : Current)
      Saving += int(Group.Sums.size()) - 1;
    if (Saving >= -Bound)
      for (CommonPair &Group : Current)
        takeOut(std::move(Group));
    else if (Saving > 0)
      Queue.emplace(-Saving, Key);
  }
  return std::move(Found);
}

std::vector<CommonPair> chainfold::findCommonPairs(std::vector<TermSum> Sums,
                                                   unsigned NumTerms) {
  return PairFinder(std::move(Sums), NumTerms).run();
}
