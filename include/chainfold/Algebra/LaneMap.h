//===- LaneMap.h - Where each lane of a vector comes from -------*- C++ -*-===//
//
// Transposes, shuffles, inserts and extracts only move lanes. As data they
// compose by substitution, and a bitcast only changes how wide a lane is.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_ALGEBRA_LANEMAP_H
#define CHAINFOLD_ALGEBRA_LANEMAP_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVector.h"
#include <optional>

namespace chainfold {

/// A vector whose lanes are copies of lanes of other vectors, its sources.
/// \p SourceT names a source; its zero value stands for poison.
template <typename SourceT> class LaneMap {
public:
  struct Lane {
    SourceT Source{};
    unsigned Index = 0;

    bool isPoison() const { return Source == SourceT{}; }
    bool operator==(const Lane &Other) const {
      return Source == Other.Source && Index == Other.Index;
    }
  };

  /// \p Size lanes of poison.
  explicit LaneMap(unsigned Size = 0) : Lanes(Size) {}

  static LaneMap identity(SourceT Source, unsigned Size) {
    return transpose(Source, Size, 1);
  }

  /// The transpose of a column-major \p Rows x \p Columns matrix.
  static LaneMap transpose(SourceT Source, unsigned Rows, unsigned Columns) {
    LaneMap Result;
    for (unsigned Row = 0; Row < Rows; ++Row)
      for (unsigned Column = 0; Column < Columns; ++Column)
        Result.Lanes.push_back({Source, Column * Rows + Row});
    return Result;
  }

  /// Picks by \p Mask from two sources of \p SourceSize lanes each. A negative
  /// entry is poison.
  static LaneMap shuffle(SourceT First, SourceT Second, unsigned SourceSize,
                         llvm::ArrayRef<int> Mask) {
    LaneMap Result;
    for (int Entry : Mask) {
      SourceT Source = unsigned(Entry) < SourceSize ? First : Second;
      bool Poison = Entry < 0 || Source == SourceT{};
      Result.Lanes.push_back(Poison ? Lane{}
                                    : Lane{Source, Entry % SourceSize});
    }
    return Result;
  }

  unsigned size() const { return Lanes.size(); }
  Lane &operator[](unsigned Position) { return Lanes[Position]; }
  const Lane &operator[](unsigned Position) const { return Lanes[Position]; }
  auto begin() { return Lanes.begin(); }
  auto end() { return Lanes.end(); }
  auto begin() const { return Lanes.begin(); }
  auto end() const { return Lanes.end(); }
  bool operator==(const LaneMap &Other) const { return Lanes == Other.Lanes; }

  /// In order of first use.
  llvm::SmallVector<SourceT, 4> sources() const {
    llvm::SmallSetVector<SourceT, 4> Found;
    for (const Lane &Each : Lanes)
      if (!Each.isPoison())
        Found.insert(Each.Source);
    return Found.takeVector();
  }

  bool hasPoison() const {
    return llvm::any_of(Lanes, [](const Lane &L) { return L.isPoison(); });
  }

  /// Whether \p Other may stand in for this map: they differ only where this
  /// one is poison.
  bool isRefinedBy(const LaneMap &Other) const {
    return std::equal(begin(), end(), Other.begin(), Other.end(),
                      [](const Lane &Mine, const Lane &Theirs) {
                        return Mine.isPoison() || Mine == Theirs;
                      });
  }

  /// Composition: reads through \p Source, which is \p Definition.
  void substitute(SourceT Source, const LaneMap &Definition) {
    for (Lane &Each : Lanes)
      if (Each.Source == Source)
        Each = Definition[Each.Index];
  }

  /// The opposite of substitute: returns the lanes that come from \p Sources,
  /// as a vector of their own, and reads them from \p Part instead.
  LaneMap factorOut(llvm::ArrayRef<SourceT> Sources, SourceT Part) {
    llvm::DenseSet<SourceT> Wanted(Sources.begin(), Sources.end());
    LaneMap Definition;
    for (Lane &Each : Lanes)
      if (Wanted.contains(Each.Source)) {
        Definition.Lanes.push_back(Each);
        Each = {Part, Definition.size() - 1};
      }
    return Definition;
  }

  /// The same bits with every lane cut into \p Factor lanes.
  LaneMap split(unsigned Factor) const {
    LaneMap Result;
    for (const Lane &Each : Lanes)
      for (unsigned Part = 0; Part < Factor; ++Part)
        Result.Lanes.push_back(
            Each.isPoison() ? Each
                            : Lane{Each.Source, Each.Index * Factor + Part});
    return Result;
  }

  /// The opposite of split, if every \p Factor lanes move as one.
  std::optional<LaneMap> join(unsigned Factor) const {
    if (size() % Factor != 0)
      return std::nullopt;
    LaneMap Result(size() / Factor);
    for (auto [Position, Each] : llvm::enumerate(Lanes))
      if (!Each.isPoison())
        Result[Position / Factor] = {Each.Source, Each.Index / Factor};
    if (!isRefinedBy(Result.split(Factor)))
      return std::nullopt;
    return Result;
  }

  /// If this map permutes one source, the map that takes \p Permuted, its
  /// result, back.
  std::optional<LaneMap> invert(SourceT Permuted) const {
    LaneMap Result(size());
    for (auto [Position, Each] : llvm::enumerate(Lanes)) {
      if (Each.Source != Lanes[0].Source || Each.isPoison() ||
          Each.Index >= size() || !Result[Each.Index].isPoison())
        return std::nullopt;
      Result[Each.Index] = {Permuted, unsigned(Position)};
    }
    return Result;
  }

  /// If this map is a transpose that moves a lane, the rows of its source.
  std::optional<unsigned> findTransposedRows() const {
    unsigned Rows = size() > 1 ? Lanes[1].Index : 0;
    if (Rows < 2 || Rows >= size() || size() % Rows != 0 ||
        !(*this == transpose(Lanes[0].Source, Rows, size() / Rows)))
      return std::nullopt;
    return Rows;
  }

  /// The opposite of shuffle, for a map of at most two sources.
  llvm::SmallVector<int, 16> mask(SourceT First, unsigned SourceSize) const {
    llvm::SmallVector<int, 16> Mask;
    for (const Lane &Each : Lanes)
      Mask.push_back(
          Each.isPoison()
              ? -1
              : int(Each.Index + (Each.Source == First ? 0 : SourceSize)));
    return Mask;
  }

private:
  llvm::SmallVector<Lane, 16> Lanes;
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_LANEMAP_H
