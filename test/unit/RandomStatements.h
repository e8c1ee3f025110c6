//===- RandomStatements.h - Seeded lists of statements ----------*- C++ -*-===//

#ifndef CHAINFOLD_TEST_UNIT_RANDOMSTATEMENTS_H
#define CHAINFOLD_TEST_UNIT_RANDOMSTATEMENTS_H

#include "chainfold/Matmul/Model/Interpreter.h"
#include <random>

namespace chainfold {

/// Statements that pass values through memory, and inputs for them.
class RandomStatements {
public:
  /// With \p IsStrict the numbers are fractions and nothing is permitted. Else
  /// they are small and whole, so that every order is exact.
  RandomStatements(unsigned Seed, ElementType Type, bool IsStrict);

  /// With new sizes and contents for each call.
  Machine input();
  /// Whether all that the program can see is equal.
  bool agree(const Machine &First, const Machine &Second) const;
  /// Whether rounding may have begun.
  bool isTooLarge(const Machine &After) const;

  std::vector<Statement> Statements;
  llvm::SmallVector<bool> IsDead;

private:
  using Extents = std::vector<Polynomial>;
  struct Storage {
    AtomId Buffer;
    Polynomial Offset, Elements;
    bool IsDead;
  };
  /// Its offset and strides count elements.
  struct View {
    size_t Home;
    Extents Sizes, Strides;
    Polynomial Offset = {};
  };

  unsigned below(size_t Limit) { return Random() % Limit; }
  bool oneIn(unsigned Limit) { return !below(Limit); }
  template <typename T> void shuffle(std::vector<T> &List) {
    for (size_t Size = List.size(); Size > 1; --Size)
      std::swap(List[Size - 1], List[below(Size)]);
  }
  Polynomial anySize() { return Sizes[below(Sizes.size())]; }
  View allocate(const Extents &Shape, bool IsDead);
  View recent();
  View operand(const Extents &Shape);
  View target(const Extents &Shape);
  View alter(View Whole);
  Access at(const View &Of, llvm::ArrayRef<Range> Subscripts) const;
  Expr load(const View &Of, llvm::ArrayRef<Range> Subscripts);
  Expr read(const RangeList &Subscripts);
  Expr scalar();
  Expr accumulate(const RangeList &Summed, const Expr &Start,
                  std::vector<Expr> Factors);
  void add(RangeList Ranges, const Access &Output, Expr Value);
  void assign(const RangeList &Ranges, Expr Value);

  void addProduct();
  void addNetwork();
  void addGram();
  void addSum();
  void addUpdate();
  void addCopy();
  void addBytes();
  void addPartialWrite();

  std::mt19937 Random;
  const ElementType Type;
  const bool IsStrict;
  Extents Sizes;
  std::vector<Storage> Homes;
  std::vector<View> Values;
  /// What the statement that is being built reads.
  std::vector<size_t> Reading;
  Polynomial WorkspaceUsed;
  /// Whether the products keep their first index, as a batch.
  bool IsBatched = false;
  bool IsLast = false;
};

} // namespace chainfold

#endif // CHAINFOLD_TEST_UNIT_RANDOMSTATEMENTS_H
